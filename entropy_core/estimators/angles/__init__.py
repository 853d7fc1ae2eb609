"""Entropy from torsion angles: of the joint basin states, plus within basins."""
