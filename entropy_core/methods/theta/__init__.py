"""Thermodynamic integration toward a target sequence."""
