import gzip
import json

import numpy as np
import pytest
from click.testing import CliRunner
from estimators.independent_sites import IndependentSites
from hypothesis import given
from hypothesis import strategies as st

from entropy_core import InputError, estimate_all, parse_state_count, read_samples
from entropy_core.cli.main import main
from entropy_core.io.tables import samples

CANONICAL_CSV = "state,energy\n007,-1.5\n7,2.25\nNA,3\n007,-1.5\n"
DECIMAL_COMMA_CSV = CANONICAL_CSV.replace(",", ";").replace(".", ",")


@pytest.fixture
def write_sample_file(tmp_path):
    def write_content(content):
        path = tmp_path / "samples.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_content


@pytest.mark.parametrize(
    "content",
    [
        CANONICAL_CSV,
        DECIMAL_COMMA_CSV,
        gzip.compress(CANONICAL_CSV.encode(), mtime=0),
        "\ufeffState and energy; run 3;\r\n;\r\n" + DECIMAL_COMMA_CSV.title().replace("\n", "\r\n") + ";\r\n",
        "sep=;\n" + DECIMAL_COMMA_CSV.upper(),
        "Samples\n\n" + CANONICAL_CSV.replace("\n", ",\n\n"),
        "Count,4\n" + CANONICAL_CSV.replace(",", " , "),
        DECIMAL_COMMA_CSV.replace(";", "\t"),
        "# " + CANONICAL_CSV.replace(",", "  "),
        CANONICAL_CSV.replace("-", "−").replace("state,energy", "polymer,Energy (kT)"),
        'Energies,id,Sequence\n"-1,5",1,é\n"2,25",2,"a,b"\n3,3,c\n"-1,5",4,e\u0301\n',
        "state,energy\n007,-1.5\n7,2.25\nstate,energy\nNA,3\n007,-1.5",
        ",Counts,E\n0,2.0,-1.5\n1,1,2.25\n2,0,9\n3,1,3\n",
        "state,count,energy\na,1,-1.5\nb,1,2.25\nc,1,3\na,1,-1.5\n",
    ],
    ids=lambda content: ascii(content[:20]),
)
def test_equivalent_formats_give_the_same_sample(write_sample_file, content):
    sample = read_samples(write_sample_file(content))
    assert (sample.counts.tolist(), sample.energies.tolist()) == ([2, 1, 1], [-1.5, 2.25, 3])


@pytest.mark.parametrize(
    ("content", "columns", "counts"),
    [
        ("count\n5000000000\n0\n3\n", {}, [5_000_000_000, 3]),
        ("5\n3\n5\n", {"count": 1}, [5, 3, 5]),
        ("5\n3\n5\n", {"state": 1}, [2, 1]),
        ("a;5\nb;3\n", {"state": 1, "count": 2}, [5, 3]),
        ("Title\nwho,hits\na,5\nb,3\n", {"count": "Hits"}, [5, 3]),
        ("state\ne\nn\ne\n", {}, [2, 1]),
        ("e\nn\ne\n", {}, [2, 1]),
        ("TCH\nTTT\nHHH\n", {}, [1, 1, 1]),
        ("\n>a\nAC\n-G\n>b\nAAAA\n>c\nac.g", {}, [2, 1]),
    ],
)
def test_files_without_energies(write_sample_file, content, columns, counts):
    sample = read_samples(write_sample_file(content), **columns)
    assert (sample.counts.tolist(), sample.energies) == (counts, None)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "empty"),
        ("state\n", "no samples"),
        ("5\n3\n5\n", "No header"),
        ("thing\na\nb\n", "No header"),
        ("energy\n1\n", "no column of states"),
        ("state,State\na,b\n", "Two columns"),
        ("count,multiplicity\n1,500\n", "one row for each state"),
        ("state,n\na,1\nb,2\na,3\n", "may not hold counts"),
        ("count\n\n3\n-1\n", "Line 4.*negative"),
        ("count\n2.5\n", "fractional"),
        ("state;count\na;1.000\n", "thousands"),
        ('state,energy\na,"1,234"\n', "thousands"),
        ("state;energy\na;1.234\nb;0,5\n", "mix"),
        ("state,energy\na,1,5\n", "Line 2.*3 cells"),
        ("state,energy\na,nan\n", "finite"),
        ("state,energy\na\n", "energy is missing"),
        ("state,energy\n,1\n", "state is missing"),
        ('state\n"a\nb\n', "quotes"),
        (CANONICAL_CSV + "7,2.5\n", "'7' has two energies"),
        ("state,count\na,3\nTotal,3\n", "total"),
        (CANONICAL_CSV.encode("utf-16"), "UTF-8"),
        ("state\né\nè\n".encode("latin-1"), "UTF-8"),
        (">a\n>b\nAC\n", "'a' is empty"),
    ],
)
def test_errors_name_the_cause(write_sample_file, content, expected_message):
    with pytest.raises(InputError, match=f"samples.csv: .*{expected_message}"):
        read_samples(write_sample_file(content))


IRREGULAR_ROWS = ["", ",", "state,energy", "é,1", '"x\ny",1', "c,1,", "c", " ,1", "c,inf", "c,−1", 'c,"0,5"', "Total,9"]


@given(st.lists(st.sampled_from(["a,1", " a ,1", "b,2.5"] * 8 + IRREGULAR_ROWS), max_size=12))
def test_batched_and_row_wise_parsing_agree(tmp_path_factory, rows):
    (path := tmp_path_factory.getbasetemp() / "rows.csv").write_text("\n".join(["state,energy", *rows, ""]))

    def read_with_batch_size(batch_size, add_regular_rows):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(samples, "_MAX_STORED_LABELS", 0)
            patch.setattr(samples._SampleBuilder, "_add_regular_rows", add_regular_rows)
            patch.setattr(samples, "_BATCH_SIZE", batch_size)
            try:
                sample = read_samples(path, independent=True)
            except InputError as error:
                return str(error)
        return sample.counts.tolist(), sample.energies.tolist()

    assert read_with_batch_size(3, samples._SampleBuilder._add_regular_rows) == read_with_batch_size(
        1, lambda *_: False
    )


def test_size_limits_are_enforced(write_sample_file, monkeypatch):
    with pytest.raises(InputError, match="line is longer"):
        read_samples(write_sample_file("A" * 2**21))
    monkeypatch.setattr(samples, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="more than 3 rows"):
        read_samples(write_sample_file(CANONICAL_CSV))


def test_estimate_command_matches_exact_entropy(write_sample_file):
    system = IndependentSites(12, 0.5)
    rows = (f"{''.join(map(str, row))},{energy}\n" for row, energy in zip(*system.draw_states(2000, 0), strict=True))
    command = [
        "estimate",
        str(write_sample_file("state,energy\n" + "".join(rows))),
        "-k",
        "3^12",
        "-T",
        "0.5",
        "-M",
        "3",
    ]
    output = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert output["entropy"] == pytest.approx(system.entropy, abs=4 * output["error"])
    assert len(output["estimates"]) == 7
    assert CliRunner().invoke(main, [*command, "--unit", "bits"]).stdout.endswith("bits (Known energies)\n")


@pytest.mark.parametrize(
    ("options", "expected_exit_code", "expected_output"),
    [([], 3, "too small"), (["--json"], 3, '"entropy": null'), (["-k", "2"], 2, "K is 2")],
)
def test_exit_statuses(write_sample_file, options, expected_exit_code, expected_output):
    result = CliRunner().invoke(main, ["estimate", str(write_sample_file(CANONICAL_CSV)), *options])
    assert result.exit_code == expected_exit_code
    assert expected_output in result.output


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("Clones,CDR3,Sequence\n9,TGA,NA\n5,TGC,NA\n", "'Sequence' is missing in 2"),
        ("label,taxon\n0.03,a\n0.03,b\n", "'label' is constant"),
        ("id,sequence,duplicate_count\nr0,AG,4\nr1,CC,2\nr2,AG,4\n", "'duplicate_count' is numeric and unused"),
        ("replicate,state,x\n1,a,50\n1,b,3\n2,a,41\n", "column 'x' is numeric"),
        ("state,energy,g\na,0,50\nb,1,3\n", "'g' is numeric and unused, but could hold counts"),
        ("state,U\na,-1.5\nb,2\na,-1.5\n", "'U' is numeric and unused, but could hold energies"),
        ("state;count;H\na;9;-1,5\nb;2;NA\n", "'H' is numeric"),
        ("index,frequency\n1,12\n2,9\n5,10\n", "multiplicities"),
        ("frequency,index\n12,1\n9,2\n9,3\n", "'frequency' states that occur 'index' times"),
        ("state,weight,energy\na,0.5,1\nb,1.5,2\na,0.7,1\n", "'weight' is numeric"),
        ("site,species,count\nx,a,1\nx,b,2\ny,a,3\n", "could hold states"),
        (">a;size=3\nAC\n>b\nAG\n", "Only some headers"),
        ("1 0 1\n0 0 1\n", "layout='rows'"),
    ],
)
def test_ambiguous_columns_are_rejected(write_sample_file, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_samples(write_sample_file(content))


@pytest.mark.parametrize(
    ("content", "options", "expected_counts", "expected_ignored"),
    [
        ("state,U\na,-1.5\nb,2\na,-1.5\n", {"ignore": "u"}, [2, 1], ("U",)),
        ("step,state,T\n10,a,300\n20,b,300\n30,a,300\n", {}, [2, 1], ("step", "T")),
        ("state,count,Proportion\na,3,0.75\nb,1,0.25\n", {}, [3, 1], ("Proportion",)),
        ("state,energy,x1,contacts\na,0,1,4\nb,1,2,3\na,0,1,4\n", {}, [2, 1], ("x1", "contacts")),
        ("state\na\na\n", {"state": "state"}, [2], ()),
        ("state\nE coli\nE\xa0coli\n\u200bE coli\xa0\nb\n", {}, [3, 1], ()),
        ("#OTU ID\tsoil\t315\no0\t9\t2\no1\t5\t1\n", {"count": "soil"}, [9, 5], ("#OTU ID", "315")),
        ("#OTU ID\tsoil\t315\no0\t9\t2\no1\t5\t1\n", {"count": 315}, [2, 1], ("#OTU ID", "soil")),
        ("The count table\nspecies count\nsp0 9\nsp1 5\n", {}, [9, 5], ("species",)),
        ('"species" "count"\n"1" "sp0" 9\n"2" "sp1" 5\n', {"count": "count"}, [9, 5], ("1", "species")),
        ("species,count\na,9\nb,5\n", {"state": 1}, [9, 5], ()),
        ("index,frequency\n1,2\n5,1\n", {"layout": "multiplicities"}, [1, 1, 5], ()),
        ("multiplicity,count\n2,1\n1,5\n", {"layout": "multiplicities"}, [1, 1, 5], ()),
        ("1 0 1\n0 0 1\n1  0 1 \n", {"layout": "rows"}, [2, 1], ()),
        ("Spikes\ntime,n1,n2\n0.1,1,11\n0.2,11,1\n0.3,1,11\n", {"layout": "rows"}, [2, 1], ("time",)),
        (",0,1\n0,1,0\n1,0,0\n2,1,0\n", {"layout": "rows"}, [2, 1], ("1",)),
        (">u0;size=9;\nAC\n>u1;size=5\nAG\n>u2;size=1\nac\n", {}, [10, 5], ()),
    ],
)
def test_tables_are_read_as_intended(write_sample_file, content, options, expected_counts, expected_ignored):
    sample = read_samples(write_sample_file(content), **options)
    assert (sample.counts.tolist(), sample.source.ignored) == (expected_counts, expected_ignored)


@pytest.mark.parametrize(
    ("sequences", "expected_k"),
    [(["ACG", "AAA"], 4**3), (["AC-U", "ACGU"], 5**4), (["MKV", "M-V"], 21**3), (["01", "110"], 2**2 + 2**3)],
)
def test_sequences_imply_k(write_sample_file, sequences, expected_k):
    assert estimate_all(read_samples(write_sample_file(format_fasta(sequences)))).k == expected_k


def format_fasta(sequences):
    return "".join(f">s\n{''.join(sequence)}\n" for sequence in sequences)


def test_family_is_distinguished_from_a_markov_chain(write_sample_file):
    rng = np.random.default_rng(0)
    letters = rng.choice(list("ACGU"), (600, 60))
    family = np.repeat(letters, rng.geometric(0.8, 600), axis=0)
    result = CliRunner().invoke(main, ["estimate", str(write_sample_file(format_fasta(family)))])
    assert result.exit_code == 3
    assert "entropy-lab entropy -d" in result.output
    assert "Markov" not in result.output
    for index in range(1, 600):
        letters[index] = np.where(np.arange(60) == rng.integers(60), letters[index], letters[index - 1])
    output = CliRunner().invoke(main, ["estimate", str(write_sample_file(format_fasta(letters)))]).output
    assert "Markov" in output
    assert "family" not in output


def test_output_has_the_interval_and_the_columns(write_sample_file):
    command = ["estimate", str(write_sample_file("id,state,count\nx,a,60\ny,b,30\nz,c,1\n"))]
    output = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert output["interval"][0] < output["estimates"][0]["entropy"]
    assert output["interval"][1] is None
    assert (output["columns"]["used"], output["columns"]["ignored"]) == (["state", "count"], ["id"])
    text = CliRunner().invoke(main, [*command, "--unit", "bits"]).stdout
    assert "Columns used: 'state' (state), 'count' (count). Ignored: 'id'." in text
    assert "nats" not in text


@pytest.mark.parametrize("text", ["34,216,104", "34 216 104", "34\u202f216\u202f104", "34.216.104", "34_216_104"])
def test_k_accepts_thousands_separators(text):
    assert parse_state_count(text) == 34_216_104


@pytest.mark.parametrize("text", ["1.000", "34,21", "1,234.567"])
def test_ambiguous_k_is_rejected(text):
    with pytest.raises(InputError, match="K must be"):
        parse_state_count(text)
