"""The Entropy Lab dashboard: panels, background tasks and widgets."""

import lazy_loader

# The names in __init__.pyi load on first use, so that the launcher does not import ipywidgets.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
