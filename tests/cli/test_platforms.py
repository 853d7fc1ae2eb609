"""Simulations of other machines: legacy output encodings, CPU quotas and shared temporary directories."""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from entropy_core import example, threads, write_model
from entropy_core.io import compilation_cache


@pytest.mark.parametrize(("encoding", "expected_sign"), [("cp1252", "±"), ("koi8-r", "+/-")])
def test_output_is_transliterated_for_legacy_encodings(tmp_path, encoding, expected_sign):
    write_model(example("small").model, tmp_path / "model.npz")
    help_text, report = (
        subprocess.check_output(
            [sys.executable, "-m", "entropy_core", "entropy", *arguments],
            cwd=tmp_path,
            env=os.environ | {"PYTHONIOENCODING": encoding},
        ).decode(encoding)
        for arguments in (["--help"], ["-p", "model.npz"])
    )
    assert "theta path" in " ".join(help_text.split())
    assert "<E>/T" in report and expected_sign in report and "\\u" not in report


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 1.5),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "400000 100000"}, 2),
        ("3:cpu,cpuacct:/docker/a1", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 0.5),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_thread_count_respects_the_cpu_quota(tmp_path, monkeypatch, membership, files, expected):
    for name, content in {"../../../proc/self/cgroup": membership, **files}.items():
        (path := (tmp_path / "sys/fs/cgroup" / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content + "\n")
    quota = threads.read_cpu_quota(tmp_path)
    assert quota == expected
    monkeypatch.setattr(threads, "read_cpu_quota", lambda: quota)
    monkeypatch.setattr(threads.numba.config, "NUMBA_NUM_THREADS", 64)
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    assert threads.get_thread_count() == math.ceil(min(expected, 64))
    monkeypatch.setenv("NUMBA_NUM_THREADS", "64")
    assert threads.get_thread_count() == 64


def test_cache_directory_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    first_directory = compilation_cache._create_private_directory()
    assert compilation_cache._create_private_directory() == first_directory
    Path(first_directory).chmod(0o777)
    assert compilation_cache._create_private_directory() != first_directory
