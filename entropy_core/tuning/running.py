"""Tuning: repeated runs of the θ path over a range of one setting."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from entropy_core.errors import InputError, create_parameter_error, require_choice, require_integer
from entropy_core.progress import Progress
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.settings import THETA_PATH_SETTINGS, Settings
from entropy_core.streams import run_to_end
from entropy_core.tuning.result import FIXED_EFFORT_SWEEPS, Tuning

if TYPE_CHECKING:
    from entropy_core.inputs.loading import AlignmentSource, ModelSource, TargetSource
    from entropy_core.potts.exact import SolvedPotts
    from entropy_core.sampling.protocols import TiltedSystem

MAX_VALUES, MAX_REPEATS = 50, 1000
DEFAULT_REPEATS = 3
_DEFAULT_FACTORS = (1 / 4, 1 / 2, 1, 2, 4)
_NSTEPS_FACTORS = (1 / 16, 1 / 4, 1, 2, 4)
"""Wider, since the result depends only weakly on the grid."""


def tune(
    model: "ModelSource | SolvedPotts | TiltedSystem",
    target: "TargetSource" = None,
    *,
    setting: str,
    values: Sequence[float] | None = None,
    repeats: int = DEFAULT_REPEATS,
    settings: Settings | None = None,
    exact_entropy: float | None = None,
    temperature: float = 1.0,
    alignment: "AlignmentSource" = None,
    chains: "AlignmentSource" = None,
    device: str = "auto",
) -> Tuning:
    """Run the θ path over a range of one setting, and find the best value.

    If `settings` gives all three sweep counts, the effort is fixed, and the best value has the smallest error for its
    cost. Otherwise sweeps grow until the tolerance is reached, and the best value has the lowest cost.

    Parameters
    ----------
    model : PottsModel, path, SolvedPotts or TiltedSystem
        A `SolvedPotts` supplies its target and exact entropy. A `TiltedSystem`, such as `Ensemble.system(...)`, has
        its own target and temperature.
    target : path, str or array, optional
        As in `entropy`. A `PottsModel` or a path requires it.
    setting : {"theta_max", "nsteps", "nchains", "nsweeps", "nsweeps_zero", "nsweeps_theta"}
        The setting to vary.
    values : sequence of float, optional
        By default five values around the one in `settings`.
    repeats : int
        Runs for each value. The runs take consecutive seeds, from `settings.seed`.
    settings : Settings, optional
        The other settings.
    exact_entropy : float, optional
        In nats, to measure the bias.
    temperature, alignment, chains, device
        As in `entropy`.

    Returns
    -------
    Tuning
        With `best`, the `reason` for it, and `to_frame()`.
    """
    # These load numba, which the dashboard defers until its page is displayed.
    from entropy_core.api import entropy_run
    from entropy_core.inputs.loading import load_inputs
    from entropy_core.methods.theta.path import theta_path
    from entropy_core.potts.exact import SolvedPotts

    source: Any = model
    plan = plan_tuning(setting, values, repeats, settings or Settings())
    if isinstance(source, SolvedPotts):
        exact_entropy = source.entropy(temperature) if exact_entropy is None else exact_entropy
        source, target = source.model, source.target if target is None else target
    if hasattr(source, "run_sweeps"):
        if temperature not in (1, source.temperature) or any(item is not None for item in (target, alignment, chains)):
            raise InputError("A TiltedSystem has its own temperature, target and initial states. Omit those arguments.")
        inputs = None
    else:
        inputs = load_inputs(source, target, alignment, chains)

    def start_run(run_settings: Settings) -> Iterator[Snapshot]:
        if inputs is None:
            return theta_path(source, run_settings)
        return entropy_run(
            inputs.model,
            inputs.target,
            **inputs.sequence_arguments,
            method="theta",
            temperature=temperature,
            device=device,
            **vars(run_settings),
        )

    tuning = cast(Tuning, run_to_end(run_tuning(replace(plan, exact_entropy=exact_entropy), start_run)).result)
    if inputs is None:
        return tuning
    records = inputs.provenance.inputs  # the runs received objects, and so do not know the files
    return replace(
        tuning,
        results=tuple(replace(run, provenance=replace(run.provenance, inputs=records)) for run in tuning.results),
    )


def plan_tuning(setting: str, values: Sequence[float] | None, repeats: int, settings: Settings) -> Tuning:
    """Validate the arguments of `tune`, and return a `Tuning` that has no runs yet."""
    require_choice("setting", setting, THETA_PATH_SETTINGS)
    require_integer("repeats", repeats, 1, MAX_REPEATS)
    if values is None:
        values = _choose_default_values(setting, settings)
    if not np.iterable(values) or any(value is None for value in values):
        raise create_parameter_error("values", f"must be a sequence of numbers, not {values!r:.60}.")
    validated = sorted({getattr(_replace_setting(settings, setting, value), setting) for value in values})
    if not 2 <= len(validated) <= MAX_VALUES:
        raise create_parameter_error(
            "values", f"must hold from 2 to {MAX_VALUES} distinct numbers, not {len(validated)}."
        )
    return Tuning(setting, tuple(validated), int(repeats), settings)


def run_tuning(tuning: Tuning, start_run: Callable[[Settings], Iterator[Snapshot]]) -> Iterator[Progress[Tuning]]:
    """Execute the runs of a planned `tuning`, in order of value. Each item's `result` holds the runs so far."""
    run_count = len(tuning.values) * tuning.repeats
    for index, value in enumerate(value for value in tuning.values for _ in range(tuning.repeats)):
        settings = _replace_setting(tuning.settings, tuning.setting, value)
        for snapshot in start_run(replace(settings, seed=(settings.seed + index) % 2**64)):
            if snapshot.result:
                tuning = replace(tuning, results=(*tuning.results, replace(snapshot.result, draws=None)))
            details = {"run": (index + 1, run_count), "setting": (tuning.setting, value)}
            yield Progress(snapshot.phase, details, completed_fraction=len(tuning.results) / run_count, result=tuning)


def _choose_default_values(setting: str, settings: Settings) -> list[float]:
    centre = getattr(settings, setting) or FIXED_EFFORT_SWEEPS[setting]
    if setting == "theta_max":
        return [centre * factor for factor in _DEFAULT_FACTORS]
    minimum = {"nsteps": 2, "nchains": 4}.get(setting, 1)
    factors = _NSTEPS_FACTORS if setting == "nsteps" else _DEFAULT_FACTORS
    return [max(round(centre * factor), minimum) for factor in factors]


def _replace_setting(settings: Settings, name: str, value: Any) -> Settings:
    return replace(settings, **{name: value})
