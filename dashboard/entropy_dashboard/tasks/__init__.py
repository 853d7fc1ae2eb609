"""The computation behind each panel, and the code snippets that reproduce it. This package imports no widgets."""
