"""The four panels. Each also works on its own in a notebook."""
