"""The result of `estimate_angle_entropy`. Field names are keys of the JSON output."""

import math
from dataclasses import dataclass, field, fields
from html import escape

import numpy as np
from scipy.constants import gas_constant

from entropy_core.checks import Check
from entropy_core.estimators.angles.basins import AngleBasins
from entropy_core.estimators.result import EntropyInterval, convert_problems
from entropy_core.estimators.sample import SampleSource
from entropy_core.provenance import Provenance
from entropy_core.result import Estimate, MethodText, Result
from entropy_core.units import PER_NAT, format_estimate


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class AngleEntropy(Result):
    """The differential entropy of torsion angles in radians, in nats. Each error is one standard error.

    Attributes
    ----------
    entropy, error : float or None
        `basin_entropy` + `within_entropy`. None unless the result is `reliable`.
    upper_bound : float or None
        A value that the entropy is below, whatever the dependence between the angles. It includes three standard
        errors. None if a check on the frames failed.
    interval : EntropyInterval or None
        The entropies that the counts of basin states allow. None if a check on the frames or the dependence failed.
    basin_entropy, basin_error : float or None
        The entropy of the joint basin states. None if the counts give only `basin_interval`.
    basin_interval : EntropyInterval
    basin_method : str or None
        The name of the estimator of `basin_entropy`.
    within_entropy, within_error : float
        The mean entropy within a joint basin state, with the coupling between angles removed.
    nonlinear_dependence : float
        The mutual information that nearest neighbours found, which `within_entropy` already excludes.
    one_angle_sum : float
        The sum of the entropies of the single angles, which is an upper bound.
    mean_energy, mean_energy_error, grouping_entropy, grouping_error : float or None
        If energies were given: their mean, and the entropy of the basin states by grouping, for comparison.
    frames, independent_frames, stride : int
        One frame in `stride` is used.
    autocorrelations : ndarray
        Rows of a lag, and the largest autocorrelation of any angle at that lag.
    angles : tuple of AngleBasins
    problems, notes : tuple of str
        Messages of the failed checks, and assumptions.
    source : SampleSource
        The columns used and ignored.
    """

    layout = "entropy_core.io.results.estimate_layout:EstimateLayout"

    entropy: float | None
    error: float | None
    upper_bound: float | None
    interval: EntropyInterval | None
    basin_entropy: float | None
    basin_error: float | None
    basin_interval: EntropyInterval
    basin_method: str | None
    within_entropy: float
    within_error: float
    nonlinear_dependence: float
    one_angle_sum: float
    mean_energy: float | None = None
    mean_energy_error: float | None = None
    grouping_entropy: float | None = None
    grouping_error: float | None = None
    frames: int
    independent_frames: int
    stride: int
    autocorrelations: np.ndarray
    angles: tuple[AngleBasins, ...]
    problems: tuple[str, ...]
    notes: tuple[str, ...]
    source: SampleSource = field(default_factory=SampleSource)
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def estimate(self) -> Estimate:
        """The entropy."""
        return Estimate(math.nan, math.nan) if self.entropy is None else Estimate(self.entropy, self.error)

    @property
    def checks(self) -> tuple[Check, ...]:
        return convert_problems(self.problems)

    @property
    def reliable(self) -> bool:
        """Whether every check passed."""
        return not self.problems

    @property
    def molar_entropy(self) -> float | None:
        """`entropy` in J/(mol K)."""
        return None if self.entropy is None else gas_constant * self.entropy

    @property
    def molar_error(self) -> float | None:
        """`error` in J/(mol K)."""
        return None if self.error is None else gas_constant * self.error

    def format_value(self, unit: str = "nats") -> str:
        """Format the estimate, or else the upper bound, in `unit`."""
        return self._format_scaled_value(PER_NAT[unit], unit)

    def format_molar_value(self) -> str:
        """Format the estimate, or else the upper bound, in J/(mol K)."""
        return self._format_scaled_value(gas_constant, "J/(mol K)")

    def _format_scaled_value(self, scale: float, unit: str) -> str:
        if self.entropy is not None and self.error is not None:
            return format_estimate(scale * self.entropy, scale * self.error).removesuffix("nats") + unit
        if self.upper_bound is None:
            return "unknown"
        return f"at most {math.ceil(100 * scale * self.upper_bound) / 100:.2f} {unit}"

    @property
    def verdict(self) -> str:
        """Whether the value is an estimate or a bound."""
        if self.reliable:
            return "The estimate passed its checks."
        return "No estimate is reliable" + ("." if self.upper_bound is None else ", only an upper bound.")

    def list_parts(self, unit: str = "nats") -> list[tuple[str, str]]:
        """Return a label and a formatted value for each part of the entropy, and for the values to compare."""
        basin_text = self.basin_interval.format_value(unit)
        if self.basin_entropy is not None and self.basin_error is not None:
            basin_text = f"{format_estimate(self.basin_entropy, self.basin_error, unit)} ({self.basin_method})"
        within_text = format_estimate(self.within_entropy, self.within_error, unit)
        parts = [
            ("Basin states", basin_text),
            ("Within basins" if self.interval else "Within basins, at most", within_text),
            ("Nonlinear dependence found", f"{self.nonlinear_dependence * PER_NAT[unit]:z.2f} {unit}"),
            ("Sum of one-angle entropies", f"{self.one_angle_sum * PER_NAT[unit]:.2f} {unit}"),
        ]
        if self.interval:
            parts.append(("Interval, no prior", self.interval.format_value(unit)))
        if self.grouping_error is not None and self.grouping_entropy is not None and self.grouping_error < math.inf:
            parts.append(
                ("Basin states by grouping", format_estimate(self.grouping_entropy, self.grouping_error, unit))
            )
        if self.mean_energy is not None:
            parts.append(("Mean energy", f"{self.mean_energy:.6g} ± {self.mean_energy_error:.2g}"))
        return parts

    def list_angle_rows(self, unit: str = "nats") -> list[tuple[str, str, str, str]]:
        """Return each angle's name, entropy, overlap, and basins with their populations, as text."""
        rows = []
        for angle in self.angles:
            starts = np.degrees(angle.boundaries)
            arcs = zip(starts, np.roll(starts, -1), angle.populations, strict=True)
            basins = ", ".join(f"{start:.0f}° to {stop:.0f}°: {population:.0%}" for start, stop, population in arcs)
            entropy = f"{angle.entropy * PER_NAT[unit]:.3f} {unit}"
            rows.append((angle.name, entropy, f"{angle.overlap:.1%}", basins if starts.size > 1 else "one basin"))
        return rows

    def format_text(self, unit: str = "nats") -> str:
        """Format the report in `unit`."""
        return self.summary(unit)

    def _list_report_lines(self, unit: str) -> list[str]:
        lines = [
            f"{self.frames:,} frames of {len(self.angles)} angles; independent frames: {self.independent_frames:,}"
        ]
        lines += [*filter(None, [self.source.format_columns()]), ""]
        for name, entropy, overlap, basins in [("Angle", "Entropy", "Overlap", "Basins"), *self.list_angle_rows(unit)]:
            lines.append(f"{repr(name)[1:-1]:<14}{entropy:>12}{overlap:>9}  {basins}")
        lines += ["", *(f"{label:<28}{value}" for label, value in self.list_parts(unit)), ""]
        lines += self.notes + self.problems
        answer = f"Entropy: {self.format_value(unit)}"
        if self.upper_bound is not None:
            answer += (" = " if self.reliable else ", or ") + self.format_molar_value()
        return [*lines, answer if self.reliable else f"{self.verdict} {answer}"]

    def _describe_method(self) -> MethodText:
        return MethodText(
            f"The differential entropy of {len(self.angles)} torsion angles, in radians, was estimated from "
            f"{self.independent_frames:,} independent frames. Each angle was divided into basins. The entropy of the "
            "joint basin states was added to that within basins, from which the dependence between angles was "
            "subtracted, using trees of pairwise dependence {}, linear regression and nearest neighbours {}.",
            ("Chow and Liu 1968", "Kraskov, Stögbauer and Grassberger 2004"),
        )

    def to_dict(self) -> dict[str, object]:
        """Return the record that begins the output of `entropy-lab estimate --angles --json`."""
        keys = ["reliable", "molar_entropy", "molar_error", *(item.name for item in fields(self))]
        record = {key: getattr(self, key) for key in keys if key not in ("source", "autocorrelations", "provenance")}
        record["interval"], record["basin_interval"] = list(self.interval or (None, None)), list(self.basin_interval)
        record["angles"] = [
            {key: getattr(item, key) for key in item._fields if key != "density"} for item in self.angles
        ]
        return {"schema_version": 1, "unit": "nats", **record, "columns": self.source.to_dict()}

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.summary())}</pre>"
