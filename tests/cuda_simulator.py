"""The CUDA back end in numba's simulator. That must be chosen before numba is imported, so it runs in a subprocess."""

import os
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context

WARP_SIZE = 32
_backends = {}


def exchange_values(module, value):
    """Return the values of all 32 lanes of this thread's warp, once all have arrived."""
    thread = threading.current_thread()
    key = "warp", thread.blockIdx.x, thread.threadIdx.y
    if key not in vars(module):
        slots, results = [None] * WARP_SIZE, []
        barrier = threading.Barrier(WARP_SIZE, lambda: results.append(slots.copy()), timeout=60)
        vars(module).setdefault(key, (slots, results, barrier))
    slots, results, barrier = vars(module)[key]
    slots[thread.threadIdx.x] = value
    barrier.wait()
    return results[-1]


def add_warp_operations(module_class):
    """The simulator has none. The kernel always calls them with the full mask."""
    module_class.syncwarp = lambda self, mask: exchange_values(self, None)
    module_class.shfl_sync = lambda self, mask, value, lane: exchange_values(self, value)[lane % WARP_SIZE]
    module_class.shfl_xor_sync = lambda self, mask, value, bits: exchange_values(self, value)[self.threadIdx.x ^ bits]
    module_class.ballot_sync = lambda self, mask, predicate: sum(
        bool(vote) << lane for lane, vote in enumerate(exchange_values(self, predicate))
    )


def poll_thread(thread):
    """The simulator's scheduler polls its threads in a busy loop, which would take the GIL from them."""
    time.sleep(1e-5)
    return threading.Thread.is_alive(thread)


def start_simulator():
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    from numba import cuda
    from numba.cuda.simulator import kernel, kernelapi

    jit = cuda.jit  # numba's own simulator lacks the option below
    cuda.jit = lambda *arguments, max_registers=None, **options: jit(*arguments, **options)
    add_warp_operations(kernelapi.FakeCUDAModule)
    kernel.FakeWithinKernelCUDAArray = lambda array: array._ary  # plain arrays are many times faster to index
    kernel.BlockThread.is_alive = poll_thread
    warnings.filterwarnings("ignore", "overflow encountered in scalar")  # integers wrap, as on a GPU


def create_in_subprocess(key, *arguments):
    from entropy_core.potts.backends.cuda import sampler, table
    from entropy_core.potts.backends.cuda.runtime import Gpu

    sampler.MIN_BLOCK_COUNT, table.BLOCK_COUNT = 1, 2
    _backends[key] = sampler.CudaBackend(*arguments, Gpu("simulator", 2))


def call_in_subprocess(key, method, *arguments):
    return getattr(_backends[key], method)(*arguments)


class SimulatedBackend:
    def __init__(self, executor, key, *arguments):
        self._executor, self._key = executor, key
        executor.submit(create_in_subprocess, key, *arguments).result()

    def __getattr__(self, method):
        return partial(self._call_method, method)

    def _call_method(self, method, *arguments):
        return self._executor.submit(call_in_subprocess, self._key, method, *arguments).result()


class Simulator(ProcessPoolExecutor):
    def __init__(self):
        super().__init__(1, get_context("spawn"), start_simulator)
        self._keys = count()

    def create_backend(self, model, temperature, reference, sampler):
        return SimulatedBackend(self, next(self._keys), model, temperature, reference, sampler)
