"""One test for each cell of the table "Existing files" in docs/command-line.md."""

import errno
import os
import shutil
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, generate_family, read_model, write_model
from entropy_core.cli.main import main
from entropy_core.io.alignments.writing import format_fasta
from entropy_core.io.guard import OutputFiles, OutputGuard
from entropy_core.potts.examples import small


class Row(NamedTuple):
    command: str
    input_name: str | None
    failure_options: str | None = "--time_limit 1e-6"
    saves_failure: bool = True


UNREACHABLE_TOLERANCE = "--tolerance 1e-6 --time_limit 1e-6"
POLYMER = "lattice -L 8 --no_enumeration --tolerance 0.5"
ROWS = {
    "entropy -p": Row("entropy -p model.npz -o out", "model.npz", UNREACHABLE_TOLERANCE),
    "entropy -d": Row("entropy -d family.fasta -o out --tolerance 1", "family.fasta"),
    "fit": Row("fit -d family.fasta -o out --target 0.5", "family.fasta"),
    "sample -o": Row("sample -p model.npz -n 9 -o out/s.fasta", "model.npz", saves_failure=False),
    "analyze": Row("analyze temperature -p model.npz -t ACGUAC --temperature 1,2 -o out", "model.npz"),
    "scan": Row("scan model.npz -o out", "model.npz", UNREACHABLE_TOLERANCE),
    "logp -o": Row("logp -p model.npz -s ACGUAC -o out/p.csv", "model.npz", UNREACHABLE_TOLERANCE, False),
    "lattice -o": Row("lattice -L 8 --integrate -o out", None, UNREACHABLE_TOLERANCE),
    "lattice --samples": Row(f"{POLYMER} --samples out/s.csv -n 9", None, UNREACHABLE_TOLERANCE, False),
    "example": Row("example small -o out", None, None),
}


def run_command(arguments, expected_status=0):
    outcome = CliRunner().invoke(main, arguments.split(), catch_exceptions=False)
    assert outcome.exit_code == expected_status, outcome.output
    return outcome.output


def read_outputs():
    return {path: path.read_bytes() for path in sorted(Path("out").glob("[!.]*")) if path.is_file()}


def assert_refused(command, expected_message):
    contents = read_outputs()
    assert expected_message in run_command(command, 2)
    assert read_outputs() == contents


def delete_checksums():
    for path in Path("out").glob(".*.checksums"):
        path.unlink()


@pytest.fixture(scope="module")
def finished_directories():
    return {}


@pytest.fixture
def row(request, finished_directories, tmp_path, tmp_path_factory, monkeypatch):
    """Change to a copy of a directory in which the row's command has succeeded once."""
    if request.param not in finished_directories:
        with chdir(directory := tmp_path_factory.mktemp("finished")):
            write_model(small(6).model, "model.npz")
            alignment = generate_family(300, 8, seed=2).alignment
            Path("family.fasta").write_bytes(format_fasta(alignment.names, alignment.states, alignment.alphabet))
            run_command(ROWS[request.param].command)
        finished_directories[request.param] = directory
    monkeypatch.chdir(shutil.copytree(finished_directories[request.param], tmp_path / "copy"))
    return ROWS[request.param]


def parametrize_rows(*names):
    return pytest.mark.parametrize("row", names or list(ROWS), indirect=True)


def test_documented_table_has_these_rows():
    lines = (Path(__file__).parents[2] / "docs/command-line.md").read_text(encoding="utf-8").splitlines()
    assert [line.split("`")[1] for line in lines if line.endswith("| The second is refused |")] == list(ROWS)


@parametrize_rows(*(name for name, row in ROWS.items() if row.input_name))
@pytest.mark.parametrize("create_link", [os.link, os.symlink])
def test_output_that_is_an_input_is_refused(row, create_link):
    for path, content in read_outputs().items():
        Path(row.input_name).unlink()
        create_link(path, row.input_name)
        assert_refused(row.command, f"{path} would replace the input {row.input_name}")
        assert path.read_bytes() == content


@parametrize_rows("fit")
def test_files_of_a_model_directory_are_inputs(row):
    assert_refused("fit -d out/chains.fasta -o out", "would replace the input")
    assert_refused("sample -p out -n 5 -o out/../out/chains.fasta", "would replace the input")


@parametrize_rows()
def test_foreign_or_edited_file_is_refused(row):
    contents = read_outputs()
    for path, content in contents.items():
        path.write_bytes(content + content.splitlines(keepends=True)[-1])  # a row that fits the layout
        assert_refused(row.command, f"{path} has changed")
        path.write_bytes(content)
    delete_checksums()
    for path, content in contents.items():
        for other_content in (b"my notes\n", content + b"my notes\n"):
            path.write_bytes(other_content)
            assert_refused(row.command, "not an earlier output")
        path.write_bytes(content)


@parametrize_rows("sample -o")
@pytest.mark.parametrize("added_row", [">mine\nACGUAC\n", ">sample_1 energy=0.1\nACGUAC\n"])
def test_sample_with_added_rows_and_no_checksum_is_refused(row, added_row):
    delete_checksums()
    with Path("out/s.fasta").open("a") as file:
        file.write(added_row)
    assert_refused(row.command, "not an earlier output")


@parametrize_rows("entropy -d")
def test_entropy_of_a_model_does_not_replace_that_of_its_family(row):
    assert_refused("entropy -p out -o out", "the entropy of a family")
    delete_checksums()
    assert_refused("entropy -p out -o out", "entropy.json exists")
    run_command("entropy -p out -o out -l model --tolerance 1")


@parametrize_rows(*(name for name, row in ROWS.items() if row.failure_options))
def test_failed_run_leaves_a_good_one(row):
    contents = read_outputs()
    for _ in range(2):  # with checksums, and without those of the good run
        run_command(f"{row.command} {row.failure_options}", 3)
        outputs = {path: content for path, content in read_outputs().items() if "checkpoint" not in path.name}
        assert {path: content for path, content in outputs.items() if "not_converged" not in path.name} == contents
        assert len(outputs) == len(contents) * (2 if row.saves_failure else 1)
        for path in contents:
            path.with_name(f".{path.name}.checksums").unlink(missing_ok=True)
    if Path("out/params.dat.gz") in contents:
        assert read_model("out").fingerprint == read_model("out/params.dat.gz").fingerprint


def call_before_first_write(monkeypatch, function):
    original_write = OutputGuard.write

    def write(*arguments):
        monkeypatch.setattr(OutputGuard, "write", original_write)
        function()
        return original_write(*arguments)

    monkeypatch.setattr(OutputGuard, "write", write)


@parametrize_rows()
def test_second_run_is_refused_and_the_first_replaces_earlier_outputs(row, monkeypatch):
    paths, refusals = list(read_outputs()), []
    if not row.command.startswith("example"):
        delete_checksums()  # as for the files of release 0.2.0
    call_before_first_write(monkeypatch, lambda: refusals.append(run_command(row.command, 2)))
    run_command(row.command)
    assert "Another run is writing" in refusals[0]
    assert list(read_outputs()) == paths
    assert not list(Path("out").glob(".*.lock"))


@parametrize_rows("sample -o")
@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_without_flock_both_runs_keep_their_results(row, monkeypatch, error_number):
    def fail_to_lock(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_to_lock)
    Path("out/.s.fasta.lock").write_text("left by a killed job")
    call_before_first_write(monkeypatch, lambda: run_command(f"{row.command} -n 3"))
    assert "s.2.fasta" in run_command(f"{row.command} -n 5")
    assert {path.name: text.count(b">") for path, text in read_outputs().items()} == {"s.fasta": 3, "s.2.fasta": 5}


@parametrize_rows("analyze")
@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("distance", "distance,log_probability,log_probability_error,entropy_within,entropy_within_error\n0,,,0,0\n"),
        (
            "sites",
            "site,entropy,entropy_error,conditional_entropy,conditional_entropy_error,context_entropy,"
            "context_entropy_error,target_letter\n1,1.2,1e-05,1.1,0.01,,,-\n",
        ),
    ],
)
def test_tables_of_release_0_2_are_replaced(row, kind, content):
    Path(f"out/{kind}.csv").write_text(content)
    run_command(f"analyze {kind} -p model.npz -t ACGUAC -o out")
    assert Path(f"out/{kind}.csv").read_text().count("\n") > 6


def test_interruption_between_two_replacements_is_not_taken_for_an_edit(tmp_path, monkeypatch):
    files = OutputFiles("notes", dict.fromkeys([tmp_path / "a.txt", tmp_path / "b.txt"], lambda _: False))
    original_replace = Path.replace

    def write_files(content):
        return OutputGuard(files).write(lambda files: [file.write(content) for file in files.values()])

    def replace_or_interrupt(source, destination):
        if destination.name == "a.txt":
            raise KeyboardInterrupt
        return original_replace(source, destination)

    write_files(b"first")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_interrupt)
        write_files(b"second")
    assert [path.read_bytes() for path in files.matchers] == [b"first", b"second"]
    assert [path.read_bytes() for path in write_files(b"third")] == [b"third"] * 2


@given(st.lists(st.tuples(st.sampled_from([0, 0.5, 1]), st.sampled_from(["before", "during", None])), max_size=6))
def test_no_sequence_of_runs_loses_an_edit_or_the_most_complete_result(tmp_path_factory, steps):
    path = tmp_path_factory.mktemp("runs") / "result.txt"
    edit, best_completeness = b"", None
    for completeness, edit_time in steps:
        if edit_time == "before":
            path.write_bytes(edit := b"edit")
        try:
            guard = OutputGuard(OutputFiles("a result", {path: lambda _: False}))
        except InputError:
            assert edit
            continue
        if edit_time == "during":
            path.write_bytes(edit := b"edit")
        (written_path,) = guard.write(b"%g" % completeness, completeness)
        best_completeness = max(completeness, best_completeness or 0)
        assert written_path.read_bytes() == b"%g" % completeness
        assert path.read_bytes() == (edit or b"%g" % best_completeness)
