"""The sum that leads from the plots to the entropy, with the numbers of one run as far as they are known."""

import math
from typing import NamedTuple

import numpy as np

from entropy_dashboard.cards.elements import Wording, escape_text
from entropy_dashboard.glossary import TERMS
from entropy_dashboard.tasks.runs import Run


class Term(NamedTuple):
    """One box of the derivation. Amounts are in nats, and NaN while they are unknown."""

    symbol: str
    part: str
    """The `meta` of the traces that show it."""
    source: str
    """Where the number comes from."""
    help_text: str
    value: float = math.nan
    error: float = 0.0


def list_equations(run: Run, wording: Wording) -> list[tuple[Term, Term, Term]]:
    """Return each equation as (term, term, sum). A run that failed a check gives no sums."""
    snapshot, result = run.snapshot, run.result
    confirmed = result if result and result.converged else None
    energy, log_z = snapshot.reduced_energy if run.is_theta_run else math.nan, math.nan
    if not run.is_theta_run and snapshot.estimates and not result:
        log_z = snapshot.estimates[-1].log_z
        energy = snapshot.estimates[-1].entropy - log_z
    energy_term = Term("⟨E⟩/T", "energy", "from the mean energy", TERMS["mean_energy"].text, energy)
    log_z_term = Term("ln Z", "entropy", "from the chains' weights", TERMS["partition_function"].text, log_z)
    entropy_term = Term("S", "entropy", "the entropy", TERMS["entropy"].text)
    if result:
        energy_term = energy_term._replace(value=result.reduced_energy, error=result.reduced_energy_error)
    if confirmed:
        log_z_term = log_z_term._replace(value=confirmed.log_z, error=confirmed.log_z_error)
        entropy_term = entropy_term._replace(value=confirmed.entropy, error=confirmed.entropy_error)
    else:
        entropy_term = entropy_term._replace(source="withheld: a check failed" if result else "once the checks pass")
    if not run.is_theta_run:
        return [(energy_term, log_z_term, entropy_term)]
    start, area, end = _list_free_energy_terms(run, wording)
    log_z_term = log_z_term._replace(part="end", source="which is −F(0)", value=-end.value)
    return [(start, area, end), (energy_term, log_z_term, entropy_term)]


def _list_free_energy_terms(run: Run, wording: Wording) -> tuple[Term, Term, Term]:
    path, result = run.snapshot.path, run.result
    start = Term("F(θmax)", "start", "from the target fraction", TERMS["target_fraction"].text)
    area = Term("Area", "area", "under ⟨I⟩, from 0 to θmax", TERMS["area"].text)
    end = Term("F(0) = −ln Z", "end", "the unbiased free energy", TERMS["free_energy"].text)
    if not path:
        return start, area, end
    fraction = result.target_fraction if result else run.snapshot.target_fraction
    start_value, theta_max = path.free_energy[0], path.thetas[-1]
    bias = theta_max * run.site_count
    amounts = [wording.format_number(value) for value in (math.log(fraction), start_value - math.log(fraction) + bias)]
    start = start._replace(
        value=start_value,
        source=f"{fraction:.0%} of chains on the target",
        help_text=f"{start.help_text} Here that is ({amounts[0]}) + ({amounts[1]}) − {wording.format_amount(bias)}.",
    )
    last_index = np.isfinite(path.free_energy).sum() - 1
    area = area._replace(
        value=path.free_energy[last_index] - start_value, source=f"under ⟨I⟩, from 0 to {path.thetas[last_index]:.3g}"
    )
    if result and result.converged:
        start = start._replace(error=result.error_parts["target_fraction"])
        area = area._replace(error=math.hypot(*(result.error_parts[name] for name in ("integral", "discretisation"))))
        end = end._replace(value=-result.log_z, error=result.log_z_error)
    elif not result:
        end = end._replace(value=path.free_energy[-1])
    return start, area, end


def render_derivation(run: Run, wording: Wording) -> str:
    equations = list_equations(run, wording)
    # One number of decimals for all terms lets a reader add them up.
    entropy = equations[-1][-1]
    decimals = len(wording.format_number(0, entropy.error).rpartition(".")[2]) if 0 < entropy.error < 1 else 2
    rendered = (
        '<div class="el-equation">{}<b>+</b>{}<b>=</b>{}</div>'.format(
            *(_render_term(term, decimals, wording) for term in terms)
        )
        for terms in equations
    )
    return f'<div class="el-derivation{" el-provisional" * (not entropy.error)}">{"".join(rendered)}</div>'


def _render_term(term: Term, decimals: int, wording: Wording) -> str:
    value = "?" if math.isnan(term.value) else f"{wording.convert_amount(term.value):z.{decimals}f}".replace("-", "−")
    help_text = term.help_text
    if term.error > 0:
        help_text += f" This run gives {wording.format_amount(term.value, term.error)}."
    return (
        f'<div class="el-box el-part-{term.part}" tabindex="0" data-part="{term.part}" '
        f'data-help="{escape_text(help_text)}"><span>{term.symbol}</span> <output>{value}</output> '
        f"<small>{term.source}</small></div>"
    )
