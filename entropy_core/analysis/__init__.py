"""Quantities derived from entropy runs."""
