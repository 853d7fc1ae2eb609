"""Every panel in Chromium, in one tab of one server started by `entropy-dashboard`."""

import csv
import http.client
import json
import re
from pathlib import Path

import numpy as np
import psutil
import pytest
from dashboard.browser_driver import LAUNCHER_COMMAND, Tab, expect, serve_app, wait_until
from entropy_dashboard.glossary import CONTROLS, TERMS

import entropy_core as ec
from entropy_core.io.json_values import to_json_value
from entropy_core.io.results.entropy_layout import format_result_files
from entropy_core.potts.examples import chain, small
from entropy_core.units import format_estimate

MARKUP = "<img src=x onerror=alert(1)>$a$"
SMALL_MODEL = "Small enough to enumerate (8 sites, 4 letters)"
FIND_LOW_CONTRAST_TEXT = """root => {
  const parseColor = (color) => color.match(/[\\d.]+/g).map(Number);
  const getLuminance = (color) => parseColor(color).slice(0, 3).map((value) => value / 255)
    .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
    .reduce((sum, value, index) => sum + value * [0.2126, 0.7152, 0.0722][index], 0);
  const getBackground = (element) => {
    const color = element ? getComputedStyle(element).backgroundColor : "rgb(255, 255, 255)";
    return parseColor(color)[3] === 0 ? getBackground(element.parentElement) : color;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.nodeType === 3 && node.data.trim());
  return [...root.querySelectorAll(":not(svg *, option, :disabled)")]
    .filter((element) => element.checkVisibility() && hasText(element))
    .filter((element) => {
      const pair = [getComputedStyle(element).color, getBackground(element)].map((color) => getLuminance(color) + 0.05);
      return Math.max(...pair) / Math.min(...pair) < 4.5;
    })
    .map((element) => element.textContent);
}"""
"""The threshold is that of WCAG 2, level AA."""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("launch $HOME")


@pytest.fixture(scope="module")
def address(directory, tmp_path_factory):
    """Start the server with a user `python3` kernel spec that cannot run the app."""
    jupyter = tmp_path_factory.mktemp("jupyter")
    (spec := jupyter / "kernels" / "python3").mkdir(parents=True)
    (spec / "kernel.json").write_text(json.dumps({"argv": ["false"], "display_name": "Other", "language": "python"}))
    (directory / "fits").mkdir()
    ec.write_model(ec.example("small").model, directory / "fits" / "small.npz")
    with serve_app(LAUNCHER_COMMAND, directory, JUPYTER_PATH=jupyter) as url:
        yield url


@pytest.fixture(scope="module")
def shared_tab(browser, address):
    tab = Tab(browser, address)
    tab.wait_for_trace("integrand", "exact")
    yield tab
    tab.close_page()


@pytest.fixture
def tab(shared_tab):
    shared_tab.select_view("Integration")
    shared_tab.set_fields(Preset="Too few steps")
    expect(shared_tab.get_field("nsteps")).to_have_value("4")
    shared_tab.set_fields(Preset="Start here")
    expect(shared_tab.get_field("nsteps")).to_have_value("50")
    expect(shared_tab.status).to_have_text("Ready")
    yield shared_tab
    assert not shared_tab.errors
    assert not shared_tab.external_requests


def format_answer(result, unit="nats"):
    return f"S = {format_estimate(result.entropy, result.entropy_error, unit)}"


def record_frames(tab):
    """Record the distinct rendered frames of each plot. Return a function from a plot's name to their count."""
    tab.panel.evaluate("""panel => panel.querySelectorAll('.el-plot').forEach((plot) => {
        plot.renderedFrames = new Set();
        const getOutlines = () => [...plot.querySelectorAll('.cartesianlayer .trace path')]
            .map((path) => path.getAttribute('d') + path.getAttribute('transform')).join();
        new MutationObserver(() => plot.renderedFrames.add(getOutlines()))
            .observe(plot, {attributeFilter: ['data-frames']});
    })""")
    return lambda name: tab.get_plot(name).evaluate("plot => plot.renderedFrames.size")


def assert_fits_screen(tab):
    tab.panel.evaluate("panel => panel.closest('.el-app').scrollIntoView()")
    parts = tab.panel.locator(".el-screen :is(.el-plot-box, .el-card, .el-run), .el-form")
    bounds = "parts => parts.map((part) => part.getBoundingClientRect().toJSON())"
    wait_until(
        lambda: all(b["top"] >= 0 and b["bottom"] <= 768 and b["right"] <= 1366 for b in parts.evaluate_all(bounds))
    )
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= 1366
    wait_until(lambda: not tab.list_clipped_text())


def test_the_default_run_converges_and_updates_every_figure(tab):
    count_frames = record_frames(tab)
    tab.panel.locator(".el-chains").evaluate("""card => {
        globalThis.rasters = new Set();
        new MutationObserver(() => rasters.add(card.querySelector('path')?.getAttribute('d')))
            .observe(card, {childList: true, subtree: true});
    }""")
    tab.run_to_completion()
    assert min(count_frames("integrand"), count_frames("convergence")) >= 3
    tab.wait_for_trace("residual", "reverse")
    tab.wait_for_trace("free-energy", "F(θ)")
    tab.wait_for_trace("work", "overlap")
    assert tab.page.evaluate("rasters.size") >= 3
    expect(tab.panel.locator(".el-raster")).to_have_count(2)
    expect(tab.panel.locator(".el-subtitle").first).to_contain_text("The shaded area")
    expect(tab.panel).not_to_contain_text("Press Run")
    tab.wait_for_trace("search", "candidates")
    expect(tab.panel.locator(".el-result")).to_contain_text("passed all")
    expect(tab.get_plot("convergence")).to_contain_text("F(0)")
    expect(tab.panel.locator(".el-legend").nth(1)).to_contain_text("partial sums")
    expect(tab.panel.locator(".el-plot .legend")).to_have_count(0)
    for part, plot_name in (("area", "integrand"), ("start", "convergence"), ("energy", "convergence")):
        tab.panel.locator(f".el-part-{part}").hover()
        highlighted = tab.get_plot(plot_name).locator(".el-highlighted")
        assert set(highlighted.evaluate_all("all => all.map((group) => group.__data__[0].trace.meta)")) == {part}
        expect(tab.page.get_by_role("tooltip")).to_contain_text("This run gives")


def test_the_page_matches_the_library_result_and_files(tab, tmp_path):
    solved = ec.example("independent")
    expected = ec.entropy(solved.model, solved.target, nchains=128, nsteps=30, seed=7)
    tab.set_fields(Model="Independent sites (60 sites, 21 letters)")
    expect(tab.get_field("Tolerance")).to_have_value("0.1")
    tab.set_fields(nchains=128, nsteps=30, Seed=7)
    tab.run_to_completion()
    expect(tab.answer).to_have_text(format_answer(expected))
    wait_until(lambda: tab.get_traces("integrand")["both"]["y"] == expected.path.mean_identity.tolist())
    tab.get_button("bits").click()
    expect(tab.answer).to_have_text(format_answer(expected, "bits"))
    expect(tab.panel.locator(".el-checks")).to_contain_text("bits apart")
    expect(tab.panel.locator(".el-history")).to_contain_text("0.144")
    tab.get_button("nats").click()

    (saved := tmp_path / "saved.json").write_text(tab.download_file("entropy.json"))
    files = format_result_files(ec.read_result(saved))
    assert ec.read_result(saved).entropy == expected.entropy
    assert [tab.download_file(name) for name in files] == list(files.values())
    with tab.page.expect_download() as download_info:
        tab.get_button("SVG").first.click()
    image = Path(download_info.value.path()).read_text()
    assert "Identity with the target" in image
    assert "Independent sites · T = 1" in image

    tab.run_to_completion("Cross-check by annealing")
    expect(tab.panel.locator(".el-result")).to_contain_text("they agree")
    tab.wait_for_trace("annealing", "annealing")
    tab.set_fields(Seed=8)
    tab.run_to_completion()
    tab.wait_for_trace("integrand", "previous runs")
    expect(tab.answer).not_to_have_text(format_answer(expected))
    tab.upload_file("Saved result", saved)
    expect(tab.panel.locator(".el-caption")).to_contain_text("from saved.json")
    expect(tab.answer).to_have_text(format_answer(expected))


def test_pause_stop_and_a_second_run(tab):
    tab.set_fields(Tolerance=0.001)
    tab.get_button("Run").click()
    expect(tab.panel.locator(".el-remaining")).to_contain_text("elapsed")
    expect(tab.get_button("Run")).to_be_disabled()
    tab.get_button("Pause").click()
    expect(tab.status).to_contain_text("Paused")
    tab.get_button("Resume").click()
    expect(tab.status).to_contain_text("Measuring")
    tab.get_button("Stop").click()
    expect(tab.answer).to_have_text("Stopped: no answer")
    expect(tab.get_button("↓ entropy.json")).to_be_disabled()

    solved = ec.example("small")
    tab.set_fields(Model=SMALL_MODEL, Tolerance=0.1)
    tab.run_to_completion()
    expect(tab.answer).to_have_text(format_answer(ec.entropy(solved.model, solved.target)))


def test_annealing_updates_its_figures(tab):
    tab.set_fields(Preset="Annealing to a tolerance")
    expect(tab.get_field("nsteps")).to_be_disabled()
    count_frames = record_frames(tab)
    tab.run_to_completion()
    assert min(count_frames("integrand"), count_frames("convergence")) >= 3
    assert tab.get_traces("integrand")["± 2 standard errors"]["y"]
    expect(tab.get_plot("annealing").locator(".bars .point")).to_have_count(2)


def test_a_failed_run_names_the_setting_to_raise(tab):
    tab.set_fields(Preset="Too few steps")
    tab.run_to_completion()
    expect(tab.answer).to_contain_text("Not converged")
    expect(tab.panel.locator(".el-findings")).to_contain_text("Overlap")
    expect(tab.panel.locator(".el-remedy")).to_contain_text("raise “Grid points”")
    expect(tab.get_plot("convergence")).not_to_contain_text("F(0)")

    tab.run_to_completion("Cross-check by annealing")
    entropy = json.loads(tab.download_file("entropy.json"))["data"]["entropy"]
    assert float(tab.answer.inner_text().split()[2]) == pytest.approx(entropy, abs=0.01)
    expect(tab.panel.locator(".el-shell")).to_contain_text("--method anneal")


def test_the_page_reports_why_annealing_takes_over(tab):
    tab.set_fields(Model=SMALL_MODEL, nchains=8, nsweeps=2)
    tab.run_to_completion()
    expect(tab.panel.locator(".el-decision")).to_contain_text(re.compile(r"took over after \d.*failed a check"))
    expect(tab.panel.locator(".el-history .el-attempt").first).to_contain_text("θ path (replaced)")


def test_a_run_is_named_outdated_restored_and_cleared(tab):
    tab.set_fields(Preset="Too few sweeps")
    expect(tab.get_field("Temperature")).to_have_value("0.85")
    expect(tab.get_field("Temperature")).to_be_in_viewport()
    tab.set_fields(Preset="None")
    expect(tab.get_field("Temperature")).to_have_value("1")
    tab.set_fields(Model=SMALL_MODEL, Mode="Fixed effort", theta_max=20)
    expect(tab.get_field("Tolerance")).to_be_disabled()
    tab.run_to_completion()
    caption, first_answer = tab.panel.locator(".el-caption"), tab.answer.inner_text()
    first_run = caption.inner_text().split(" · ")[0]
    expect(caption).to_have_text(re.compile(f"{first_run} · Small .* T = 1 .* Largest bias: 20 "))
    expect(tab.panel.locator(".el-explanation")).to_be_hidden()

    tab.set_fields(theta_max=4)
    expect(tab.panel.locator(".el-stale-notice")).to_contain_text("Largest bias 20 → 4")
    tab.run_to_completion()
    expect(tab.panel.locator(".el-stale-notice")).to_be_hidden()
    wait_until(lambda: tab.get_plot("integrand").evaluate("plot => plot.layout.xaxis.range[1]") < 5)

    expect(tab.panel.locator(".el-run-item:has(.el-best)")).to_be_in_viewport()
    tab.panel.locator(f".el-run-item:has(b:text-is('{first_run}'))").press("Enter")
    expect(tab.get_field("theta_max")).to_have_value("20")
    expect(tab.answer).to_have_text(first_answer)
    expect(tab.panel.locator(".el-selected td").first).to_have_text(first_run.split()[1])
    expect(tab.panel.locator(".el-run-item.el-selected")).to_be_focused()
    tab.get_button("Clear runs").click()
    expect(tab.panel.locator(".el-history tbody tr")).to_have_count(0)


def test_uploads_with_one_name_have_separate_curves(tab, tmp_path):
    tab.set_fields(Model="Your own files", Method="θ path", **{"Or paste the target": "ACGUACGU"})
    for seed in (1, 2):
        ec.write_model(small(seed=seed).model, path := tmp_path / "params.dat.gz")
        tab.upload_file("Parameters", path)
        expect(tab.answer).to_have_text("Press Run")
        expect(tab.panel.locator(".el-result")).to_contain_text("8 sites")
        expect(tab.status).to_have_text("Ready")
        tab.run_to_completion()
    tab.wait_for_trace("integrand", "reverse")
    assert "previous runs" not in tab.get_traces("integrand")
    assert_fits_screen(tab)
    tab.set_fields(Parameters="None", **{"Or paste the target": ""})


def test_a_tuning_sweep_marks_and_applies_the_best_value(tab):
    tab.set_fields(Model=SMALL_MODEL)
    tab.select_view("Tuning")
    tab.set_fields(Mode="Fixed effort", Values="4, 64, 128", Repeats=2)
    tab.get_button("Run").click()
    settings = ec.Settings(nsweeps=16, nsweeps_zero=400, nsweeps_theta=100)
    expected = ec.tune(ec.example("small"), setting="nchains", values=[4, 64, 128], repeats=2, settings=settings)
    expect(tab.panel.locator(".el-result")).to_contain_text(expected.reason.removeprefix("nchains"))
    for name, value in (
        ("error", expected.best.error),
        ("bias", expected.best.bias),
        ("cost", expected.best.site_updates),
    ):
        tab.wait_for_trace(name, "best")
        traces = tab.get_traces(name)
        assert (traces["best"]["x"], traces["best"]["y"], traces["excluded"]["x"]) == (
            [expected.best.value],
            [value],
            [4],
        )
    tab.get_button("Use this value").click()
    expect(tab.panel).to_have_class([re.compile("el-view-Integration")])
    expect(tab.get_field("nchains")).to_have_value(str(expected.best.value))


def test_an_error_is_on_screen_at_its_cause(tab, tmp_path):
    (invalid_file := tmp_path / "notes.json").write_text("{}")
    tab.upload_file("Saved result", invalid_file)
    expect(tab.panel.locator(".el-file .el-invalid em")).to_contain_text("notes.json")
    expect(tab.panel.locator(".el-file .el-invalid em")).to_be_in_viewport()
    tab.set_fields(nchains=1)
    tab.get_button("Run").click()
    expect(tab.panel.locator(".el-form .el-invalid")).to_contain_text("“Chains” must be")
    expect(tab.panel.locator(".el-form .el-invalid em")).to_be_in_viewport()


def test_controls_work_by_keyboard_and_text_has_contrast(tab):
    was_open = tab.get_field("Seed").is_visible()
    expect(tab.panel.locator(".jupyter-widget-Collapse-header")).to_have_attribute("tabindex", "0")
    tab.get_field("nsweeps_zero").focus()
    tab.page.keyboard.press("Tab")
    expect(tab.page.get_by_role("tooltip")).to_have_text(CONTROLS["nsweeps_theta"].text)
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.press("Enter")
    expect(tab.get_field("Seed")).to_be_visible(visible=not was_open)
    assert tab.page.evaluate("getComputedStyle(document.activeElement).outlineWidth") == "2px"
    assert tab.page.locator(".el-app").evaluate(FIND_LOW_CONTRAST_TEXT) == []
    tab.get_button("Run").focus()
    tab.page.keyboard.press("Tab")
    expect(tab.page.get_by_role("tooltip")).to_have_text(TERMS["theta"].text)
    tab.page.get_by_role("button", name="Glossary").press("Enter")
    expect(tab.page.locator("#el-glossary")).to_contain_text(TERMS["nsb"].text, use_inner_text=True)
    tab.page.keyboard.press("Escape")
    tab.panel.locator(".el-more button").press("Enter")
    expect(tab.panel.locator(".el-history")).to_be_in_viewport()


def test_invalid_large_and_server_side_files(tab, tmp_path):
    tab.set_fields(Model="Your own files")
    (invalid_file := tmp_path / f"{MARKUP}.dat").write_text("h 0 A 1\nh 0 C oops\n")
    tab.upload_file("Parameters", invalid_file)
    expect(tab.banner).to_contain_text(f"{MARKUP}.dat")
    expect(tab.banner).to_contain_text("ine 2")
    assert tab.banner.inner_text().startswith(MARKUP)

    rng = np.random.default_rng(0)
    couplings = rng.normal(0, 0.05, (48, 21, 48, 21)) * np.triu(np.ones((48, 48)), 1)[:, None, :, None]
    ec.write_model(ec.PottsModel.from_arrays(chain(48).model.fields, couplings), large_file := tmp_path / "large.dat")
    assert large_file.stat().st_size > 11e6
    model = ec.read_model(large_file)
    (target := tmp_path / "target.fasta").write_text(f">{MARKUP}\n{model.decode(model.fields.argmax(axis=1))}\n")
    tab.upload_file("Parameters", large_file)
    expect(tab.panel.locator(".el-result")).to_contain_text("48 sites")
    tab.upload_file("Target", target)
    expect(tab.panel.locator(".el-result")).to_contain_text(MARKUP)
    tab.set_fields(Tolerance=0.3)
    tab.run_to_completion()
    expect(tab.answer).to_have_text(format_answer(ec.entropy(large_file, target, tolerance=0.3)))
    assert json.loads(tab.download_file("entropy.json"))["data"]["inputs"]["fingerprint"] == model.fingerprint
    assert not tab.panel.locator("img").count()

    tab.set_fields(Target="None", Parameters="fits/")
    tab.set_fields(**{"Parameters": "small.npz", "Or paste the target": "acguacgu"})
    tab.run_to_completion()
    expect(tab.answer).to_have_text(format_answer(ec.entropy(ec.example("small").model, "ACGUACGU", tolerance=0.3)))


def test_polymers(tab):
    tab.select_view("Polymers")
    expect(tab.panel.locator(".el-result")).to_contain_text("34,216,104")
    expect(tab.get_plot("folds").locator(".gl-container canvas")).to_have_count(4)
    count_frames = record_frames(tab)
    tab.set_fields(Length=16, Temperature=3)
    ensemble = ec.enumerate_polymer(ec.Polymer(16))
    expect(tab.answer).to_have_text(f"S = {ensemble.thermodynamics('structure', 3).entropy:.3f} nats")
    wait_until(lambda: count_frames("density") and count_frames("entropy"))
    wait_until(lambda: len(tab.get_traces("folds").get("", {}).get("x", ())) == 16)
    assert json.loads(tab.download_file("lattice.json"))["count"] == 55_756
    assert len(tab.download_file("samples.csv").splitlines()) == 1001
    expect(tab.get_field("Temperature")).to_have_value("3")
    tab.set_fields(Temperature=0.9)
    expect(tab.answer).to_have_text(f"S = {ensemble.thermodynamics('structure', 0.9).entropy:.3f} nats")
    expect(tab.get_field("Temperature")).to_have_value("0.9")
    tab.panel.get_by_role("slider").press("ArrowRight")
    wait_until(lambda: 0.9 < float(tab.get_field("Temperature").input_value()) < 1.1)
    tab.set_fields(Length=64)
    expect(tab.banner).to_contain_text("62")
    expect(tab.answer).to_have_text("No answer")
    tab.set_fields(Length=16)


def test_comparison(tab):
    tab.select_view("Comparison")
    count_frames = record_frames(tab)
    tab.set_fields(Length=16, Temperature=1, Repeats=4, **{"Sample size N": 200})
    tab.get_button("Run").click()
    expect(tab.panel.locator(".el-tables")).to_contain_text("N = 200")
    wait_until(lambda: all(count_frames(name) for name in ("side-by-side", "against-size", "bias", "choice")))
    expected = ec.compare_estimators(ec.Polymer(16), 200, repeats=4).query("method == 'nsb'").iloc[0]
    expect(tab.get_plot("side-by-side")).to_contain_text(format_estimate(expected.entropy, expected.error)[:-5])
    expect(tab.get_plot("against-size")).to_contain_text("birthday threshold")
    rows = csv.DictReader(tab.download_file("comparison.csv").splitlines())
    assert [float(r["entropy"]) for r in rows if (r["method"], r["samples"]) == ("nsb", "200")] == [expected.entropy]
    tab.set_fields(Temperature=3)
    expect(tab.panel.locator(".el-stale-notice")).to_contain_text("Temperature 1 → 3")
    expect(tab.panel.locator(".el-caption:visible").first).to_contain_text("T = 1 ·")


def test_your_samples(tab, tmp_path):
    tab.select_view("Your samples")
    expect(tab.answer).to_contain_text("S = ")
    count_frames = record_frames(tab)
    (table := tmp_path / "table.csv").write_text("state;energy\na;1\nb;1\na;2\n")
    tab.upload_file("Samples", table)
    expect(tab.banner).to_contain_text("two energies")
    labels = np.random.default_rng(0).integers(500, size=900)
    table.write_text("State;Energy\n" + "".join(f"s{label};{label % 3},5\n" for label in labels))
    tab.upload_file("Samples", table)
    expected = ec.estimate_all(ec.read_samples(table), k=500)
    tab.set_fields(**{"Possible states K": 500})
    expect(tab.answer).to_have_text(f"S = {expected.best.format_value()}")
    expect(tab.banner).to_have_count(0)
    wait_until(lambda: all(count_frames(name) for name in ("estimates", "drift", "groups")))
    tab.wait_for_trace("drift", "NSB")
    assert json.loads(tab.download_file("estimates.json")).items() >= to_json_value(expected.to_dict()).items()


@pytest.mark.parametrize("view", ["Integration", "Tuning", "Analysis", "Polymers", "Comparison", "Your samples"])
def test_a_view_fits_a_small_screen(shared_tab, view):
    shared_tab.select_view(view)
    assert_fits_screen(shared_tab)


def test_typed_numbers_reach_the_kernel_as_typed(tab):
    for name, text in (("Temperature", "0,5"), ("nsteps", "2.7")):
        tab.get_field(name).fill("")
        tab.get_field(name).press_sequentially(text)
    expect(tab.get_field("Temperature")).to_have_value("0.5")
    tab.get_button("Run").click()
    expect(tab.banner).to_contain_text("“Grid points” must be a whole number, such as 1000, not '2.7'")


def test_a_cancelled_reload_keeps_the_runs_and_the_kernel(tab):
    tab.set_fields(Model=SMALL_MODEL)
    tab.run_to_completion()
    tab.accepts_dialogs = False
    with tab.page.expect_event("dialog") as event:
        tab.page.evaluate("setTimeout(() => location.reload())")
    assert event.value.type == "beforeunload"
    tab.accepts_dialogs = True
    tab.run_to_completion()


def test_the_server_accepts_only_local_hosts_and_serves_no_files(address):
    def get_status(path, **headers):
        connection = http.client.HTTPConnection(address.removeprefix("http://"))
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status

    assert get_status("/voila/static/plotly.min.js") == 200
    assert get_status("/?token=test", Host="elsewhere.invalid") == 403
    assert get_status("/voila/files/app.ipynb") == 403


def test_a_lost_server_is_reported(shared_tab, address):
    """This terminates the module's server, so it must be the last test."""
    shared_tab.select_view("Integration")
    shared_tab.set_fields(Model=SMALL_MODEL, Mode="Reach a tolerance", Tolerance=1e-6)
    shared_tab.get_button("Run").click()
    expect(shared_tab.answer).to_have_text("Running…")
    port_option = f"--port={address.rpartition(':')[2]}"
    (server,) = (
        child
        for child in psutil.Process().children()
        if child.status() != psutil.STATUS_ZOMBIE and port_option in child.cmdline()
    )
    for process in (server, *server.children(recursive=True)):
        process.kill()
    expect(shared_tab.banner).to_contain_text("connection to the server is lost")
    expect(shared_tab.answer).to_be_hidden()
    expect(shared_tab.status).to_be_hidden()
