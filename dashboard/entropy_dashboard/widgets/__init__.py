"""Generic widgets, which know no model and no method."""
