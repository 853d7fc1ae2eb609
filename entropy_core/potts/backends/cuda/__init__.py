"""The CUDA back end: a numba-cuda kernel with one warp for each chain."""
