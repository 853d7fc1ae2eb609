"""The θ path on an enumerated polymer."""

from collections.abc import Iterator
from dataclasses import replace

from entropy_core.lattice.ensemble import Ensemble
from entropy_core.methods.theta.path import theta_path
from entropy_core.provenance import Provenance
from entropy_core.sampling.progress import Snapshot
from entropy_core.sampling.settings import Settings


def integrate_polymer(
    ensemble: Ensemble,
    energy: str,
    temperature: float,
    settings: Settings,
    sampler: str = "exact",
    target: str | None = None,
) -> Iterator[Snapshot]:
    """Return the snapshots of the θ path on `ensemble.system(...)`, whose result records the model in `inputs`."""
    polymer, system = ensemble.polymer, ensemble.system(energy, temperature, sampler, target)
    inputs = {
        "model": f"{polymer}, {polymer.describe_energy(energy)}, reference {ensemble.reference.moves}",
        "target": ensemble.resolve_target(target).moves,
        "sampler": sampler,
    }
    provenance = Provenance(settings={**inputs, **vars(settings)})
    return (
        replace(snapshot, result=replace(snapshot.result, inputs=inputs, provenance=provenance))
        if snapshot.result
        else snapshot
        for snapshot in theta_path(system, settings)
    )
