"""The `entropy-lab` process, tuned to start and end quickly."""

import atexit
import gc
import os

from entropy_core.cli.main import main


def run_program() -> None:
    # Idle BLAS threads spin on the cores that the sweeps need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Numba's imports make very many objects, which the collector would otherwise traverse repeatedly.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    main(prog_name="entropy-lab")


if __name__ == "__main__":
    run_program()
