"""Repeated runs over a range of one setting, and the choice of its best value."""
