"""Example settings, each with a lesson. Controls that a preset does not name are reset to their defaults."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    title: str
    explanation: str
    values: dict[str, Any]


INTEGRATION_PRESETS = {
    "start": Preset(
        "Start here",
        "A bias θ pulls the chains toward one target sequence, where Z can be measured. The area under the "
        "curve then leads back to the unbiased model.",
        {"model": "chain", "tolerance": 0.08},
    ),
    "few_steps": Preset(
        "Too few steps",
        "With 4 grid points and 2 sweeps per step, the pass is so short that the two directions do not overlap. Only "
        "the product counts, so 100 grid points repair it, and so do 50 sweeps per step.",
        {"model": "independent", "method": "theta", "nsteps": 4, "nsweeps": 2},
    ),
    "few_sweeps": Preset(
        "Too few sweeps",
        "With 2 sweeps per step the chains lag behind θ, so the forward and reverse curves differ. This is hysteresis. "
        "With 200 sweeps per step the gap closes.",
        {"model": "chain", "method": "theta", "temperature": 0.85, "nsteps": 30, "nsweeps": 2, "tolerance": 0.2},
    ),
    "coarse_grid": Preset(
        "A coarse grid",
        "With 2 grid points the shaded trapezoid is far from the true area. The answer is still right, because θ moves "
        "on every sweep, and the area comes from the work of each chain.",
        {"model": "independent", "method": "theta", "nsteps": 2, "nsweeps": 200},
    ),
    "small_theta_max": Preset(
        "Too small a largest bias",
        "At θ = 0.5 no chain equals the target, so F(θmax) cannot be measured there. The run raises θmax until the "
        "target fraction reaches 10%.",
        {"model": "independent", "method": "theta", "theta_max": 0.5},
    ),
    "subfamilies": Preset(
        "Two subfamilies",
        "No chain crosses between the two subfamilies, so the θ path fails its checks and gives no answer. Then press "
        "“Cross-check by annealing”, which finds the weight of each.",
        {"model": "subfamilies", "method": "theta", "nsweeps_zero": 2000},
    ),
    "annealing": Preset(
        "Annealing to a tolerance",
        "Annealing has no sizes to choose. It adds chains and sweeps until its standard error is below the tolerance.",
        {"model": "subfamilies", "method": "anneal", "tolerance": 0.005},
    ),
    "paper_cold": Preset(
        "The paper's polymer, T = 1",
        "Most moves match the reference fold even at θ = 0, so the effective number of folds is under 0.1% of all.",
        {"model": "polymer", "method": "theta", "theta_max": 1.0, "tolerance": 0.01},
    ),
    "paper_warm": Preset(
        "The paper's polymer, T = 3",
        "Under half of the moves match the reference fold at θ = 0, and the effective number is over half of all.",
        {"model": "polymer", "method": "theta", "theta_max": 1.0, "tolerance": 0.01, "temperature": 3.0},
    ),
}

COMPARISON_PRESETS = {
    "paper_cold": Preset(
        "The paper's T = 1",
        "As in “Of fishes and birthdays”, a few common folds hide a long tail of rare ones, so NSB is too low. "
        "Grouping by energy repairs it with a few groups, and overshoots with many.",
        {"temperature": 1.0, "size": 1220},
    ),
    "paper_warm": Preset(
        "The paper's T = 3",
        "As in “Of fishes and birthdays”, the folds are nearly equally likely, so NSB alone is accurate, although the "
        "sample holds only a small fraction of them.",
        {"temperature": 3.0, "size": 20_000, "repeats": 8},
    ),
}
