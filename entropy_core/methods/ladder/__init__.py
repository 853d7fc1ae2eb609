"""Curves over a family of ensembles exp(θA): annealing at a few anchors, and populations between them."""
