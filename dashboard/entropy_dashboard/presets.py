"""Example settings, each with an explanation. Controls that a preset does not name are reset to their defaults."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    title: str
    explanation: str
    values: dict[str, Any]


INTEGRATION_PRESETS = {
    "start": Preset(
        "Start here",
        "θ biases chains toward one target sequence, and the area under ⟨I⟩(θ) gives ln Z, the hard part of the "
        "entropy.",
        {"model": "chain", "tolerance": 0.045},
    ),
    "few_steps": Preset(
        "Too few steps",
        "What counts is nsteps × nsweeps. With 4 × 2 sweeps the two directions do not overlap. nsteps = 100 fixes it, "
        "and so does nsweeps = 50.",
        {"model": "independent", "method": "theta", "nsteps": 4, "nsweeps": 2},
    ),
    "few_sweeps": Preset(
        "Too few sweeps",
        "With 30 × 2 sweeps the chains cannot follow θ, and the two directions differ: hysteresis. With nsweeps = 200 "
        "the gap closes.",
        {"model": "chain", "method": "theta", "temperature": 0.85, "nsteps": 30, "nsweeps": 2, "tolerance": 0.2},
    ),
    "coarse_grid": Preset(
        "A coarse grid",
        "With nsteps = 2 the shaded trapezoid is far off. The answer is still right, since θ moves on every sweep and "
        "the work is summed.",
        {"model": "independent", "method": "theta", "nsteps": 2, "nsweeps": 200},
    ),
    "small_theta_max": Preset(
        "Too small a theta_max",
        "At θ = 0.5 no chain equals the target, so F(theta_max) cannot be estimated. The search raises theta_max "
        "until 10% do.",
        {"model": "independent", "method": "theta", "theta_max": 0.5},
    ),
    "subfamilies": Preset(
        "Two subfamilies",
        "Chains do not mix between the subfamilies, so the θ path gives no answer. Cross-check by annealing, which "
        "estimates the weight of each.",
        {"model": "subfamilies", "method": "theta", "nsweeps_zero": 2000},
    ),
    "annealing": Preset(
        "Annealing to a tolerance",
        "There are no sizes to choose: annealing adds chains and sweeps until its error meets the tolerance.",
        {"model": "subfamilies", "method": "anneal", "tolerance": 0.005},
    ),
    "paper_cold": Preset(
        "The paper's polymer, T = 1",
        "Most moves match the reference even at θ = 0, and exp(S) is under 0.1% of the number of folds.",
        {"model": "polymer", "method": "theta", "theta_max": 1.0, "tolerance": 0.01},
    ),
    "paper_warm": Preset(
        "The paper's polymer, T = 3",
        "Under half of the moves match the reference at θ = 0, and exp(S) is over half the number of folds.",
        {"model": "polymer", "method": "theta", "theta_max": 1.0, "tolerance": 0.01, "temperature": 3.0},
    ),
}

COMPARISON_PRESETS = {
    "paper_cold": Preset(
        "The paper's T = 1",
        "A few common folds hide a long tail of rare ones, so NSB is biased low. A few energy groups remove the "
        "bias, and many overestimate.",
        {"temperature": 1.0, "size": 1220},
    ),
    "paper_warm": Preset(
        "The paper's T = 3",
        "The distribution is nearly flat, so NSB alone is accurate, from a sample of a small fraction of the folds.",
        {"temperature": 3.0, "size": 20_000, "repeats": 8},
    ),
}
