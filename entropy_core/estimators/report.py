"""The text report of a set of estimates."""

from collections.abc import Sequence

from entropy_core.estimators.result import EntropyInterval, SampleEstimate
from entropy_core.estimators.sample import Sample
from entropy_core.formatting import join_text


def list_report_lines(
    sample: Sample,
    estimates: Sequence[SampleEstimate],
    best: SampleEstimate | None,
    interval: EntropyInterval,
    notes: Sequence[str],
    unit: str,
) -> list[str]:
    """Return the lines of a table of `estimates`, with each problem or note as a footnote, and then the answer."""
    footnotes = list(dict.fromkeys(message for estimate in estimates for message in estimate.problems + estimate.notes))
    lines = [f"{sample}; coincidences: {sample.spectrum.coincidence_count:,}"]
    lines += [*filter(None, [sample.source.format_columns()]), ""]
    for estimate in estimates:
        references = "".join(f"[{footnotes.index(message) + 1}]" for message in estimate.problems + estimate.notes)
        status = "" if estimate.reliable else "not reliable"
        lines.append(f"{estimate.name:<25}{estimate.format_value(unit):>24}  {status:<12}  {references}".rstrip())
    lines += ["", *(join_text(" ", [f"[{number}]", message]) for number, message in enumerate(footnotes, 1))]
    lines += ["", f"The counts alone allow: {interval.format_value(unit)} (95% interval, no prior)"]
    lines += notes
    if best:
        lines.append(f"Entropy: {best.format_value(unit)} ({best.name})")
    else:
        lines.append(f"No estimate is reliable. Entropy: {interval.format_value(unit)}")
    return lines
