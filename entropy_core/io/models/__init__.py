"""Readers and writers of Potts model files."""
