"""Results as HTML. These modules create no widgets."""
