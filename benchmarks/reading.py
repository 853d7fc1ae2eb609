"""Time to read models, compared with adabmDCA's reader, and to read alignments.

python benchmarks/reading.py --shared DIRECTORY --peer PYTHON [--cases CM L300 ...]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from format_writers import WRITERS
from models import FAMILIES, get_family_files, write_random_protein
from timing import measure_process

from entropy_core.potts.model import ALPHABETS

GENERATED = {"L300": (300, 1.0, ".dat"), "L300-gz": (300, 1.0, ".dat.gz"), "L1000": (1000, 0.05, ".dat")}
CASES = [*FAMILIES, *GENERATED, *WRITERS, "alignment"]

# Each reader runs in a fresh process, and prints its times with and without its imports. Our first read also starts
# numba, which a process does once for all its kernels.
READ_MODEL_SCRIPT = """
import sys, time
launched = time.perf_counter()
import entropy_core.io.models.text
from entropy_core import read_model
def read_megabytes(key):
    return next(int(line.split()[1]) / 1024 for line in open("/proc/self/status") if line.startswith(key))
start = time.perf_counter()
read_model(sys.argv[1])
first, before, start = time.perf_counter() - start, read_megabytes("VmRSS"), time.perf_counter()
array = read_model(sys.argv[1]).couplings.nbytes / 2**20
print(start - launched, first, time.perf_counter() - start, read_megabytes("VmHWM") - before, array)
"""
READ_ONCE_SCRIPT = """
import sys, time
from entropy_core import read_model
def read_megabytes(key):
    return next(int(line.split()[1]) / 1024 for line in open("/proc/self/status") if line.startswith(key))
read_model(sys.argv[2])
before, start = read_megabytes("VmRSS"), time.process_time()
array = read_model(sys.argv[1]).couplings.nbytes / 2**20
print(time.process_time() - start, read_megabytes("VmHWM") - before, array)
"""
PEER_SCRIPT = """
import sys, time
launched = time.perf_counter()
import torch
from adabmDCA.io import load_params
start = time.perf_counter()
load_params(sys.argv[1], sys.argv[2], torch.device("cpu"))
print(time.perf_counter() - launched, time.perf_counter() - start)
"""
READ_ALIGNMENT_SCRIPT = """
import sys, time, numpy
from entropy_core import PottsModel, read_alignment
start = time.perf_counter()
alignment = read_alignment(sys.argv[1], PottsModel.from_arrays(numpy.zeros((300, 21))))
print(time.perf_counter() - start)
"""


def run_script(python: object, code: str, *arguments: object) -> list[float]:
    measurement = measure_process([python, "-c", code, *arguments])
    if measurement.status:
        sys.exit(f"{python} failed on {arguments[0]}")
    return [float(token) for token in measurement.output.split()]


def measure_alignment_reading(path: Path) -> None:
    rows = np.random.default_rng(0).choice(np.frombuffer(ALPHABETS["protein"].encode(), np.uint8), (200_000, 300))
    path.write_bytes(b"".join(b">row %d\n%b\n" % (number, row.tobytes()) for number, row in enumerate(rows)))
    print(f"FASTA, 200,000 rows of 300 sites: {run_script(sys.executable, READ_ALIGNMENT_SCRIPT, path)[0]:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, help="a directory with models/NAME.params.dat.gz")
    parser.add_argument("--peer", help="a Python that has adabmDCA")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        write_random_protein(warm_up := Path(directory, "warm-up.dat"), 2, 1.0)
        run_script(sys.executable, READ_MODEL_SCRIPT, warm_up)
        for case in options.cases:
            if case == "alignment":
                measure_alignment_reading(Path(directory, "rows.fasta"))
                continue
            if case in WRITERS:
                WRITERS[case](path := Path(directory, "parameters_J.bin"))
                seconds, peak_megabytes, array_megabytes = run_script(sys.executable, READ_ONCE_SCRIPT, path, warm_up)
                print(
                    f"{case}: {path.stat().st_size / 2**20:.0f} MB file, {seconds:.2f} s of CPU time, "
                    f"peak +{peak_megabytes:.0f} MB (array {array_megabytes:.0f} MB)",
                    flush=True,
                )
                continue
            if case in GENERATED:
                length, density, suffix = GENERATED[case]
                write_random_protein(path := Path(directory, "model" + suffix), length, density)
            elif options.shared:
                path = get_family_files(options.shared, case).params
            else:
                continue
            total_seconds, first_seconds, warm_seconds, peak_megabytes, array_megabytes = run_script(
                sys.executable, READ_MODEL_SCRIPT, path
            )
            report = (
                f"{case}: read {warm_seconds:.3f} s, first read {first_seconds:.2f} s, "
                f"with imports {total_seconds:.2f} s, peak +{peak_megabytes:.0f} MB (array {array_megabytes:.0f} MB)"
            )
            if options.peer:
                peer_total_seconds, peer_seconds = run_script(
                    options.peer, PEER_SCRIPT, path, ALPHABETS[FAMILIES.get(case, "protein")]
                )
                report += (
                    f"\n  adabmDCA: read {peer_seconds:.2f} s, with imports {peer_total_seconds:.2f} s; "
                    f"ratios {peer_seconds / warm_seconds:.1f}, {peer_seconds / first_seconds:.1f} "
                    f"and {peer_total_seconds / total_seconds:.1f}"
                )
            print(report, flush=True)


if __name__ == "__main__":
    main()
