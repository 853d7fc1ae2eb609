"""Entropy estimators for samples. They depend only on state counts and energies."""
