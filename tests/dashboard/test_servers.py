"""The other entry points: `voila dashboard/app.ipynb` with an empty numba cache, and a panel in JupyterLab."""

import shutil
import sys
import tomllib
from http.client import HTTPConnection
from urllib.parse import urlsplit

import nbformat
import psutil
from dashboard.browser_driver import LAUNCHER_COMMAND, ROOT, VOILA_COMMAND, Tab, expect, serve_app, wait_until
from entropy_dashboard.tasks.snippets import format_command

import entropy_core as ec


def find_kernel_processes():
    children = (child for child in psutil.Process().children(recursive=True) if child.status() != psutil.STATUS_ZOMBIE)
    return {child for child in children if "ipykernel_launcher" in child.cmdline()}


def test_compilation_is_reported_and_closing_the_tab_cleans_up(browser, tmp_path_factory):
    temporary_directory, cache, existing_kernels = (
        tmp_path_factory.mktemp("tmp"),
        tmp_path_factory.mktemp("numba"),
        find_kernel_processes(),
    )
    with serve_app(
        [*VOILA_COMMAND, "dashboard/app.ipynb"], ROOT, TMPDIR=temporary_directory, NUMBA_CACHE_DIR=cache
    ) as address:
        tab = Tab(browser, address)
        tab.wait_for_trace("integrand", "exact")
        (kernel,) = find_kernel_processes() - existing_kernels
        tab.set_fields(Model="Your own files")
        expect(tab.get_field("Parameters").locator("option", has_text="pyproject.toml")).to_have_count(1)
        ec.write_model(ec.example("independent").model, model := cache / "model.npz")
        tab.upload_file("Parameters", model)
        expect(tab.panel.locator(".el-result")).to_contain_text("60 sites")
        assert list(temporary_directory.glob("entropy-upload-*/model.npz"))
        tab.set_fields(Tolerance=0.0001)
        tab.get_button("Run").click()
        expect(tab.status).to_contain_text("Compiling")
        assert not tab.errors
        assert not tab.external_requests

        tab.page.evaluate("() => { navigator.sendBeacon = () => true; }")  # a busy browser drops this request
        with tab.page.expect_event("close"):  # the tab answers the prompt only while Playwright waits
            tab.page.close(run_before_unload=True)
        wait_until(lambda: not kernel.is_running() or kernel.status() == psutil.STATUS_ZOMBIE)
        assert not list(temporary_directory.glob("entropy-upload-*"))
        tab.context.close()


def test_page_is_offline_under_a_jupyter_server_with_a_prefix(browser, tmp_path):
    wheel_settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    for source, destination in wheel_settings["shared-data"].items():
        (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, tmp_path / destination)
    shutil.copy(ROOT / "dashboard/app.ipynb", tmp_path)
    server = [sys.executable, "-m", "jupyter_server", "--allow-root", "--IdentityProvider.token=test"]
    directories = {f"JUPYTER_{kind}_DIR": tmp_path / f".{kind}" for kind in ("CONFIG", "RUNTIME")}
    directories["JUPYTER_DATA_DIR"] = tmp_path / "share/jupyter"
    with serve_app([*server, "--ServerApp.base_url=/user/a/"], tmp_path, **directories) as address:
        tab = Tab(browser, f"{address}/user/a/voila/render/app.ipynb?token=test")
        tab.wait_for_trace("integrand", "exact")
        assert not tab.external_requests
        tab.context.close()


def test_public_url_admits_one_host_name_and_requires_a_token(tmp_path):
    command = [*LAUNCHER_COMMAND, "--public-url", "https://lab.example.org/entropy"]
    with serve_app(command, tmp_path, JUPYTER_TOKEN="test") as address:

        def get_status(host, path):
            connection = HTTPConnection(urlsplit(address).netloc, timeout=30)
            connection.request("GET", f"/entropy/{path}", headers={"Host": host})
            status = connection.getresponse().status
            connection.close()
            return status

        assert get_status("lab.example.org", "?token=test") == 200
        assert get_status("other.example.org", "?token=test") == 403
        assert get_status("lab.example.org", "") == 302


def test_commands_are_quoted_for_the_shells_of_windows(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    command = format_command("entropy", options={"-p": r"C:\R&D\it's.dat", "-t": "-AC.GU", "-o": "my runs\\"})
    assert command == r'''entropy-lab entropy -p "C:\R&D\it's.dat" -t "-AC.GU" -o "my runs\\"'''


def test_a_panel_works_alone_in_jupyterlab(browser, tmp_path):
    cells = [
        "import entropy_core as ec\nfrom entropy_dashboard import IntegrationPanel\n"
        "solved = ec.example('chain')\npanel = IntegrationPanel(solved.model, solved.target, seed=3)\npanel",
        "print('returned entropy', repr(panel.result.entropy))",
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)], metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "panel.ipynb")
    lab = [sys.executable, "-m", "jupyterlab", "--allow-root", "--IdentityProvider.token=test"]
    lab += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    lab += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    jupyter_directories = {f"JUPYTER_{kind}_DIR": tmp_path / f".{kind}" for kind in ("CONFIG", "DATA", "RUNTIME")}
    with serve_app(lab, tmp_path, **jupyter_directories) as address:
        tab = Tab(browser, f"{address}/lab/tree/panel.ipynb?token=test", 1600, 1200)
        status = "globalThis.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus"
        tab.page.wait_for_function(f"() => {status} === 'idle'")

        def run_cell():
            tab.page.evaluate("jupyterapp.commands.execute('notebook:run-cell-and-select-next')")

        run_cell()
        expect(tab.panel.locator(".el-result")).to_contain_text("120 sites")
        tab.run_to_completion()
        tab.wait_for_trace("integrand", "reverse")
        tab.wait_for_trace("convergence", "partial sums")
        tab.wait_for_trace("search", "candidates")
        tab.page.evaluate("jupyterapp.shell.currentWidget.content.activeCellIndex = 1")
        run_cell()
        solved = ec.example("chain")
        expected = ec.entropy(solved.model, solved.target, seed=3).entropy
        expect(tab.page.locator(".jp-OutputArea-output", has_text="returned entropy")).to_contain_text(repr(expected))
        assert not tab.errors
        tab.context.close()
