"""`entropy-lab lattice`."""

import json
import re
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from entropy_core.cli.outputs import reserve_output
from entropy_core.cli.runs import add_settings_options, exit_unless_converged, report_result, run_with_progress_bar
from entropy_core.errors import InputError
from entropy_core.lattice.options import ENERGIES, SAMPLERS
from entropy_core.sampling.settings import Settings
from entropy_core.units import PER_NAT

if TYPE_CHECKING:
    from entropy_core.io.guard import OutputGuard
    from entropy_core.lattice.conformations import Conformations


@click.command()
@click.option("-L", "--length", type=int, help="Number of monomers, at most 100.  [default: that of --sequence]")
@click.option(
    "--box", default="4", help="One side, three sides like 3x3x4, or none. Enumeration allows 4 sites a side."
)
@click.option("--free", is_flag=True, help="Free walks, with five moves, instead of chiral ones.")
@click.option("--reference", metavar="MOVES", help="The fold at E = 0.  [default: the most compact that is found]")
@click.option(
    "--sequence", metavar="HPPH", help="H or P for each monomer. The standard HP model also needs --free --box none."
)
@click.option(
    "--energy", type=click.Choice(ENERGIES), help="Energy function.  [default: structure; with --sequence, hp]"
)
@click.option("-T", "--temperature", type=float, default=1.0, help="Above 0; may be inf.")
@click.option("--samples", metavar="FILE", help="Write independent samples to this CSV file.")
@click.option("-n", "--nsamples", type=int, default=1000, help="Number of samples.")
@click.option(
    "--integrate", is_flag=True, help="Estimate the entropy by the θ path, and by chain growth if not enumerated."
)
@click.option("--no_enumeration", is_flag=True, help="Use Monte Carlo alone, even if the polymer can be enumerated.")
@click.option(
    "--sampler", type=click.Choice(SAMPLERS), help="Exact draws, or Markov chains.  [default: exact if enumerated]"
)
@click.option("--target", metavar="MOVES", help="The fold at which the θ path ends.  [default: the reference]")
@add_settings_options
@click.option(
    "-o", "--output", metavar="DIRECTORY", help="Write the integration's LABEL.json, .csv and .log to this directory."
)
@click.option("-l", "--label", default="lattice", help="Base name of the result files.")
@click.option("--unit", type=click.Choice(list(PER_NAT)), default="nats", help="Report unit; JSON is in nats.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def lattice(
    length: int | None,
    box: str,
    free: bool,
    reference: str | None,
    sequence: str | None,
    energy: str | None,
    temperature: float,
    samples: str | None,
    nsamples: int,
    integrate: bool,
    no_enumeration: bool,
    sampler: str | None,
    target: str | None,
    output: str | None,
    label: str,
    unit: str,
    as_json: bool,
    **setting_values: Any,
) -> None:
    """Entropy and samples of a lattice polymer: exact by enumeration, or by Monte Carlo up to 100 monomers."""
    settings = Settings(**setting_values)
    if samples is None:
        _require_defaults({"nsamples"}, "--samples FILE")
    elif samples.isdigit():
        raise InputError(f"--samples takes a file name. For {samples} samples, give --samples FILE -n {samples}.")

    from entropy_core.lattice.polymer import Polymer, parse_sequence
    from entropy_core.lattice.thermodynamics import compute_inverse_temperature

    if length is None:
        if sequence is None:
            raise InputError("Give the number of monomers with --length, or an HP sequence with --sequence.")
        length = len(parse_sequence(sequence))
    polymer = Polymer(length, _parse_box(box), not free, reference, sequence)
    energy = energy or ("hp" if polymer.sequence else "structure")
    # Validate everything before numba loads and the work starts.
    polymer.get_energy_index(energy)
    compute_inverse_temperature(temperature)
    is_enumerated = not no_enumeration and polymer.is_enumerable
    if not integrate:
        used_settings = {"seed"} if is_enumerated or samples is None else {"seed", "tolerance", "time_limit"}
        _require_defaults({"sampler", "target", "output", "label", *setting_values} - used_settings, "--integrate")
    if not integrate and samples is None:
        polymer.require_enumerable("Give --integrate for an estimate by Monte Carlo.")
        _require_defaults({"no_enumeration"}, "--integrate or --samples FILE")
    if sampler == "exact" and not is_enumerated:
        polymer.require_enumerable("--sampler exact needs the enumeration, so give --sampler chains.")
        raise InputError("--sampler exact needs the enumeration, so it cannot be used with --no_enumeration.")
    if target is not None:
        polymer.fold(target)

    from entropy_core.io.conformations import describe_conformation_file
    from entropy_core.io.results.entropy_layout import create_polymer_document, describe_result_files
    from entropy_core.lattice import report
    from entropy_core.lattice.conformations import require_sample_size
    from entropy_core.lattice.ensemble import enumeration
    from entropy_core.lattice.integration import integrate_polymer
    from entropy_core.lattice.monte_carlo import estimation

    if samples is not None:
        require_sample_size(nsamples)
    sample_guard = None if samples is None else reserve_output(describe_conformation_file(samples))
    result_guard = None if output is None else reserve_output(describe_result_files(output, label))

    if is_enumerated:
        ensemble = run_with_progress_bar(enumeration(polymer))
        data = report.build_report_data(ensemble, energy, temperature)
        text = report.format_report(ensemble, energy, temperature, unit)
        if sample_guard:
            _write_samples(ensemble.sample(nsamples, energy, temperature, settings.seed), sample_guard)
        if not integrate:
            click.echo(json.dumps(create_polymer_document(data)) if as_json else text)
            return
        sampler = sampler or "exact"
        result = run_with_progress_bar(integrate_polymer(ensemble, energy, temperature, settings, sampler, target))
        text += f"\n\nBy integration ({sampler}):\n{result.summary(unit)}"
    else:
        snapshots = estimation(polymer, energy, temperature, settings, target=target, theta=integrate)
        estimate = run_with_progress_bar(snapshots)
        result, data = estimate.result, report.build_estimate_data(estimate)
        text = report.format_estimate_report(estimate, unit)

    text = json.dumps(create_polymer_document(data, result)) if as_json else text
    report_result(result, text, result_guard, paths_to_stderr=True)
    if sample_guard and not is_enumerated:
        if result.converged:
            _write_samples(run_with_progress_bar(estimate.iterate_sampling(nsamples, settings.seed)), sample_guard)
        else:
            click.echo(f"No samples were written to {samples}, because the run did not converge.", err=True)
    exit_unless_converged(result)


def _write_samples(conformations: "Conformations", guard: "OutputGuard") -> None:
    from entropy_core.io.conformations import save_conformations

    path = save_conformations(conformations, guard)
    click.echo(f"Wrote {len(conformations):,} samples to {path}", err=True)


def _require_defaults(names: set[str], required_option: str) -> None:
    for name in sorted(names):
        if click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise InputError(f"--{name} has no effect without {required_option}.")


def _parse_box(text: str) -> int | list[int] | None:
    if text.strip().lower() == "none":
        return None
    sides = re.split(r"\s*[xX×,]\s*", text.strip())
    if not all(re.fullmatch("[0-9]{1,9}", side) for side in sides):
        raise InputError(f"--box must be one side, three sides like 3x3x4, or none, not {text!r}.")
    return int(sides[0]) if len(sides) == 1 else [*map(int, sides)]
