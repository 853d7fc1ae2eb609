"""Benchmarks of the dashboard in Chromium: page load, display overhead, Tuning, Stop latency, and upload.

python benchmarks/dashboard.py [load] [watch] [protein] [tuning] [stop] [upload]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
import numpy as np
import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests" / "dashboard"))

from browser_driver import LAUNCHER_COMMAND, ROOT, VOILA_COMMAND, Tab, expect, launch_chromium, serve_app
from entropy_dashboard.presets import INTEGRATION_PRESETS

import entropy_core as ec

REPEATS = 3
VISIBLE_PANEL = "document.querySelector('.el-panel:not(.el-hidden)')"
# Timed inside the page, since polling from outside would compete for the cores.
CLICK_AND_WAIT_FOR_PHASE = f"""([label, phase]) => new Promise((resolve) => {{
  const panel = {VISIBLE_PANEL}, log = [], startTime = performance.now();
  const getPhase = () => panel.querySelector('.el-phase').textContent;
  const plot = panel.querySelector('.el-plot');
  new MutationObserver(() => log.push([performance.now(), getPhase()]))
    .observe(plot, {{attributeFilter: ['data-frames']}});
  new MutationObserver(() => getPhase() === phase && resolve([(performance.now() - startTime) / 1000, log]))
    .observe(panel.querySelector('.el-status'), {{childList: true, subtree: true}});
  [...panel.querySelectorAll('button')].find((button) => button.textContent === label).click();
}})"""
FIRST_PLOT = "() => document.querySelector('.el-plot .scatterlayer path') && performance.now() / 1000"
FIRST_TEXT = "() => document.body.innerText.includes('nothing here') && performance.now() / 1000"


def report_median(name: str, values: list[float], unit: str = "s") -> float:
    median = statistics.median(values)
    print(f"{name:<44}{median:7.2f} {unit:<3} ({min(values):.2f} to {max(values):.2f})", flush=True)
    return median


def open_tab(browser, address: str) -> Tab:
    tab = Tab(browser, address)
    tab.wait_for_trace("integrand", "exact")
    return tab


def measure_page_load(browser, directory: Path) -> None:
    def measure_notebook(notebook: Path, ready_expression: str) -> list[float]:
        values = []
        with serve_app([*VOILA_COMMAND, notebook], ROOT) as address:
            for _ in range(REPEATS):
                tab = Tab(browser, address)
                values.append(tab.page.wait_for_function(ready_expression, polling=50).json_value())
                tab.close_page()
                time.sleep(0.7)  # wait for its kernel to exit
        return values

    def measure_cell(code: str) -> list[float]:
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), directory / "bare.ipynb")
        return measure_notebook(directory / "bare.ipynb", FIRST_TEXT)

    empty = report_median("Empty Voilà page, with no widget", measure_cell("'nothing here'"))
    label = report_median(
        "Voilà page with one label", measure_cell("import ipywidgets; ipywidgets.Label('nothing here')")
    )
    first = report_median(
        "First plot, with its exact curve", measure_notebook(ROOT / "dashboard" / "app.ipynb", FIRST_PLOT)
    )
    print(f"  ratios {first / empty:.2f} and {first / label:.2f}")


def measure_display_overhead(browser, directory: Path) -> None:
    options = dict(INTEGRATION_PRESETS["start"].values)
    solved = ec.example(options.pop("model"))
    ec.entropy(solved.model, solved.target, tolerance=1)
    library_seconds, page_seconds, rates = [], [], []
    with serve_app(LAUNCHER_COMMAND, directory) as address:
        tab = open_tab(browser, address)
        for _ in range(REPEATS):
            start_time = time.perf_counter()
            ec.entropy(solved.model, solved.target, **options)
            library_seconds.append(time.perf_counter() - start_time)
            seconds, frames = tab.page.evaluate(CLICK_AND_WAIT_FOR_PHASE, ["Run", "Done"])
            frame_times = [timestamp / 1000 for timestamp, phase in frames if " pass" in phase]
            page_seconds.append(seconds)
            rates.append((len(frame_times) - 1) / (frame_times[-1] - frame_times[0]) if frame_times[1:] else 0)
            time.sleep(0.5)
        tab.close_page()
    page_median = report_median("Default demo, from Run to Done", page_seconds)
    library_median = report_median("The same call, with no page", library_seconds)
    print(f"  ratio {page_median / library_median:.2f}")
    report_median("Redraws while the curves move", rates, "/s")


def write_dense_model(length: int, path: Path) -> None:
    rng = np.random.default_rng(0)
    couplings = rng.standard_normal((length, 21, length, 21), np.float32) * 0.03
    couplings *= np.triu(np.ones((length, length), np.float32), 1)[:, None, :, None]
    ec.write_model(ec.PottsModel.from_arrays(rng.normal(size=(length, 21)), couplings), path)


def get_cpu_seconds() -> np.ndarray:
    """Return the CPU seconds of the kernels, and of all else: the browser and the server."""
    seconds = np.zeros(2)
    for process in psutil.Process().children(recursive=True):
        seconds[int("ipykernel_launcher" not in process.cmdline())] += sum(process.cpu_times()[:2])
    return seconds


def measure_protein_overhead(browser, directory: Path) -> None:
    write_dense_model(158, directory / "protein.npz")
    command = [sys.executable, "-m", "entropy_core", "entropy", "-p", "protein.npz"]
    command_seconds, page_seconds, cpu_seconds = [], [], []
    with serve_app(LAUNCHER_COMMAND, directory) as address:
        tab = open_tab(browser, address)
        tab.set_fields(Model="Your own files", Parameters="protein.npz")
        expect(tab.panel.locator(".el-result")).to_contain_text("158 sites")
        for index in range(REPEATS):
            start_time = time.perf_counter()
            subprocess.run([*command, "-o", f"results{index}"], cwd=directory, check=True, capture_output=True)
            command_seconds.append(time.perf_counter() - start_time)
            start_cpu_seconds = get_cpu_seconds()
            page_seconds.append(tab.page.evaluate(CLICK_AND_WAIT_FOR_PHASE, ["Run", "Done"])[0])
            cpu_seconds.append(get_cpu_seconds() - start_cpu_seconds)
            time.sleep(1)
        tab.close_page()
    page_median = report_median("Dense protein of L = 158, on the page", page_seconds)
    print(f"  ratio {page_median / report_median('The same run by the command', command_seconds):.2f}")
    for name, values in zip(("kernel", "browser and server"), np.transpose(cpu_seconds), strict=True):
        report_median(f"CPU time of the {name}", list(values))


def measure_default_tuning(browser, directory: Path) -> None:
    with serve_app(LAUNCHER_COMMAND, directory) as address:
        tab = open_tab(browser, address)
        tab.select_view("Tuning")
        values = [tab.page.evaluate(CLICK_AND_WAIT_FOR_PHASE, ["Run", "Done"])[0] for _ in range(REPEATS)]
        tab.close_page()
    report_median("Tuning's default, from Run to Done", values)


def measure_stop_latency(browser, directory: Path) -> None:
    write_dense_model(300, directory / "protein.npz")

    def measure_stops(name: str) -> None:
        values = []
        for _ in range(REPEATS):
            tab.get_button("Run").click()
            expect(tab.panel.locator(".el-remaining")).to_contain_text("elapsed")
            time.sleep(0.5)
            values.append(tab.page.evaluate(CLICK_AND_WAIT_FOR_PHASE, ["Stop", "Stopped"])[0])
        report_median(f"Stop, {name}", values)

    with serve_app(LAUNCHER_COMMAND, directory) as address:
        tab = open_tab(browser, address)
        tab.set_fields(Tolerance=0.01)
        measure_stops("default model")
        tab.set_fields(Model="Your own files", Parameters="protein.npz")
        measure_stops("dense protein model, L = 300")
        tab.set_fields(Model="A lattice polymer", Length=40)
        measure_stops("enumerating 40 monomers")
        tab.close_page()


def measure_upload(browser, directory: Path) -> None:
    with (path := directory / "large.dat").open("wb") as file:
        file.truncate(10**9)
    with serve_app(LAUNCHER_COMMAND, directory) as address:
        tab = open_tab(browser, address)
        tab.set_fields(Model="Your own files")
        start_time = time.perf_counter()
        tab.upload_file("Parameters", path)
        expect(tab.banner).to_contain_text("large.dat")  # its contents are refused
        report_median("Upload of 1 GB", [time.perf_counter() - start_time])
        tab.close_page()


if __name__ == "__main__":
    benchmarks = {
        "load": measure_page_load,
        "watch": measure_display_overhead,
        "protein": measure_protein_overhead,
        "tuning": measure_default_tuning,
        "stop": measure_stop_latency,
        "upload": measure_upload,
    }
    with launch_chromium() as browser, tempfile.TemporaryDirectory() as directory:
        for name in sys.argv[1:] or benchmarks:
            benchmarks[name](browser, Path(directory))
