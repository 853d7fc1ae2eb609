import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads would spin on the cores of other workers
if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core; tests of threading set their own count
    os.environ.setdefault("NUMBA_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def simulated_clock(monkeypatch):
    """Make each sweep of one chain take 10 µs of the driver's time, so that time limits act reproducibly."""
    from entropy_core.sampling import driver, segments

    clock, run_call = SimpleNamespace(seconds=0.0), segments.SegmentSpec.run_call

    def run_timed_call(spec, states, span, key):
        clock.seconds += 1e-5 * len(states) * (span.stop - span.start)
        return run_call(spec, states, span, key)

    monkeypatch.setattr(segments.SegmentSpec, "run_call", run_timed_call)
    monkeypatch.setattr(driver, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    return clock


@pytest.fixture
def without_block_moves(monkeypatch):
    """Make a model of small frozen parts as rugged as one whose parts are too large for moves."""
    monkeypatch.setattr("entropy_core.potts.chains.PottsChains.add_block_moves", lambda self, saved_states, rng: self)


@pytest.fixture
def without_coupling_patterns(monkeypatch):
    """Leave the alignment and cooling as the only ways into a basin."""
    monkeypatch.setattr(
        "entropy_core.potts.chains.PottsChains._quench_patterns", lambda self, count, rng: self.get_target_states(count)
    )
