"""Every feature through Python, the command line and the page, on a typical input and a larger one.

python benchmarks/product.py [--features theta ...] [--peer PATH_OF_ADABMDCA]

Cold means that nothing is compiled yet. Python and the command are whole processes. The page is timed from the user's
first action to the answer, and its memory is that of its kernel.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from models import write_random_protein
from peer import estimate_default_seconds, measure_peer_speed
from timing import measure_process

sys.path.append(str(Path(__file__).parents[1] / "tests" / "dashboard"))

from browser_driver import LAUNCHER_COMMAND, Tab, expect, launch_chromium, serve_app

from entropy_core import entropy, generate_family, write_result
from entropy_core.io.alignments.writing import format_fasta


class BenchmarkCase(NamedTuple):
    size: str
    python: str
    command: str
    drive_page: Callable[[Tab], None] | None = None
    view: str = "Integration"


def write_protein_model(is_large):
    """Return the length and the files of a model, which has ten times as many couplings if `is_large`."""
    length = 158 if is_large else 50
    return length, write_random_protein(Path(f"model{length}.dat"), length, 1.0, seed=11)


def create_potts_case(is_large, with_target):
    length, (params, target, _) = write_protein_model(is_large)

    def drive_page(tab):
        tab.set_fields(Model="Your own files", Tolerance=0.1, Parameters=params.name)
        if with_target:
            tab.set_fields(Target=target.name)
        tab.run_to_completion()
        expect(tab.panel.locator(".el-result")).to_contain_text("θ path" if with_target else "annealing")

    python = f"print(ec.entropy('{params}', {str(target) if with_target else None!r}))"
    return BenchmarkCase(
        f"L={length}", python, f"entropy -p {params} -o out" + f" -t {target}" * with_target, drive_page
    )


def create_theta_case(is_large):
    return create_potts_case(is_large, True)


def create_anneal_case(is_large):
    return create_potts_case(is_large, False)


def create_family_case(is_large):
    count, length = (20_000, 100) if is_large else (2000, 40)
    alignment, path = generate_family(count, length, seed=11).alignment, Path(f"family{length}.fasta")
    path.write_bytes(format_fasta(alignment.names, alignment.states, alignment.alphabet))

    def drive_page(tab):
        tab.upload_file("Alignment", path)
        expect(tab.get_field("Sequences")).to_be_hidden()
        tab.get_button("Run").click()
        expect(tab.panel.locator(".el-result .el-heading")).to_have_text(path.name)
        expect(tab.answer).to_contain_text("S =")

    python, command = f"print(ec.estimate_family_entropy(ec.fit_model('{path}')))", f"entropy -d {path}"
    return BenchmarkCase(f"{count:,} × {length}", python, command + " -o {output_directory}", drive_page, "Family")


def create_sample_case(is_large):
    params, count = write_protein_model(False)[1].params, 20_000 if is_large else 2000
    command = f"sample -p {params} -n {count} -o {{output_directory}}/new.fasta"
    return BenchmarkCase(f"{count:,} sequences", f"print(ec.draw_sequences('{params}', {count}))", command)


def create_analysis_case(is_large):
    length, (params, _, _) = write_protein_model(is_large)

    def drive_page(tab):
        tab.set_fields(Model="Your own files", Parameters=params.name, **{"Lowest T": 1, "Highest T": 2}, Points=21)
        tab.get_button("Run").click()
        expect(tab.panel.locator(".el-analysis-table tbody tr")).to_have_count(21)

    python = f"import numpy; print(ec.analyze_temperature('{params}', numpy.linspace(1, 2, 21)))"
    command = f"analyze temperature -p {params} --temperature 1:2:21 -o {{output_directory}}"
    return BenchmarkCase(f"L={length}", python, command, drive_page, "Analysis")


def create_scan_case(is_large):
    params, count = write_protein_model(False)[1].params, 30 if is_large else 3
    python = f"import numpy; print(ec.scan('{params}', temperature=numpy.linspace(1, 2, {count})))"
    return BenchmarkCase(f"{count} runs", python, f"scan {params} --temperature 1:2:{count} -o {{output_directory}}")


def create_logp_case(is_large):
    params, count = write_protein_model(False)[1].params, 200_000 if is_large else 20_000
    write_result(entropy(params, tolerance=1), ".", "saved")
    rows = np.random.default_rng(0).choice(np.frombuffer(b"ACDEFGHIKLMNPQRSTVWY", np.uint8), (count, 50))
    Path("own.fasta").write_bytes(b"".join(b">s%d\n%b\n" % (n, row.tobytes()) for n, row in enumerate(rows)))
    python = f"print(ec.log_probabilities('{params}', 'own.fasta', 'saved.json'))"
    return BenchmarkCase(f"{count:,} sequences", python, f"logp -p {params} -s own.fasta -r saved.json -o own.csv")


def create_lattice_case(is_large):
    length = 30 if is_large else 23

    def drive_page(tab):
        tab.set_fields(Model="A lattice polymer", Length=length, Tolerance=0.1)
        tab.run_to_completion()

    python = (
        f"print([*ec.theta_path(ec.enumerate_polymer(ec.Polymer({length})).system('structure', 1), ec.Settings())][-1])"
    )
    return BenchmarkCase(f"L={length}", python, f"lattice -L {length} --integrate", drive_page)


def create_estimate_case(is_large):
    count = 1_000_000 if is_large else 100_000
    spins = np.random.default_rng(0).random((count, 30)) < 0.1
    rows = zip(spins @ 2 ** np.arange(30), spins.sum(axis=1), strict=True)
    (table := Path(f"{count}.csv")).write_text("state,energy\n" + "".join(f"{label},{e}\n" for label, e in rows))

    def drive_page(tab):
        tab.upload_file("Samples", table)
        expect(tab.panel).to_contain_text(f"{count:,}")
        expect(tab.status).to_have_text("Done")

    python = f"print(ec.estimate_all(ec.read_samples('{table}')))"
    return BenchmarkCase(f"{count:,} rows", python, f"estimate {table}", drive_page, "Your samples")


def measure_python_process(arguments, cache_directory):
    measurement = measure_process([sys.executable, *arguments], {"NUMBA_CACHE_DIR": cache_directory})
    assert measurement.status in (0, 3), arguments
    return measurement.seconds, measurement.megabytes


def measure_api(case, cache_directory):
    return measure_python_process(["-c", f"import entropy_core as ec; {case.python}"], cache_directory)


def measure_command(case, cache_directory):
    return measure_python_process(
        ["-m", "entropy_core", *case.command.format(output_directory=tempfile.mkdtemp(dir=".")).split()],
        cache_directory,
    )


def measure_page(case, cache_directory):
    with launch_chromium() as browser, serve_app(LAUNCHER_COMMAND, ".", NUMBA_CACHE_DIR=cache_directory) as address:
        tab = Tab(browser, address)
        tab.wait_for_trace("integrand", "exact")
        start_time = time.perf_counter()
        tab.select_view(case.view)
        case.drive_page(tab)
        seconds = time.perf_counter() - start_time
        (kernel,) = (
            process for process in psutil.Process().children(True) if "ipykernel_launcher" in process.cmdline()
        )
        peak = Path(f"/proc/{kernel.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        tab.close_page()
    return seconds, int(peak) / 1024


def report_feature(name, create_case, peer):
    """Compilation depends on neither the size nor the interface, so only the command on the typical input runs cold."""
    cache_directory = tempfile.mkdtemp(dir=Path.cwd())
    for is_large in (False, True):
        case = create_case(is_large)
        cells = ["" if is_large else f"{measure_command(case, cache_directory)[0]:.1f} s"]
        for interface in (measure_api, measure_command, measure_page):
            is_available = interface is not measure_page or case.drive_page
            cells.append("{:.1f} s, {:.0f} MB".format(*interface(case, cache_directory)) if is_available else "")
        if peer and name == "theta":
            peer_speed = measure_peer_speed(peer, write_protein_model(is_large)[1], 1024)
            cells.append(f"{estimate_default_seconds(*peer_speed):,.0f} s")
        print(f"| {name} | {case.size} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    features = {
        "theta": create_theta_case,
        "anneal": create_anneal_case,
        "family": create_family_case,
        "sample": create_sample_case,
        "analysis": create_analysis_case,
        "scan": create_scan_case,
        "logp": create_logp_case,
        "lattice": create_lattice_case,
        "estimate": create_estimate_case,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", nargs="+", choices=features, default=list(features))
    parser.add_argument("--peer", type=os.path.abspath, help="the adabmDCA program")
    arguments = parser.parse_args()
    print("| Feature | Input | Cold command | Python | Command line | Page | adabmDCA |")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        for name in arguments.features:
            report_feature(name, features[name], arguments.peer)
