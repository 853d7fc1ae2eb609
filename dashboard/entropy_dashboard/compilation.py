"""Detection of numba compilation, which takes several seconds when the cache is empty."""

import threading
from functools import cache
from typing import Any

_compiling = threading.Event()


def is_compiling() -> bool:
    return _compiling.is_set()


@cache
def register_compile_listener() -> None:
    """Track compilation, once per process. This imports numba, so call it from a worker thread.

    Numba emits no event for code that it loads from its cache.
    """
    import numba  # noqa: F401 (first, since importing a submodule could deadlock with a thread that imports numba)
    from numba.core import event

    class CompileListener(event.Listener):
        depth = 0  # events nest, because a function compiles its callees

        def on_start(self, _: Any) -> None:
            self.depth += 1
            _compiling.set()

        def on_end(self, _: Any) -> None:
            self.depth -= 1
            if self.depth <= 0:
                self.depth = 0
                _compiling.clear()

    event.register("numba:compile", CompileListener())
