"""Both programs work outside the checkout, installed from a wheel into a read-only directory."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from dashboard.browser_driver import ROOT, Tab, expect, serve_app

import entropy_core as ec

# Root bypasses file permissions unless it drops CAP_DAC_OVERRIDE.
DROP_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def run_command(*arguments, **options):
    return subprocess.run([*map(str, arguments)], check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture(autouse=True)
def hide_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    """Install a wheel into a new virtual environment, which shares only the dependencies of the current one.

    In a git checkout the wheel is built from its URL, so that it has only committed files.
    """
    directory, pip = tmp_path_factory.mktemp("installed"), ["-m", "pip", "--disable-pip-version-check"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    project = f"git+{ROOT.as_uri()}" if (ROOT / ".git").exists() else ROOT
    run_command(sys.executable, *pip, "wheel", *offline, "-w", directory, project)
    (source,) = directory.glob("*.whl")
    run_command(sys.executable, "-m", "venv", "--without-pip", environment := directory / "environment")
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(Path(sys.prefix, "share"), environment / "share", ignore=shutil.ignore_patterns("entropy-lab"))
    run_command(environment / "bin/python", *pip, "install", *offline, "--ignore-installed", source)
    run_command("chmod", "-R", "a-w", packages)
    yield environment / "bin"
    run_command("chmod", "-R", "u+w", packages)


@pytest.fixture(scope="module")
def cache_directory(bin_directory):
    return bin_directory.parents[1] / "cache"


def test_the_command_line(bin_directory, cache_directory, tmp_path):
    process_options = {"cwd": tmp_path, "env": os.environ | {"XDG_CACHE_HOME": str(cache_directory)}}
    run_command(*DROP_PRIVILEGES, bin_directory / "entropy-lab", "example", "small", **process_options)
    run_command(
        *DROP_PRIVILEGES,
        bin_directory / "entropy-lab",
        "entropy",
        "-p",
        "small.params.dat",
        "-o",
        "out",
        **process_options,
    )
    result = ec.read_result(tmp_path / "out/entropy.json")
    assert abs(result.entropy - ec.example("small").entropy()) < 4 * result.entropy_error
    assert list(cache_directory.rglob("kernel.run_stages*")), "compiled code is kept in the user's cache"


def test_import_needs_no_writable_package_or_home(bin_directory, tmp_path):
    (home := tmp_path / "home").mkdir(mode=0o500)
    environment = {"HOME": str(home), "TMPDIR": str(tmp_path), "PATH": os.environ["PATH"]}
    code = "import numba, entropy_core as ec; print(ec.PottsModel.from_arrays([[0, 2]]).energies([1]))"
    assert run_command(*DROP_PRIVILEGES, bin_directory / "python", "-c", code, cwd=home, env=environment) == "[-2.]\n"
    (cache,) = tmp_path.glob("entropy-lab-numba-*")
    assert cache.stat().st_mode & 0o777 == 0o700
    assert list(cache.rglob("*.nbi"))


def test_the_dashboard(bin_directory, cache_directory, browser, tmp_path):
    with serve_app(
        [*DROP_PRIVILEGES, bin_directory / "entropy-dashboard"], tmp_path, XDG_CACHE_HOME=cache_directory
    ) as address:
        tab = Tab(browser, address)
        tab.set_fields(Tolerance=0.5)
        tab.run_to_completion()
        expect(tab.answer).to_contain_text("nats")
        assert not tab.errors
        tab.close_page()
