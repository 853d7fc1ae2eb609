"""Entropy, ln Z, mean energy and heat capacity against temperature, and the density of states."""

import math
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import pandas as pd

from entropy_core.analysis.result import AnalysisResult, AnalysisStream, Tables, format_blank_ranges
from entropy_core.analysis.running import Analysis, prepare_analysis
from entropy_core.analysis.tables import COLUMNS
from entropy_core.errors import InputError, create_parameter_error
from entropy_core.formatting import Message
from entropy_core.inference.reweighting import summarize_replicates
from entropy_core.inputs.constraints import AllowedLetters, FixedLetters
from entropy_core.inputs.loading import AlignmentSource, ModelSource, TargetSource
from entropy_core.methods.ladder.anchors import Anchor, measure_anchor, run_anchor
from entropy_core.methods.ladder.intervals import ENTROPY_ERROR_FLOOR, VARIANCE_ERROR_FLOOR
from entropy_core.methods.ladder.run import MAX_RESERVED_STAGES, Ladder, connect_anchors
from entropy_core.potts.backends.packing import get_min_coupling
from entropy_core.potts.families import TemperatureFamily
from entropy_core.potts.options import DEFAULT_SAMPLER, require_sampling
from entropy_core.sampling.progress import Running
from entropy_core.sampling.settings import Settings
from entropy_core.signatures import copy_parameters
from entropy_core.streams import run_to_end
from entropy_core.units import format_count

MAX_TEMPERATURES = 1000
_MAX_ANCHOR_RATIO = 2.1  # of adjacent anchors' temperatures; a phase that matters only between two could be missed
_MAX_DEPTH = 1  # of bisections that serve only the density of states
_BIN_COUNT = 60
_ENERGY_ROUNDING = 2e-4  # the sweeps' float32 energies are this close to the exact ones


def iterate_temperature_analysis(
    model: ModelSource,
    temperatures: float | Iterable[float],
    target: TargetSource = None,
    *,
    energies: float | Iterable[float] = (),
    alignment: AlignmentSource = None,
    chains: AlignmentSource = None,
    alphabet: str | None = None,
    fix: FixedLetters = None,
    no_gaps: bool = False,
    allowed: AllowedLetters = None,
    tolerance: float = Settings.tolerance,
    time_limit: float = Settings.time_limit,
    seed: int = Settings.seed,
    device: str = "auto",
) -> AnalysisStream:
    """Run `analyze_temperature` as a generator, to watch or stop it.

    Parameters
    ----------
    model, temperatures, ...
        As in `analyze_temperature`. Bad input raises at the call.

    Yields
    ------
    AnalysisProgress
    """
    values = _to_finite_array("temperatures", temperatures)
    if not len(values):
        raise InputError("Give at least one temperature.", "temperatures")
    for value in values:
        require_sampling(value, DEFAULT_SAMPLER, device)
    thresholds = [("", energy) for energy in _to_finite_array("energies", energies)]
    analysis = prepare_analysis(locals(), temperatures=tuple(values.tolist()))
    inputs, known_states = analysis.inputs, analysis.inputs.initial_states
    if inputs.target:
        thresholds.insert(0, ("target", analysis.unconstrained_model.energies(inputs.target.states)[0]))
        known_states = known_states | {"target": inputs.target.states[None]}
    family = TemperatureFamily(inputs.model, known_states, device)
    family.create_system(1 / values[0])  # refuses a temperature that is too low, before any sampling
    return analysis.stream_progress(_run_analysis(analysis, family, values, thresholds))


@copy_parameters(iterate_temperature_analysis)
def analyze_temperature(*args: Any, **kwargs: Any) -> AnalysisResult:
    """Estimate a Potts model's thermodynamics over a range of temperatures, and its density of states.

    Parameters
    ----------
    model : PottsModel or path
    temperatures : float or iterable of float
        Up to 1,000 values of T in exp(−E/T).
    target : path, str or array, optional
        A sequence, such as the wild type. The sequences whose energy is at most its energy are counted.
    energies : float or iterable of float
        Further energies up to which sequences are counted.
    alignment, chains, alphabet, fix, no_gaps, allowed, time_limit, seed, device
        As in `entropy`.
    tolerance : float
        The standard error of the entropy to aim for, in nats.

    Returns
    -------
    AnalysisResult
        With the tables "temperature", "density_of_states" and "sequence_counts"; see docs/analysis.md.

    References
    ----------
    Hukushima and Iba (2003), AIP Conf. Proc. 690, 200; Shirts and Chodera (2008), J. Chem. Phys. 129, 124105.
    """
    return cast(AnalysisResult, run_to_end(iterate_temperature_analysis(*args, **kwargs)).result)


def choose_anchor_temperatures(temperatures: np.ndarray) -> list[float]:
    """Return, of the sorted `temperatures`, the ends, the nearest to 1, and enough others to bound their ratios."""
    chosen, nearest = [float(temperatures[0])], temperatures[np.abs(np.log(temperatures)).argmin()]
    while len(hotter := temperatures[temperatures > chosen[-1]]):
        limit = min(_MAX_ANCHOR_RATIO * chosen[-1], nearest if chosen[-1] < nearest else math.inf)
        chosen.append(float(hotter[hotter <= limit].max(initial=hotter[0])))
    return chosen


def _to_finite_array(name: str, values: float | Iterable[float]) -> np.ndarray:
    try:
        array = np.unique(np.array(list(values) if isinstance(values, Iterable) else [values], float))
    except (TypeError, ValueError):
        raise create_parameter_error(name, "must be numbers.") from None
    if isinstance(values, str) or not np.isfinite(array).all() or len(array) > MAX_TEMPERATURES:
        raise create_parameter_error(name, f"must be at most {MAX_TEMPERATURES:,} finite numbers.")
    return array


def _run_analysis(
    analysis: Analysis, family: TemperatureFamily, temperatures: np.ndarray, thresholds: list[tuple[str, float]]
) -> Running[AnalysisResult]:
    run = analysis.run
    thetas = [1 / temperature for temperature in reversed(choose_anchor_temperatures(temperatures))]
    run.pending_stage_count = 2 * len(thetas)
    run.reserved_stage_count = min(len(temperatures) - len(thetas), MAX_RESERVED_STAGES)
    anchors: list[Anchor] = []
    if analysis.inputs.model.couplings.min() >= get_min_coupling(1.0):  # otherwise the sweeps clip the highest energies
        anchors.append((yield from measure_anchor(run, family, family.draw_uniform_populations(run.rng), 0, thetas[0])))

    def publish_ladder(ladder: Ladder) -> None:
        analysis.publish_tables(lambda: _tabulate_ladder(ladder, temperatures, thresholds))

    for theta in thetas:
        publish_ladder(Ladder(list(anchors), []))
        anchors.append((yield from run_anchor(run, family, theta, anchors[-1:])))
    ladder = yield from connect_anchors(run, family, anchors, 1 / temperatures[::-1], _MAX_DEPTH, publish_ladder)

    table, density, counts = (tables := _tabulate_ladder(ladder, temperatures, thresholds)).values()
    blanks, notes = [], [_describe_count(*row) for row in counts.itertuples(index=False)]
    if ranges := format_blank_ranges(table.temperature, table.entropy.isna()):
        blanks.append(f"No value could be confirmed at T = {ranges}.")
    if ranges := format_blank_ranges(density.energy, density.log_density.isna()):
        notes.append(f"The density of states is blank at E = {ranges}, where too few chains were confirmed.")
    if (max_error := table.entropy_error.max()) > 1.5 * run.settings.tolerance:
        notes.append(
            Message("The entropy's error reaches {error:.2f nats}, which is above the tolerance.", error=max_error)
        )
    return analysis.create_result(tables, ladder.checks, blanks, notes)


def _tabulate_ladder(ladder: Ladder, temperatures: np.ndarray, thresholds: list[tuple[str, float]]) -> Tables:
    rows = [(temperature, *_estimate_thermodynamics(ladder, temperature)) for temperature in temperatures.tolist()]
    count_rows = [(name, energy, *_count_sequences(ladder, energy + _ENERGY_ROUNDING)) for name, energy in thresholds]
    return {
        "temperature": pd.DataFrame(rows, columns=COLUMNS["temperature"]),
        "density_of_states": _tabulate_density(ladder),
        "sequence_counts": pd.DataFrame(count_rows, columns=COLUMNS["sequence_counts"]),
    }


def _estimate_thermodynamics(ladder: Ladder, temperature: float) -> tuple[float, ...]:
    """Return S, ln Z, ⟨E⟩ and the heat capacity, each followed by its error."""
    if not (confirmed := ladder.find_sample(theta := 1 / temperature)):
        return (math.nan,) * 8
    moments = confirmed.sample.compute_moments(theta)
    heat_capacity = summarize_replicates(theta**2 * moments.affinity_variance, VARIANCE_ERROR_FLOOR)
    if result := next((anchor.result for anchor in ladder.anchors if anchor.theta == theta), None):
        entropy, log_z = (result.entropy, result.entropy_error), (result.log_z, result.log_z_error)
        return (*entropy, *log_z, result.mean_energy, result.mean_energy_error, *heat_capacity)
    return (
        *summarize_replicates(moments.log_z + theta * moments.energy, confirmed.log_z_error, ENTROPY_ERROR_FLOOR),
        *summarize_replicates(moments.log_z, confirmed.log_z_error, ENTROPY_ERROR_FLOOR),
        *summarize_replicates(moments.energy, temperature * ENTROPY_ERROR_FLOOR),
        *heat_capacity,
    )


def _count_sequences(ladder: Ladder, max_energy: float, min_energy: float = -math.inf) -> tuple[float, float]:
    """Return ln of the number of sequences with `min_energy` < E ≤ `max_energy`, and its error."""
    if not (estimate := ladder.estimate_range(-max_energy, -min_energy)):
        return math.nan, math.nan
    return summarize_replicates(estimate.moments.log_z, estimate.log_z_error, ENTROPY_ERROR_FLOOR)


def _tabulate_density(ladder: Ladder) -> pd.DataFrame:
    """Bin the sampled energies with a round width, and trim the blank bins at both ends."""
    if not ladder.samples:
        return pd.DataFrame(columns=COLUMNS["density_of_states"], dtype=float)
    ends = -np.array([confirmed.sample.affinities[[0, -1]] for confirmed in ladder.samples])
    width = 2.0 ** round(math.log2(max(np.ptp(ends) / _BIN_COUNT, 64 * _ENERGY_ROUNDING)))
    rows = []
    for index in range(math.floor(ends.min() / width) - 1, math.ceil(ends.max() / width) + 1):
        # The offset keeps a degenerate level at a round energy within one bin.
        low, high = index * width + _ENERGY_ROUNDING, (index + 1) * width + _ENERGY_ROUNDING
        log_count, error = _count_sequences(ladder, high, low)
        cumulative = _count_sequences(ladder, high)
        rows.append(((index + 0.5) * width, low, high, log_count - math.log(width), error, *cumulative))
    table = pd.DataFrame(rows, columns=COLUMNS["density_of_states"])
    return table.loc[table.log_density.first_valid_index() : table.log_density.last_valid_index()].reset_index(
        drop=True
    )


def _describe_count(name: str, energy: float, log_count: float, error: float) -> str:
    subject = f"Sequences with E ≤ {energy:.6g}{', the energy of the target' if name else ''}"
    if math.isnan(log_count):
        return f"{subject}: not counted, since too few chains came near that energy. Add a temperature with that ⟨E⟩."
    template = "{subject}: about {count}, or ln N = {log_count:nats}."
    return Message(template, subject=subject, count=format_count(log_count), log_count=(log_count, error))
