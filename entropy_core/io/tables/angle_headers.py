"""What the comment lines of PLUMED, Colvars, GROMACS and cpptraj declare about the columns below them."""

import math
import re
from dataclasses import dataclass, replace
from enum import Enum

from entropy_core.errors import InputError
from entropy_core.io.files import format_excerpt
from entropy_core.io.tables.layout import TableLayout, split_line

_LEGEND_PATTERN = re.compile(r'@\s*(?:s(\d+)\s+legend|legend\s+string\s+(\d+))\s+"(.*)"', re.IGNORECASE)
_GRACE_SYMBOLS = {"f": "phi", "y": "psi", "w": "omega", "c": "chi"}
_PLUMED_BIAS_PATTERN = re.compile(r"biasf|.*\.(r?bias|rct|force2|work|.*_cntr|.*_work)")
_COLVARS_BIAS_PATTERN = re.compile(r"(E|Ep|Ek|W|fa|x0|vr)_.+")
_COLVARS_DERIVED_PATTERN = re.compile(r"(v|ft|fs|fr)_.+")


class Role(Enum):
    ANGLE = "angle"
    ENERGY = "energy"
    TIME = "time"
    BIAS = "bias"
    """A bias potential, a restraint or a statistical weight."""
    GROUP_MEAN = "group mean"
    """The mean over a group of angles, which is an angle only if the group has one."""
    OTHER = "other"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Declaration:
    name: str
    """Empty if the file gives none."""
    role: Role = Role.UNKNOWN
    unit: str | None = None


def read_declarations(preamble: list[str], layout: TableLayout, set_index: int) -> list[Declaration]:
    """Describe each column of `layout`. `set_index` counts the Grace data sets before these rows."""
    header = [name.strip() for name in layout.header[: layout.column_count]]
    if field_lines := [line.split()[2:] for line in preamble if line.split()[:2] == ["#!", "FIELDS"]]:
        return _read_plumed_header(field_lines[-1], "\n".join(preamble))
    if any(header):
        return list(map(Declaration, header))
    if any(line.startswith(("@", "&")) for line in preamble):
        return _read_grace_header("\n".join(preamble), len(header), set_index)
    for line in [line.lstrip("# ") for line in preamble if line][-1:]:
        names = line.split() if layout.separator in " \t" and "\t" not in line else split_line(line, layout.separator)
        if line.startswith("step "):
            return _read_colvars_header(line.split(), layout)
        if len(names) == len(header):
            return [Declaration(name.strip()) for name in names]
    return list(map(Declaration, header))


def _read_colvars_header(names: list[str], layout: TableLayout) -> list[Declaration]:
    """Colvars gives no units. A prefix marks a bias, or a quantity that is derived from a variable."""
    if layout.separator == ",":
        raise InputError("The rows hold a vector, such as ( 1 , 2 , 3 ). Let Colvars write only scalar variables.")
    roles = [Role.OTHER if _COLVARS_DERIVED_PATTERN.fullmatch(name) else Role.UNKNOWN for name in names]
    # r_NAME is the extended coordinate to which a spring ties the variable NAME.
    extended_names = {f"r_{name}" for name in names}
    return [
        Declaration(name, Role.BIAS if _COLVARS_BIAS_PATTERN.fullmatch(name) or name in extended_names else role)
        for name, role in zip(names, roles, strict=True)
    ]


def _read_plumed_header(names: list[str], text: str) -> list[Declaration]:
    """PLUMED gives the domain of every periodic column, in lines such as `#! SET min_phi -pi`."""
    limits = {key: _parse_plumed_number(value) for key, value in re.findall(r"#!\s+SET\s+(\S+)\s+(\S+)", text)}
    periods = [limits.get(f"max_{name}", math.nan) - limits.get(f"min_{name}", math.nan) for name in names]
    if any(key.startswith("nbins_") for key in limits):
        raise InputError("This is a PLUMED grid, such as a free-energy surface. Give the output of PRINT instead.")
    declarations = []
    for name, period in zip(names, periods, strict=True):
        unit = "radians" if abs(period - math.tau) < 0.01 else "degrees" if period == 360 else None
        role = Role.ANGLE if unit else Role.UNKNOWN if all(map(math.isnan, periods)) else Role.OTHER
        declarations.append(Declaration(name, Role.BIAS if _PLUMED_BIAS_PATTERN.fullmatch(name) else role, unit))
    return declarations


def _parse_plumed_number(text: str) -> float:
    if not (match := re.fullmatch(r"([-+]?)(\d+\.?\d*)?\*?(pi)?", text, re.IGNORECASE)):
        return math.nan
    return float(match[1] + (match[2] or "1")) * (math.pi if match[3] else 1)


def _read_grace_header(text: str, column_count: int, set_index: int) -> list[Declaration]:
    title, x_label, y_label = (
        _remove_grace_markup(match[1]) if (match := re.search(rf'@\s*{key}\s+"(.*)"', text)) else ""
        for key in ("title", r"xaxis\s+label", r"yaxis\s+label")
    )
    if "Ramachandran" in title:
        if column_count > 2:
            raise InputError(
                "gmx rama writes a row for each residue. Use gmx chi -rama or -all, which write one for each frame."
            )
        return [Declaration("", Role.ANGLE, "degrees")] * column_count  # from gmx chi -rama, with no time
    if re.search("distribution|histogram|autocorrelation", title, re.IGNORECASE) or (
        x_label and not re.match(r"time|frame|step|t\b", x_label, re.IGNORECASE)
    ):
        raise InputError(
            f"The file plots {format_excerpt(title or y_label)} against {format_excerpt(x_label)}, and so has no row "
            "for each frame. gmx angle -type dihedral -ov -all writes the angles of each frame."
        )
    command = re.search(r"(gmx\S* angle|g_angle\S*)\s+-.*", text)
    if command and not re.search(r"-type\s+[dir]", command[0]):
        raise InputError("The file holds bond angles, which gmx angle writes by default. Run it with -type dihedral.")
    unit = "degrees" if "(deg" in y_label else "radians" if "(rad" in y_label else None
    series = Declaration("", Role.ANGLE, unit) if unit else Declaration("")
    declarations = [Declaration("time", Role.TIME), *[series] * (column_count - 1)]
    if title.casefold().startswith("average angle"):
        # gmx angle -all writes each angle after the mean. gmx gangle -oav, with a small "a", writes only means.
        mean_count = 1 if title.startswith("Average Angle") else column_count - 1
        has_members = column_count > 1 + mean_count
        mean = Declaration("average", Role.OTHER if has_members else Role.GROUP_MEAN, unit)
        declarations[1 : 1 + mean_count] = [mean if mean_count == 1 else replace(mean, name="")] * mean_count
    elif column_count == 2 and re.match("|".join(_GRACE_SYMBOLS.values()), title):
        declarations[1] = replace(series, name=title)  # gmx chi -all names the angle and the residue
    for series_index, legacy_index, name in _LEGEND_PATTERN.findall(text):
        if 0 < (index := int(series_index or legacy_index) - set_index + 1) < column_count:
            declarations[index] = replace(declarations[index], name=_remove_grace_markup(name))
    return declarations[:column_count]


def _remove_grace_markup(text: str) -> str:
    r"""Spell out Greek letters, and drop other escapes: `\xc\f{}\s1\N LYS2` becomes `chi1 LYS2`."""
    text = re.sub(r"\\[x8]([fywc])", lambda match: _GRACE_SYMBOLS[match[1]], text)
    return re.sub(r"\\(f\{[^}]*\}|[sSN4])", "", text).strip()
