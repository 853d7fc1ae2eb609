"""The CPU back end's threads and instruction sets. What all back ends must do is in test_backends.py."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
import slow_potts
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import threads
from entropy_core.potts.backends.cpu import sampler, scheduling, table
from entropy_core.potts.backends.selection import create_backend


@cache
def draw_dense_model(length):
    return slow_potts.draw_random_model(length, 21, 0, 0.1)


def draw_arguments(model, chain_count, seed=0):
    rng = np.random.default_rng(seed)
    states = rng.integers(model.states, size=(chain_count, model.length), dtype=np.uint8)
    seeds, biases = rng.integers(2**64, size=chain_count, dtype=np.uint64), rng.normal(size=(3, *model.fields.shape))
    return states, seeds, np.ones(3), np.full(3, 0.3), biases, rng.integers(3, size=chain_count), bool(seed % 2)


@pytest.mark.parametrize("densities", [(1, 1), (0, 1), (1, 0.1)])
def test_updated_backend_equals_a_new_one(densities):
    old, new = (slow_potts.draw_random_model(30, 21, seed, 0.2, density) for seed, density in enumerate(densities))
    arguments = draw_arguments(new, 20)
    updated, created = (create_backend(model, 0.8, arguments[0][0], "gibbs") for model in (old, new))
    updated.update_parameters(new)
    np.testing.assert_equal(updated.run_sweeps(*arguments), created.run_sweeps(*arguments))


@given(length=st.sampled_from([29, 64, 70, 131]), block_size=st.integers(2000, 30_000), chain_count=st.integers(1, 150))
def test_blocks_give_the_trace_of_whole_tiles(length, block_size, chain_count):
    dense = draw_dense_model(length)
    is_coupled = (np.arange(length) >= 8) | (np.arange(length)[:, None] < 8)  # the first two tiles are sparse
    model = dense.with_parameters(couplings=dense.couplings * (is_coupled & is_coupled.T)[:, None, :, None])
    arguments, traces = draw_arguments(model, chain_count, chain_count), []
    for size in (block_size, 10**9):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(table, "_BLOCK_SIZE", size)
            traces.append(create_backend(model, 1.0, arguments[0][0], "gibbs").run_sweeps(*arguments))
    np.testing.assert_equal(*traces)


@given(
    thread_count=st.sampled_from([2, 3, 8]),
    chain_count=st.integers(1, 700),
    block_size=st.sampled_from([15_000, 10**9]),
)
def test_pipelined_threads_give_the_trace_of_one_thread_even_for_overlapping_callers(
    thread_count, chain_count, block_size
):
    model = slow_potts.draw_random_model(30, 21, 0, 0.2)
    arguments = draw_arguments(model, chain_count, chain_count)
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(2) as callers:
        patch.setattr(table, "_BLOCK_SIZE", block_size)
        backend = create_backend(model, 1.0, arguments[0][0], "gibbs")
        patch.setattr(sampler, "get_thread_count", lambda: 1)
        expected = backend.run_sweeps(*arguments)
        patch.setattr(sampler, "_MIN_THREADED_NANOSECONDS", 0)
        patch.setattr(scheduling, "_MIN_PIPELINED_BYTES", 0)
        patch.setattr(scheduling.PipelineTuner, "should_pipeline", lambda *_: True)
        for module in (sampler, threads):
            patch.setattr(module, "get_thread_count", lambda: thread_count)
        for trace in callers.map(lambda _: backend.run_sweeps(*arguments), range(2)):
            np.testing.assert_equal(trace, expected)


@given(group_count=st.integers(1, 700), thread_count=st.integers(1, 130), is_pipelined=st.booleans())
def test_tasks_cover_each_group_once_and_use_over_half_of_the_threads(group_count, thread_count, is_pipelined):
    pipeline_size = scheduling.get_pipeline_size(group_count, thread_count, 10**9) if is_pipelined else 1
    tasks = scheduling.plan_tasks(group_count, thread_count, pipeline_size)
    groups = [task.first_group + index for task in tasks[::pipeline_size] for index in range(task.group_count)]
    assert groups == list(range(group_count))
    assert len(tasks) > min(group_count, thread_count) / 2


def test_the_tuner_follows_whichever_choice_is_faster():
    tuner = scheduling.PipelineTuner()
    for pipelined_seconds in (0.3, 4.0, 0.3):
        choices = []
        for _ in range(400):
            choices.append(tuner.should_pipeline(32))
            tuner.record_call(32, choices[-1], pipelined_seconds if choices[-1] else 1.0)
        assert np.mean(choices[200:]) == pytest.approx(float(pipelined_seconds < 1), abs=0.02)


SCRIPT = """
from entropy_core import entropy
from entropy_core.potts.examples import chain
solved = chain(40, 21)
for method in ("theta", "anneal"):
    result = entropy(solved.model, solved.target, method=method, tolerance=0.3, seed=5)
    print(result.entropy, (result.entropy - solved.entropy()) / result.entropy_error)
"""


def run_in_subprocess(**variables):
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=os.environ | variables, capture_output=True, check=True
    )
    return np.array(process.stdout.split(), float).reshape(2, 2)


def test_the_number_of_threads_does_not_change_the_result():
    single, multiple = (run_in_subprocess(NUMBA_NUM_THREADS=count, OPENBLAS_NUM_THREADS=count) for count in "15")
    assert single.tolist() == multiple.tolist()


def test_the_kernel_works_without_wide_vectors(tmp_path):
    assert (np.abs(run_in_subprocess(NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))[:, 1]) < 4).all()
