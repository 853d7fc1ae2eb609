"""Boltzmann learning of a dense Potts model from an alignment."""
