import math
from functools import cache
from itertools import product

import numpy as np
import pytest
from lattice import brute_force
from scipy.special import logsumexp, softmax

from entropy_core import Polymer, enumerate_polymer
from entropy_core.lattice.options import REFERENCE_ENERGIES, SAMPLERS
from entropy_core.methods.theta.path import theta_path
from entropy_core.sampling.settings import Settings
from entropy_core.streams import run_to_end


@cache
def get_boxed_ensemble(length):
    return enumerate_polymer(Polymer(length))


def run_theta_path(system, **setting_values):
    return run_to_end(theta_path(system, Settings(**setting_values))).result


@pytest.mark.parametrize("energy", REFERENCE_ENERGIES)
def test_the_exact_path_matches_sums_over_conformations(energy):
    ensemble, thetas = get_boxed_ensemble(10), np.array([-2, 0, 0.7, 3, 900])
    walks = brute_force.enumerate_polymer_walks(ensemble.polymer)
    target = list(walks)[-1]
    identities = np.array([brute_force.compute_identity(word, target) for word in walks])
    log_weights = (
        thetas[:, None] * identities - brute_force.compute_energies(walks, ensemble.reference.moves, energy) / 0.8
    )
    path = ensemble.exact_path(energy, 0.8, thetas, target)
    assert path.free_energy == pytest.approx(-logsumexp(log_weights, axis=1))
    assert path.mean_identity == pytest.approx(softmax(log_weights, axis=1) @ identities)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_hp_path_and_integration_keep_the_negative_energies(sampler):
    ensemble = enumerate_polymer(Polymer(14, sequence="HPHHPPHHHPHPHH"))
    exact, result = ensemble.thermodynamics("hp", 0.6), run_theta_path(ensemble.system("hp", 0.6, sampler))
    assert exact.mean_energy < 0 and ensemble.exact_path("hp", 0.6, [0]).free_energy == pytest.approx(-exact.log_z)
    assert abs(result.entropy - exact.entropy) < 4 * result.entropy_error
    assert abs(result.log_z - exact.log_z) < 4 * result.log_z_error


def test_structure_entropy_at_length_32():
    assert get_boxed_ensemble(32).thermodynamics("structure", 1).entropy / math.log(2) == pytest.approx(
        14.51, abs=0.005
    )


CASES = [
    *product(["exact"], [32], REFERENCE_ENERGIES),
    *product(["chains"], [16, 24], REFERENCE_ENERGIES),
    ("chains", 32, "structure"),
]


@pytest.mark.parametrize(("sampler", "length", "energy"), CASES)
def test_integration_matches_the_exact_entropy(sampler, length, energy):
    result = run_theta_path(get_boxed_ensemble(length).system(energy, 1.0, sampler))
    assert result.converged, result.verdict
    assert result.entropy_error <= 0.11
    assert (
        abs(result.entropy - get_boxed_ensemble(length).thermodynamics(energy, 1.0).entropy) < 4 * result.entropy_error
    )


@pytest.mark.parametrize("temperature", [1e-300, 3.0, math.inf])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_free_walks_integrate_at_any_temperature(sampler, temperature):
    ensemble = enumerate_polymer(Polymer(9, None, chiral=False))
    result = run_theta_path(ensemble.system("go", temperature, sampler))
    assert abs(result.entropy - ensemble.thermodynamics("go", temperature).entropy) < 4 * result.entropy_error


def test_fast_switching_chains_show_hysteresis_and_exact_draws_do_not():
    def compute_hysteresis_area(sampler, nsweeps):
        system = get_boxed_ensemble(32).system("structure", 1.0, sampler)
        path = run_theta_path(system, nsteps=10, nsweeps=nsweeps, nchains=600, nsweeps_zero=64, nsweeps_theta=8).path
        return np.trapezoid(path.downward - path.upward, path.thetas)

    fast_switching_area = compute_hysteresis_area("chains", 1)
    assert fast_switching_area > 1
    assert (
        max(abs(compute_hysteresis_area("chains", 16)), abs(compute_hysteresis_area("exact", 1)))
        < fast_switching_area / 2
    )


def test_unmixed_chains_are_reported_as_not_converged():
    ensemble = enumerate_polymer(Polymer(31, (3, 3, 4)))
    result = run_theta_path(ensemble.system("structure", 2.0, "chains"), nsweeps=1, nsweeps_zero=32, nsweeps_theta=32)
    assert not result.converged and math.isnan(result.entropy)
