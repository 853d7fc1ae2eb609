import os

import pytest
from dashboard.browser_driver import find_chromium, launch_chromium


@pytest.fixture
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("There is no chromium on PATH.")
    with launch_chromium() as launched:
        yield launched
