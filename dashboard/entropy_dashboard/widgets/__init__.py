"""Generic widgets, with no knowledge of entropy."""
