import json

import numpy as np
import pytest
from click.testing import CliRunner
from estimators.test_angles import compute_exact_parts, draw_chain

from entropy_core import InputError
from entropy_core.cli.main import main
from entropy_core.io.tables.angles import read_angles

DEGREES = np.degrees(draw_chain(2, 150)).round(3)
XVG_PREAMBLE = '# gmx angle\n@    title "{title}"\n@    xaxis  label "Time (ps)"\n@TYPE xy\n'


def format_table(preamble, row_template, degrees=DEGREES):
    return preamble + "".join(row_template.format(*row, index=index + 1) + "\n" for index, row in enumerate(degrees))


def read_content(tmp_path, content, **options):
    (path := tmp_path / "angles.txt").write_text(content)
    return read_angles(path, "degrees", **options)


@pytest.mark.parametrize(
    ("content", "expected_names", "has_energies"),
    [
        (format_table("phi,psi\n", "{},{}"), ("phi", "psi"), False),
        (format_table("Run 3\n\nTime (ps),x1,x2,Potential Energy\n", "{index},{},{},-9e3"), ("x1", "x2"), True),
        (format_table(",phi,psi,residue,\n", "{index},{},{},ALA,"), ("phi", "psi"), False),
        (format_table("phi;psi\n", "{};{}").replace(".", ","), ("phi", "psi"), False),
        (2 * format_table("#Frame      phi:2      psi:2\n", "{index:8} {:12} {:12}"), ("phi:2", "psi:2"), False),
        (format_table("#! FIELDS time phi psi\n#! SET min_phi -pi\n", " {index} {} {}"), ("phi", "psi"), False),
        (format_table("", "{index}\t{}\t{}"), ("2", "3"), False),
        (
            format_table(XVG_PREAMBLE.format(title="Average Angle: a"), "{index} 1{index} {} {}") + "&\n",
            ("3", "4"),
            False,
        ),
        (
            format_table(
                XVG_PREAMBLE.format(title="a") + '@ s0 legend "chi1"\n@ s2 legend "Potential"\n', "{index} {} {} 7"
            ),
            ("chi1", "3"),
            True,
        ),
    ],
    ids=["csv", "title", "text", "semicolons", "cpptraj", "plumed", "headerless", "gmx angle", "legends"],
)
def test_equivalent_tables_give_the_same_angles(tmp_path, content, expected_names, has_energies):
    frames = read_content(tmp_path, content)
    assert (frames.names, frames.energies is not None) == (expected_names, has_energies)
    assert np.allclose(frames.angles.reshape(-1, *DEGREES.shape), np.radians(DEGREES), atol=1e-6)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (format_table("phi,psi\n", "{},{}") + "12.5\n", "Line 152: Expected 2 cells"),
        (format_table("phi,psi\n", "{},{}") + "nan,3\n", "Line 152"),
        (format_table("phi,psi,H\n", "{0},{1},-9{index}00.5"), "'H' reaches"),
        (format_table("phi,psi,metad.bias\n", "{},{},1"), "weighted frames"),
        (format_table(XVG_PREAMBLE.format(title="Ramachandran Plot"), "{} {} ALA-2"), "gmx rama"),
        ("phi,psi\n", "No column|no frames"),
    ],
    ids=["truncated", "nan", "range", "bias", "rama", "empty"],
)
def test_errors_name_the_cause(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_content(tmp_path, content)


def test_columns_can_be_selected(tmp_path):
    frames = read_content(tmp_path, format_table("phi,psi,H,q\n", "{0},{1},-900,{0}"), energy="H", ignore=4)
    assert frames.source.to_dict()["roles"] == {"phi": "angle", "psi": "angle", "H": "energy"}
    assert frames.source.ignored == ("q",)


def test_single_letters_name_angles(tmp_path):
    frames = read_content(tmp_path, format_table("a,b,c,d,e,E\n", "{0},{1},{0},{1},{0},-3"))
    assert (frames.names, frames.energies[0]) == (tuple("abcde"), -3)


def test_command_matches_exact_entropy(tmp_path):
    (path := tmp_path / "angles.csv").write_text(format_table("frame,a,b,c\n", "{index},{},{},{}", draw_chain(3, 2000)))
    command = ["estimate", str(path), "--angles", "radians"]
    output = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert output["entropy"] == pytest.approx(sum(compute_exact_parts(3)), abs=4 * output["error"])
    assert output["columns"]["ignored"] == ["frame"]
    text = CliRunner().invoke(main, [*command, "--unit", "bits"]).stdout
    assert text.endswith("J/(mol K)\n")
    assert "nats" not in text
    path.write_text(format_table("a,b\n", "{},{}"))
    assert CliRunner().invoke(main, [*command[:-1], "degrees"]).exit_code == 3
    assert CliRunner().invoke(main, command).exit_code == 2
