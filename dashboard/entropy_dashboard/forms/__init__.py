"""Groups of controls that several panels share, and their conversion to requests."""
