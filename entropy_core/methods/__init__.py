"""One package for each entropy method, selected by `registry`."""
