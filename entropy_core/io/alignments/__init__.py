"""Readers of alignments, targets and query sequences."""
