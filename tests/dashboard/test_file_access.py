"""Access control for files, and chunked uploads."""

import os

import pytest
from entropy_dashboard.file_access import MAX_UPLOAD_BYTES, UploadedFile, list_directory, remove_upload_directories
from entropy_dashboard.widgets.file_picker import FilePicker
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError


@pytest.fixture
def root(tmp_path, monkeypatch):
    (root := tmp_path.resolve() / "launch").mkdir()
    for path in (tmp_path / "outside.dat", root / "model.dat", root / ".hidden"):
        path.touch()
    monkeypatch.chdir(root)
    return root


def test_links_that_leave_the_launch_directory_are_not_listed(root):
    links = {"in": "model.dat", "out": "../outside.dat", "up": "..", "loop": "loop", "broken": "nowhere"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    assert [path.name for path in list_directory(root, root)] == ["in", "model.dat"]
    with pytest.raises(InputError, match="not under"):
        list_directory(root / "up", root)


def test_a_file_is_checked_again_before_it_is_read(root):
    picker = FilePicker("model_file", pytest.fail)
    assert "../" not in dict(picker.menu.options)
    picker.menu.label = "model.dat"
    assert picker.get_validated_path() == root / "model.dat"
    (root / "model.dat").unlink()
    (root / "model.dat").symlink_to("../outside.dat")
    with pytest.raises(InputError, match="no longer"):
        picker.get_validated_path()


@given(st.text() | st.sampled_from(["..", "../up", "/etc/name", "C:\\name", "é" * 300]), st.lists(st.binary()))
def test_an_upload_is_stored_completely_in_its_own_directory(name, chunks):
    file = UploadedFile(name, sum(map(len, chunks)))
    for chunk in [*chunks, b""]:
        file.append_chunk(file.received_bytes, chunk)
    assert file.path.read_bytes() == b"".join(chunks)
    assert file.path.resolve().parent.name.startswith("entropy-upload-")
    assert remove_upload_directories(f"{file.path}: bad") == f"{file.path.name}: bad"
    file.delete_file()
    assert not file.path.parent.exists()


def test_too_large_or_broken_uploads_are_refused():
    with pytest.raises(InputError, match="launch directory"):
        UploadedFile("huge.dat", MAX_UPLOAD_BYTES + 1)
    file = UploadedFile("small.dat", 4)
    for offset, chunk in [(2, b"ab"), (0, b"abcde")]:
        with pytest.raises(InputError, match="again"):
            file.append_chunk(offset, chunk)
    file.delete_file()
