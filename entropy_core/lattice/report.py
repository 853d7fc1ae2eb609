"""An ensemble or an estimate at one energy and temperature, as a dictionary and as text."""

import math
from dataclasses import asdict, fields

from entropy_core.lattice.ensemble import Ensemble
from entropy_core.lattice.monte_carlo import PolymerEstimate
from entropy_core.lattice.polymer import Polymer
from entropy_core.lattice.thermodynamics import Thermodynamics
from entropy_core.lattice.walks import Fold
from entropy_core.units import PER_NAT, format_count

SEARCH_LABEL = "the best that a search found, not proven optimal"


def build_report_data(ensemble: Ensemble, energy: str, temperature: float) -> dict[str, object]:
    """Return the exact values in built-in types."""
    exact_values = {
        "count": ensemble.count,
        "count_up_to_mirror": ensemble.count_up_to_mirror,
        "density_of_states": ensemble.density_of_states(energy),
        "min_energy": ensemble.get_min_energy(energy),
        **asdict(ensemble.thermodynamics(energy, temperature)),
    }
    source = "enumeration" if ensemble.polymer.reference is None else "given"
    return exact_values | _describe_model(ensemble.polymer, ensemble.reference, source, energy, temperature)


def build_estimate_data(estimate: PolymerEstimate) -> dict[str, object]:
    """Return the keys of `build_report_data` with None for each exact value, and the estimate of each method."""
    exact_keys = "count", "count_up_to_mirror", "density_of_states", "min_energy"
    estimates = {
        result.method: {key: getattr(result, key) for key in ("entropy", "entropy_error", "converged", "verdict")}
        for result in (estimate.growth, estimate.theta)
        if result
    }
    model = estimate.polymer, estimate.reference, estimate.reference_source, estimate.energy, estimate.temperature
    unknown_values = dict.fromkeys([*exact_keys, *(field.name for field in fields(Thermodynamics))])
    return unknown_values | _describe_model(*model) | {"methods": estimates}


def _describe_model(polymer: Polymer, fold: Fold, source: str, energy: str, temperature: float) -> dict[str, object]:
    """An infinite temperature is "inf", since JSON has no infinity."""
    return {
        "length": polymer.length,
        "box": polymer.box,
        "chiral": polymer.chiral,
        "sequence": polymer.sequence,
        "reference": fold.moves,
        "reference_source": source,
        "reference_contacts": len(fold.contacts),
        "contact_order": fold.contact_order,
        "relative_contact_order": fold.relative_contact_order,
        "exposure": fold.exposure,
        "radius_of_gyration": fold.radius_of_gyration,
        "coordinates": fold.coordinates,
        "energy": energy,
        "temperature": temperature if temperature < math.inf else "inf",
        "unit": "nats",
    }


def format_report(ensemble: Ensemble, energy: str, temperature: float, unit: str = "nats") -> str:
    """Return the exact values as text, with the entropy and ln Z in `unit`."""
    exact = ensemble.thermodynamics(energy, temperature)
    mirror_note = "" if ensemble.polymer.chiral else f" ({ensemble.count_up_to_mirror:,} up to reflection)"
    density = enumerate(ensemble.density_of_states(energy), ensemble.get_min_energy(energy))
    lines = [
        f"{ensemble.count:,} {ensemble.polymer}{mirror_note}",
        _format_reference(ensemble.reference),
        f"Density of states for the {ensemble.polymer.describe_energy(energy)}:",
        f"{'E':>5} {'g(E)':>14}",
        *(f"{level:>5} {count:>14,}" for level, count in density if count),
        f"Exact values at T = {temperature:g}:",
        f"  Entropy: {exact.entropy * PER_NAT[unit]:.4f} {unit}",
        f"  Effective number of states: {format_count(exact.entropy)}",
        f"  ln Z: {exact.log_z * PER_NAT[unit]:.4f} {unit}",
        f"  ⟨E⟩: {exact.mean_energy:.4f}",
        f"  Heat capacity: {exact.heat_capacity:.4f}",
        *_list_hp_notes(ensemble.polymer, energy),
    ]
    return "\n".join(lines)


def format_estimate_report(estimate: PolymerEstimate, unit: str = "nats") -> str:
    """Return the polymer, its reference fold and the summary of the result as text."""
    label = f" ({SEARCH_LABEL})" if estimate.reference_source == "search" else ""
    lines = [
        f"{str(estimate.polymer).capitalize()}, not enumerated",
        _format_reference(estimate.reference, label),
        f"By Monte Carlo, for the {estimate.polymer.describe_energy(estimate.energy)} at T = {estimate.temperature:g}:",
        estimate.result.summary(unit),
        *_list_hp_notes(estimate.polymer, estimate.energy),
    ]
    return "\n".join(lines)


def _list_hp_notes(polymer: Polymer, energy: str) -> list[str]:
    """Return a note if the HP energy is used on fewer walks than published HP results count."""
    if energy != "hp" or (polymer.box is None and not polymer.chiral):
        return []
    return [
        "This is not the standard HP model, which allows every self-avoiding walk. For that, give --free --box none."
    ]


def _format_reference(fold: Fold, label: str = "") -> str:
    return (
        f"Reference fold{label}: {fold.moves}\n"
        f"  {len(fold.contacts)} contacts, contact order {fold.contact_order}, exposure {fold.exposure}, "
        f"radius of gyration {fold.radius_of_gyration:.3f} bonds"
    )
