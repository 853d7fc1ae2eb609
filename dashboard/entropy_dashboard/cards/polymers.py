"""HTML cards of the polymer panel: the entropy, and the facts about the polymer and its reference fold."""

from entropy_core.lattice.ensemble import Ensemble
from entropy_dashboard.cards.elements import (
    Wording,
    escape_text,
    format_effective_count,
    render_answer,
    render_definition_list,
    render_heading,
    render_notes,
)
from entropy_dashboard.tasks.polymers import PolymerView


def render_polymer_answer(view: PolymerView, wording: Wording) -> str:
    solution, opening = view.solution, f"At T = {view.temperature:g} this polymer"
    if isinstance(solution, Ensemble):
        entropy = solution.thermodynamics(view.spec.energy, view.temperature).entropy
        value = wording.format_amount(entropy)
        sentence = (
            f"{opening} has an entropy of exactly {value}, so it effectively takes {format_effective_count(entropy)} "
            f"of its {solution.count:,} folds."
        )
        return render_answer("Entropy, by enumeration", f"S = {value}", sentence)
    result, label = solution.result, "Entropy, by Monte Carlo"
    if not result.converged:
        return render_answer(label, "No reliable answer", wording.format_message(result.verdict), tone="failed")
    value = wording.format_amount(result.entropy, result.entropy_error)
    sentence = (
        f"{opening} has an entropy of {value}, so it effectively takes {format_effective_count(result.entropy)} folds."
    )
    is_confirmed = solution.theta and solution.theta.converged  # then a figure shows the agreement
    remarks = render_notes(result.notes[1:] if is_confirmed else result.notes, wording)
    return render_answer(label, f"S = {value}", sentence, remarks)


def render_polymer_facts(view: PolymerView) -> str:
    solution, fold = view.solution, view.solution.reference
    fold_facts = {
        "Contacts": str(len(fold.contacts)),
        "Contact order": str(fold.contact_order),
        "Exposure": f"{fold.exposure} lattice points",
        "Radius of gyration": f"{fold.radius_of_gyration:.2f} bonds",
    }
    title = "The reference fold" + ", found by a search" * view.is_reference_searched
    moves = f'<p class="el-moves">{escape_text(fold.moves)}</p>'
    columns = [render_heading(title) + moves + render_definition_list(fold_facts.items())]
    if isinstance(solution, Ensemble):
        exact = solution.thermodynamics(view.spec.energy, view.temperature)
        facts = {"Mean energy": f"{exact.mean_energy:.3f}", "Heat capacity": f"{exact.heat_capacity:.3f}"}
        columns.append(render_heading(f"At T = {view.temperature:g}") + render_definition_list(facts.items()))
    return "".join(f"<div>{column}</div>" for column in columns)
