"""Scans on a real Dask cluster, whose processes the tests start on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from entropy_core import InputError, Scan, read_result, scan, write_model
from entropy_core.cli.main import main
from entropy_core.potts.examples import chain, small
from entropy_core.scans import executors

distributed = pytest.importorskip("distributed")


@pytest.fixture
def start_node(tmp_path, monkeypatch):
    """Return a function that starts a single-threaded node, in a directory without the client's files."""
    (node_directory := tmp_path / "nodes").mkdir()
    monkeypatch.chdir(tmp_path)
    thread_limits = dict.fromkeys(("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
    with ExitStack() as stack:

        def start_node(*scheduler):
            command = [sys.executable, Path(__file__).with_name("loopback_node.py"), *scheduler]
            process = subprocess.Popen(
                command, cwd=node_directory, env=os.environ | thread_limits, stdout=subprocess.PIPE, text=True
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            address = process.stdout.readline().strip()
            assert address.startswith("tcp://127.0.0.1:")
            return process, address

        yield start_node


def count_executing_tasks(client, address):
    return client.run(lambda dask_worker: len(dask_worker.state.executing), workers=[address])[address]


def get_deterministic_columns(table):
    return table.drop(columns=["seconds", "result_file"])


def test_killing_a_busy_worker_does_not_change_results(start_node):
    _, address = start_node()
    (worker, worker_address), _ = start_node(address), start_node(address)
    solvable = chain(24, 5)
    write_model(solvable.model, "chain.dat")
    Path("target.fasta").write_text(f">t\n{solvable.model.decode(solvable.target)}\n")
    options = {"temperature": [0.8, 1, 1.2, 1.5, 2, 3], "method": ["theta", "anneal"], "tolerance": 0.03}
    planned_scan = Scan(["chain.dat", "missing.dat"], "target.fasta", scheduler=address, output="out", **options)

    outcomes, outcome_stream = [], planned_scan.run()
    with distributed.Client(address, set_as_default=False) as client:
        while not any(outcome.result for outcome in outcomes):
            outcomes.append(next(outcome_stream))
        deadline = time.monotonic() + 30
        while not count_executing_tasks(client, worker_address):
            assert time.monotonic() < deadline, "the worker was never given a job"
        worker.kill()
        outcomes += outcome_stream
        assert len(client.nthreads()) == 1
        removal_events = [event for _, event in client.get_events(worker_address) if event["action"] == "remove-worker"]
        assert removal_events[0]["processing-tasks"]

    table = planned_scan.finish(outcomes)
    assert table["status"].tolist() == ["converged"] * 12 + ["bad input"] * 12
    local_table = scan(["chain.dat", "missing.dat"], "target.fasta", **options)
    pd.testing.assert_frame_equal(
        get_deterministic_columns(table), get_deterministic_columns(local_table), check_exact=True
    )

    result = CliRunner().invoke(main, ["scan", "chain.dat", "--scheduler", address, "-o", "cli"])
    assert result.exit_code == 0
    assert read_result(pd.read_csv("cli/scan.csv")["result_file"][0]).entropy == scan("chain.dat")["entropy"][0]


def test_scheduler_loss_fails_only_unfinished_jobs(start_node, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT_SECONDS", 2)
    scheduler, address = start_node()
    start_node(address)
    options = {"tolerance": [1e-6, 0.1], "time_limit": 30, "output": "out"}
    planned_scan = Scan(small().model, scheduler=address, **options)
    scan(small().model, **options | {"tolerance": 0.1})
    outcome_stream = planned_scan.run()
    outcomes = [next(outcome_stream)]
    scheduler.kill()
    table = planned_scan.finish([*outcomes, *outcome_stream])
    assert table["status"].tolist() == ["failed", "converged"]
    assert "scheduler" in table["verdict"][0]


@pytest.mark.parametrize("listening", [False, True])
def test_unresponsive_scheduler_times_out(monkeypatch, listening):
    monkeypatch.setattr(executors, "CONNECT_TIMEOUT_SECONDS", 0.5)
    with socket.socket() as server_socket:
        server_socket.bind(("127.0.0.1", 0))
        if listening:
            server_socket.listen()
        with pytest.raises(InputError, match="No Dask scheduler responded"):
            scan(small().model, scheduler=f"tcp://127.0.0.1:{server_socket.getsockname()[1]}")


@pytest.mark.parametrize(
    ("address", "expected_message"),
    [("", "HOST:PORT"), ("head", "HOST:PORT"), ("tcp://:1", "HOST:PORT"), ("tcp://head:1", r"entropy-lab\[dask\]")],
)
def test_invalid_address_or_missing_dask_is_rejected_before_connecting(monkeypatch, address, expected_message):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=expected_message):
        scan(small().model, scheduler=address)
