"""On a simulated clock, where a sweep of one chain takes 10 µs."""

import re

import pytest

from entropy_core import entropy
from entropy_core.potts import examples

pytestmark = pytest.mark.usefixtures("simulated_clock")
SMALL, TWO_BASINS = examples.small(), examples.subfamilies(24)


@pytest.mark.parametrize("method", ["theta", "anneal", "auto"])
def test_run_with_an_unreachable_tolerance_uses_its_time_and_no_more(method):
    short, long = (
        entropy(SMALL.model, SMALL.target, method=method, tolerance=1e-6, time_limit=limit) for limit in (10, 40)
    )
    for result in (short, long):
        assert abs(result.entropy - SMALL.entropy()) < 4 * result.entropy_error
        assert 0.6 * result.settings.time_limit < result.seconds <= result.settings.time_limit
        assert "Reaching it would take about" in result.summary()
    assert long.entropy_error < short.entropy_error


@pytest.mark.parametrize("time_limit", [0.01, 0.5, 1, 2])
@pytest.mark.parametrize("method", ["theta", "anneal", "auto"])
def test_no_stage_starts_after_the_limit(method, time_limit):
    result = entropy(TWO_BASINS.model, TWO_BASINS.target, method=method, time_limit=time_limit)
    assert result.seconds < time_limit + 0.3  # one call may be in progress
    assert not result.converged or abs(result.entropy - TWO_BASINS.entropy()) < 4 * result.entropy_error
    assert not result.converged or time_limit > 1


def test_following_the_remedy_leads_to_an_answer():
    time_limit = 0.5
    for _ in range(6):
        if (result := entropy(TWO_BASINS.model, time_limit=time_limit)).converged:
            break
        time_limit = float(re.search(r"time_limit to at least ([\d.]+) s", result.verdict)[1])
    assert abs(result.entropy - TWO_BASINS.entropy()) < 4 * result.entropy_error


def test_annealing_gets_the_time_that_a_failed_theta_path_leaves():
    result = entropy(TWO_BASINS.model, TWO_BASINS.target, tolerance=1e-6, time_limit=20)
    assert (result.method, result.converged) == ("anneal", True)
    assert 0.85 * 20 < result.seconds <= 20


@pytest.mark.parametrize("method", ["theta", "auto"])
def test_given_sweep_counts_run_in_full(method):
    result = entropy(SMALL.model, SMALL.target, method=method, nsweeps=10, nsweeps_zero=300, time_limit=0.01)
    assert (result.sweeps["zero"], result.sweeps["path"], result.converged) == (300, 500, True)
    assert ("no independent replicate" in result.summary()) == (method == "auto")
