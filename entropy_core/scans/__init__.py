"""Entropy runs over a grid of models, temperatures and settings, collected into one table."""
