"""Implementations of the Potts sweep, one package for each device."""
