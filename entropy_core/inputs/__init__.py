"""From the arguments of a call to the inputs of a run: the model with its sequences, numbering and constraints."""
