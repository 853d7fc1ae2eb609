"""How many sequences, or shapes, does a model really allow? Entropies in nats, each with its error."""

import lazy_loader

from entropy_core.io.compilation_cache import ensure_cache_directory as _ensure_cache_directory
from entropy_core.provenance import __version__ as __version__

_ensure_cache_directory()

# The names in __init__.pyi load on first use, so that `entropy-lab --help` does not wait for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
