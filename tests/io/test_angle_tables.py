"""Tables in the layouts of simulation programs give exactly their angles, or are refused with the cause."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from estimators.test_angles import compute_exact_parts, draw_chain
from hypothesis import given, settings
from hypothesis import strategies as st

from entropy_core import InputError
from entropy_core.cli.main import main
from entropy_core.io.tables.angles import read_angles

DEGREES = np.degrees(draw_chain(2, 150)).round(3)
RADIANS = np.radians(DEGREES)
DISTANCES = np.random.default_rng(0).normal(4.5, 0.3, len(DEGREES)).round(3)
FIRST_HALF, SECOND_HALF = slice(75), slice(75, None)


def format_table(preamble, row_template, angles=DEGREES, rows=slice(None)):
    """The template's fields are the angles, their `mean`, the `index` of the frame and a distance, `other`."""
    lines = [
        row_template.format(*row, index=index + 1, mean=round(row.mean(), 3), other=DISTANCES[index % DISTANCES.size])
        for index, row in enumerate(angles)
    ]
    return preamble + "".join(f"{line}\n" for line in lines[rows])


def format_colvar(fields, row_template, rows=slice(None), periodic=("phi", "psi")):
    domains = "".join(f"#! SET min_{name} -pi\n#! SET max_{name} pi\n" for name in periodic)
    return format_table(f"#! FIELDS time {fields}\n{domains}", f" {{index}} {row_template}", RADIANS, rows)


def format_xvg(title, row_template, x_label="Time (ps)", y_label="Angle (degrees)", extra=""):
    labels = f'@    title "{title}"\n@    xaxis  label "{x_label}"\n@    yaxis  label "{y_label}"\n@TYPE xy\n'
    return format_table(f"# Created by GROMACS\n{extra}{labels}", row_template)


def format_grace_set(index, legend):
    return format_table(f'@  s{index} legend "{legend}"\n@target G0.S{index}\n@type xy\n', f"{{index}} {{{index}}}")


def read_contents(directory, *contents, unit=None, **options):
    paths = [directory / f"angles{index}.txt" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_text(content)
    return read_angles(paths, unit or ("radians" if "#! SET max_" in contents[0] else "degrees"), **options)


def assert_has_angles(frames, expected_names):
    assert frames.names == expected_names
    assert np.allclose(frames.angles.reshape(-1, *RADIANS.shape), RADIANS, atol=1e-6)


PHI_PSI = ("phi", "psi")
READABLE_TABLES = {
    "csv": (format_table("phi,psi\n", "{},{}"), PHI_PSI),
    "title": (format_table("Run 3\n\nTime (ps),x1,x2,Potential Energy\n", "{index},{},{},-9e3"), ("x1", "x2")),
    "text": (format_table(",phi,psi,residue,\n", "{index},{},{},ALA,"), PHI_PSI),
    "semicolons": (format_table("phi;psi\n", "{};{}").replace(".", ","), PHI_PSI),
    "observables": (format_table("phi,Radius of gyration,psi,cos_phi\n", "{},{other},{},0.{index}"), PHI_PSI),
    "missing observable": (
        format_table("phi,psi,rmsd\n", "{},{},{other}").replace(f",{DISTANCES[140]}\n", ",\n"),
        PHI_PSI,
    ),
    "headerless": (format_table("", "{index}\t{}\t{}"), ("2", "3")),
    "cpptraj twice": (2 * format_table("#Frame   phi:2   psi:2\n", "{index:8} {:12} {:12}"), ("phi:2", "psi:2")),
    "cpptraj grace": (
        '@with g0\n@  xaxis label "Frame"\n' + format_grace_set(0, "phi") + format_grace_set(1, "psi"),
        PHI_PSI,
    ),
    "grace ampersands": (format_table("", "{index} {0}") + "&\n" + format_table("", "{index} {1}") + "&\n", ("2", "3")),
    "plumed distance": (format_colvar("phi d1 psi", "{} {other} {}"), PHI_PSI),
    "plumed labels": (format_colvar("t ene beta", "{} {} {other}", periodic=("t", "ene")), ("t", "ene")),
    "plumed idle wall": (format_colvar("phi psi wall.bias", "{} {} 0.000000"), PHI_PSI),
    "plumed restart": (
        format_colvar("phi psi ene", "{} {} {other}", FIRST_HALF)
        + format_colvar("d1 psi phi", "{other} {1} {0}", SECOND_HALF),
        PHI_PSI,
    ),
    "colvars restart": (
        format_table("# step phi v_phi psi\n", "{index} {} {other} {}", rows=FIRST_HALF)
        + format_table("# step psi phi\n", "{index} {1} {0}", rows=SECOND_HALF),
        PHI_PSI,
    ),
    "gmx angle": (format_xvg("Average Angle: a", "{index} {mean} {} {}") + "&\n", ("3", "4")),
    "gmx angle without header": (format_table("", "{index} {mean} {} {}"), ("3", "4")),
    "gmx chi -rama": (format_xvg(r"\8c\4\s1\N-\8c\4\s2\N Ramachandran Plot", "{} {}", r"\8c\4\s1\N (deg)"), ("1", "2")),
    "legends": (
        format_xvg("a", "{index} {} {} 7", y_label="", extra='@ s0 legend "chi1"\n@ s2 legend "Potential"\n'),
        ("chi1", "3"),
    ),
}
REFUSED_TABLES = {
    "truncated": (format_table("phi,psi\n", "{},{}") + "12.5\n", "Line 152: Expected 2 cells"),
    "nan": (format_table("phi,psi\n", "{},{}") + "nan,3\n", "Line 152: .* 'phi'"),
    "empty": ("phi,psi\n", "No column|no frames|no finite"),
    "unknown name": (format_table("phi,psi,H\n", "{},{},{other}"), "whether these columns are angles: 'H'"),
    "greek letter": (format_table("alpha:2,beta:2,delta_G\n", "{},{},{other}"), "are angles: 'delta_G'"),
    "unnamed distance": (format_table("", "{} {} {other}"), "whether these columns are angles: '3'"),
    "weights": (format_table("phi,psi,weight\n", "{},{},{other}"), "biased or weighted"),
    "plumed log weights": (format_colvar("phi psi logweights", "{} {} {other}"), "biased .* 'logweights'"),
    "plumed biased restart": (
        format_colvar("phi psi", "{} {}", FIRST_HALF)
        + format_colvar("phi psi metad.bias", "{} {} {other}", SECOND_HALF),
        "biased .* 'metad.bias'",
    ),
    "plumed hills": (format_colvar("phi psi height biasf", "{} {} {other} 10"), "biased"),
    "plumed lost angle": (
        format_colvar("phi psi", "{} {}", FIRST_HALF) + format_colvar("phi", "{}", SECOND_HALF),
        "Line 86: .* 'psi'",
    ),
    "colvars restraint": (format_table("# step phi psi E_harmonic1\n", "{index} {} {} {other}"), "biased"),
    "colvars vector": (format_table("# step phi d\n", "{index} {} ( 1.0 , 2.0 , {other} )"), "scalar variables"),
    "gmx rama": (format_xvg("Ramachandran Plot", "{} {} ALA-2", "Phi", "Psi"), "gmx rama"),
    "gmx mean": (format_xvg("Average Angle: a", "{index} {mean}"), "mean over a group"),
    "gmx histogram": (
        format_xvg("Dihedral Distribution: a", "{index} {other}", "Degrees", ""),
        "no row for each frame",
    ),
    "gmx bond angles": (
        format_xvg("Average Angle: a", "{index} {mean} {} {}", extra="#   gmx angle -f a.xtc -ov -all\n"),
        "bond angles",
    ),
    "gmx radians": (format_xvg("a", "{index} {}", y_label="Angle (rad)"), "in radians, not in degrees"),
    "grace times": (format_grace_set(0, "phi") + format_grace_set(1, "psi") + "999 60\n", "different times"),
}


@pytest.mark.parametrize("name", READABLE_TABLES)
def test_equivalent_tables_give_the_same_angles(tmp_path, name):
    content, expected_names = READABLE_TABLES[name]
    frames = read_contents(tmp_path, content)
    assert_has_angles(frames, expected_names)
    assert (frames.energies is not None) == ("Potential" in content)


@pytest.mark.parametrize("name", REFUSED_TABLES)
def test_errors_name_the_cause(tmp_path, name):
    content, expected_message = REFUSED_TABLES[name]
    with pytest.raises(InputError, match=expected_message):
        read_contents(tmp_path, content)


@settings(max_examples=20)
@given(st.lists(st.permutations(["phi", "psi", "d1", "ene"]), min_size=3, max_size=3))
def test_restarts_may_order_the_columns_in_any_way(tmp_path_factory, orders):
    cells = {"phi": "{0}", "psi": "{1}", "d1": "{other}", "ene": "-9{other}"}
    content = "".join(
        format_colvar(" ".join(order), " ".join(map(cells.get, order)), slice(50 * index, 50 * index + 50))
        for index, order in enumerate(orders)
    )
    frames = read_contents(tmp_path_factory.mktemp("restarts"), content)
    assert np.allclose(frames.angles[:, [frames.names.index(name) for name in PHI_PSI]], RADIANS, atol=1e-6)
    assert np.allclose(frames.energies, -90 - DISTANCES)


def test_columns_can_be_selected(tmp_path):
    content = format_table("phi,psi,H,q1,q2\n", "{0},{1},-900,{other},{0}")
    frames = read_contents(tmp_path, content, energy="H", ignore=[4, "Q2"])
    assert frames.source.to_dict()["roles"] == {"phi": "angle", "psi": "angle", "H": "energy"}
    assert frames.source.ignored == ("q1", "q2")
    assert read_contents(tmp_path, content, include=["psi", "q*"]).names == ("psi", "q1", "q2")
    assert read_contents(tmp_path, format_xvg("Average Angle: a", "{index} {}"), include=2).names == ("average",)
    with pytest.raises(InputError, match="no column 'chi', only 'phi', 'psi'"):
        read_contents(tmp_path, content, include="chi")


def test_only_ignoring_a_bias_column_dismisses_it(tmp_path):
    content = format_colvar("phi psi metad.bias", "{} {} {other}")
    with pytest.raises(InputError, match="biased"):
        read_contents(tmp_path, content, include=PHI_PSI)
    assert_has_angles(read_contents(tmp_path, content, ignore="metad.bias"), PHI_PSI)


def test_single_letters_name_angles(tmp_path):
    frames = read_contents(tmp_path, format_table("a,b,c,d,e,t,E\n", "{0},{1},{0},{1},{0},{1},-3"))
    assert (frames.names, frames.energies[0]) == (tuple("abcdet"), -3)


def test_several_files_are_joined_by_their_times(tmp_path):
    chi_files = [format_xvg(rf"\xc\f{{}}\s{index + 1}\N LYS2", f"{{index}} {{{index}}}") for index in range(2)]
    assert_has_angles(read_contents(tmp_path, *chi_files), ("chi1 LYS2", "chi2 LYS2"))
    unnamed_files = [format_table("", f"{{index}} {{{index}}}") for index in range(2)]
    assert_has_angles(read_contents(tmp_path, *unnamed_files), ("angles0:2", "angles1:2"))
    parts = format_colvar("phi psi", "{} {}", FIRST_HALF), format_colvar("psi phi", "{1} {0}", SECOND_HALF)
    assert_has_angles(read_contents(tmp_path, *parts), PHI_PSI)
    with pytest.raises(InputError, match="Several files have an angle 'phi'"):
        read_contents(tmp_path, parts[0], parts[0])
    with pytest.raises(InputError, match="neither the same times"):
        read_contents(tmp_path, chi_files[0], chi_files[1] + "999 60\n")


def test_command_matches_exact_entropy(tmp_path):
    angles, paths = draw_chain(3, 2000), [tmp_path / "backbone.csv", tmp_path / "side_chain.csv"]
    paths[0].write_text(format_table("frame,a,b\n", "{index},{},{}", angles))
    paths[1].write_text(format_table("frame,chi,d\n", "{index},{2},{other}", angles))
    command = ["estimate", *map(str, paths), "--angles", "radians"]
    refusal = CliRunner().invoke(main, command)
    assert (refusal.exit_code, "'d'. List the angles with --include-column" in refusal.output) == (2, True)
    command += ["--include-column", "[ab]", "--include-column", "chi"]
    output = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)
    assert output["entropy"] == pytest.approx(sum(compute_exact_parts(3)), abs=4 * output["error"])
    assert output["columns"]["ignored"] == ["frame", "d"]
    text = CliRunner().invoke(main, [*command, "--unit", "bits"]).stdout
    assert text.endswith("J/(mol K)\n")
    assert "nats" not in text
    paths[0].write_text(format_table("phi,psi\n", "{},{}"))
    assert CliRunner().invoke(main, ["estimate", str(paths[0]), "--angles", "degrees"]).exit_code == 3
    assert CliRunner().invoke(main, ["estimate", str(paths[0]), "--angles", "radians"]).exit_code == 2
    assert CliRunner().invoke(main, ["estimate", *map(str, paths)]).exit_code == 2
