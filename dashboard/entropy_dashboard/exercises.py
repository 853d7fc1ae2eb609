"""The checks of the notebooks' exercises. They live here so that a notebook does not show their answers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import entropy_core as core
from entropy_core.errors import require_choice
from entropy_core.units import PER_NAT


class Solution(NamedTuple):
    expected: float
    tolerance: float
    hint: str
    mistakes: Sequence[tuple[float, str]] = ()
    """Typical wrong answers, each with a hint of its own."""


def check_answer(answer: object, expected: float, tolerance: float, hint: str) -> None:
    """Print whether an answer is correct. It never raises, so a notebook with open exercises runs to its end.

    Parameters
    ----------
    answer
        A number, or None if the exercise is not answered yet.
    expected, tolerance
        The answer is correct if it is within `tolerance` of `expected`.
    hint
        Printed if it is not.
    """
    if answer is None:
        print("Not answered yet.")
    elif not isinstance(answer, Real):
        print(f"✗ The answer must be a number, not {type(answer).__name__}.")
    elif abs(float(answer) - expected) <= tolerance:
        print(f"✓ Correct: {float(answer):.4g}")
    else:
        print(f"✗ {float(answer):.4g} is not correct. {hint}")


def check_exercise(name: str, answer: object, *inputs: Any) -> None:
    """Check the answer to one of the notebooks' exercises, and name the mistake if it is a typical one.

    Parameters
    ----------
    name
        The exercise.
    answer
        As in `check_answer`.
    *inputs
        The models or results that the exercise is about.
    """
    require_choice("name", name, _SOLVERS)
    if not isinstance(answer, Real):  # some solutions take a run to compute
        return check_answer(answer, math.nan, 0, "")
    expected, tolerance, hint, mistakes = _SOLVERS[name](*inputs)
    hints = (text for value, text in mistakes if abs(float(answer) - value) <= tolerance)
    return check_answer(answer, expected, tolerance, next(hints, hint))


def _create_entropy_solution(expected: float, tolerance: float, hint: str, *mistakes: tuple[float, str]) -> Solution:
    in_bits = expected * PER_NAT["bits"], "That is in bits. Use natural logarithms."
    return Solution(expected, tolerance, hint, (*mistakes, in_bits, (-expected, "Check the sign.")))


def _solve_free_sites(model: "core.PottsModel") -> Solution:
    per_site = math.log(model.states), "That is the entropy of one site."
    return _create_entropy_solution(model.length * per_site[0], 0.05, "Count the sequences: that is Z.", per_site)


def _solve_half_identity(model: "core.PottsModel") -> Solution:
    mistakes = [(math.log(model.states), "The target's own letter is not among those of weight 1.")]
    return Solution(math.log(model.states - 1), 0.02, "One letter has the weight exp(θ), and the others 1.", mistakes)


def _solve_protein_entropy(run: "core.EntropyResult") -> Solution:
    entropy = run.unconfirmed_entropy
    return _create_entropy_solution(
        entropy,
        0.3,
        "Find F(θmax) first, then F(0), and then S.",
        (entropy + math.log(run.target_fraction), "F(θmax) includes the logarithm of the target fraction."),
        (run.log_z, "That is ln Z. The entropy also has the mean energy."),
        (run.reduced_energy - run.log_z, "F(0) is minus ln Z."),
    )


def _solve_jarzynski(solved: "core.SolvedPotts", run: "core.EntropyResult") -> Solution:
    assert run.path
    start, end = solved.exact_path([0, run.theta_max]).free_energy
    mean_work = run.path.forward_work.mean(), "That is the mean of A, which is too low by the dissipation."
    return _create_entropy_solution(start - end, 0.3, "Average exp(A), and take the logarithm last.", mean_work)


def _solve_importance_sampling(solved: "core.SolvedPotts") -> Solution:
    unweighted = solved.log_z() - math.log(solved.count), "Divide each weight by p₀, the probability of drawing it."
    return _create_entropy_solution(solved.log_z(), 0.15, "The weight of a sequence is exp(−E) / p₀.", unweighted)


def _solve_fish_count() -> Solution:
    mistakes = [(200 * 199 / 10, "Count each pair of catches once.")]
    return Solution(math.comb(200, 2) / 10, 50, "Solve the formula for n_c for K.", mistakes)


def _solve_polymer_entropy(ensemble: "core.Ensemble") -> Solution:
    exact = ensemble.thermodynamics("structure", 1.0)
    return _create_entropy_solution(
        exact.entropy,
        0.01,
        "Weight each energy by g(E) exp(−E), and add ln Z to ⟨E⟩.",
        (exact.entropy - exact.mean_energy, "That is ln Z. The entropy also has the mean energy."),
        (math.log(ensemble.count), "That would hold if all folds were equally likely."),
    )


def _solve_long_tail() -> Solution:
    within = 0.5 * math.log(1e6), "Add the entropy of the choice between the two groups."
    return _create_entropy_solution(within[0] + math.log(2), 0.02, "Use the formula above, with two groups.", within)


def _solve_error_scaling(model: "core.PottsModel", target: Any, tuning: "core.Tuning") -> Solution:
    assert tuning.best
    changes: dict[str, Any] = {tuning.setting: tuning.best.value, "nchains": 4 * tuning.settings.nchains}
    error = core.entropy(model, target, method="theta", **vars(replace(tuning.settings, **changes))).entropy_error
    mistakes = [(tuning.best.error / 4, "It is the variance that is inversely proportional to the number of chains.")]
    return Solution(error, 0.25 * error, "The chains are independent, so their variances scale.", mistakes)


def _solve_effort_division() -> Solution:
    return Solution(0.75, 0.01, "Minimize 9/f + 1/(1 − f).", [(0.9, "The best cost is not proportional to v itself.")])


def _solve_z_score(first: "core.EntropyResult", second: "core.EntropyResult") -> Solution:
    difference, errors = abs(first.entropy - second.entropy), (first.entropy_error, second.entropy_error)
    expected, mistakes = difference / math.hypot(*errors), [(difference / sum(errors), "Errors add in quadrature.")]
    return Solution(expected, 0.04 * expected, "The variances of independent runs add.", mistakes)


def _solve_coupling_reduction(result: "core.FamilyEntropyResult") -> Solution:
    return _create_entropy_solution(result.profile_entropy - result.entropy, 0.2, "The report has both entropies.")


def _solve_divergence(solved: "core.SolvedPotts", fit: "core.FitResult") -> Solution:
    divergence = core.compute_kl_divergence(solved.model, fit.model).value
    return _create_entropy_solution(
        divergence,
        0.35,
        "Average −ln P = E + ln Z over the unseen rows, and subtract the true entropy.",
        (divergence + solved.entropy(), "That is the cross-entropy. Subtract the true entropy."),
    )


def _solve_sample_entropy(result: "core.FamilyEntropyResult") -> Solution:
    wrong_sign = result.reduced_energy - result.log_z, "−ln P is E + ln Z."
    return _create_entropy_solution(result.entropy, 0.5, "The entropy is the mean of −ln P.", wrong_sign)


_SOLVERS: dict[str, Callable[..., Solution]] = {
    "free sites": _solve_free_sites,
    "half identity": _solve_half_identity,
    "protein entropy": _solve_protein_entropy,
    "Jarzynski": _solve_jarzynski,
    "importance sampling": _solve_importance_sampling,
    "fish count": _solve_fish_count,
    "polymer entropy": _solve_polymer_entropy,
    "long tail": _solve_long_tail,
    "error scaling": _solve_error_scaling,
    "effort division": _solve_effort_division,
    "z-score": _solve_z_score,
    "coupling reduction": _solve_coupling_reduction,
    "divergence": _solve_divergence,
    "sample entropy": _solve_sample_entropy,
}
