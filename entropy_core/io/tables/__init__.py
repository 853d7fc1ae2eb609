"""Readers of sample tables, and the CSV writer."""
