"""The CPU back end: a vectorised numba kernel on a thread pool."""
