import numpy as np
import pytest
import slow_potts

from entropy_core import InputError, Settings, check_system, theta_path
from entropy_core.potts import examples
from entropy_core.potts.chains import PottsChains

MODEL, TARGET = slow_potts.draw_random_model(5, 3, 0, 0.8), np.zeros(5, np.uint8)


class FaultyChains(PottsChains):
    """`fault` receives the correct sweep function and its arguments."""

    def __init__(self, fault, model=MODEL, target=TARGET):
        self.fault = fault
        super().__init__(model, target, 1.5)

    def run_sweeps(self, states, thetas, seeds, reverse):
        return self.fault(super().run_sweeps, states, thetas, seeds, reverse)

    def compute_energies(self, states):
        """The fault reaches `target_energy` too, as it would in a user's system."""
        return self.run_sweeps(states, np.zeros(1), np.zeros(len(states), np.uint64), False).energy[0]


def scale_energy(factor):
    def run_faulty_sweeps(run_sweeps, *arguments):
        trace = run_sweeps(*arguments)
        return trace._replace(energy=factor * trace.energy)

    return run_faulty_sweeps


@pytest.mark.parametrize("seed", range(3))
def test_correct_system_passes(seed):
    assert check_system(PottsChains(MODEL, TARGET, 1.5), seed=seed) is None


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (scale_energy(-1), "sign of the energy"),
        (scale_energy(1.5), "division by T"),
        (lambda run, states, thetas, seeds, reverse: run(states, -thetas, seeds, reverse), "do not reach the target"),
        (lambda run, states, thetas, seeds, reverse: run(states, 2 * thetas, seeds, reverse), "frequencies"),
        (lambda run, states, thetas, seeds, reverse: run(states, thetas, seeds, False), "time reversal"),
        (lambda run, states, thetas, seeds, reverse: run(states, thetas[1:], seeds, reverse), "shape"),
    ],
)
def test_fault_is_named(fault, cause):
    with pytest.raises(InputError, match=cause):
        check_system(FaultyChains(fault), chain_count=30_000, sweep_count=30)


def test_run_with_a_wrong_tilt_fails_the_reversibility_check():
    def run_faulty_sweeps(run_sweeps, states, thetas, seeds, reverse):
        return run_sweeps(states, thetas if reverse else thetas + 0.2 * np.sin(thetas * np.pi / 5), seeds, reverse)

    solved = examples.small()
    system = FaultyChains(run_faulty_sweeps, solved.model, solved.target)
    *_, last = theta_path(system, Settings(nchains=2000, nsweeps=4))
    assert [check.name for check in last.result.checks if not check.passed] == ["Reversibility"]
