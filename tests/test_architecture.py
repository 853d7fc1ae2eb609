"""Imports point one way, and the public API is typed and documented."""

import ast
import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

import entropy_core

CORE = Path(__file__).parents[1] / "entropy_core"
LAYERS = [
    {
        "errors",
        "units",
        "threads",
        "streams",
        "arrays",
        "signatures",
        "formatting",
        "checks",
        "progress",
        "provenance",
        "references",
        "result",
    },
    {"inference"},
    {"sampling", "estimators"},
    {"methods"},
    {"potts", "lattice"},
    {"io"},
    {"inputs"},
    {"api", "comparison"},
    {"families"},
    {"sequence_sampling"},
    {"scans", "analysis", "tuning"},
    {"plotting"},
    {"cli"},
    {"__init__", "__main__"},
]
UI_PACKAGES = {"entropy_dashboard", "ipywidgets", "anywidget", "IPython", "voila"}
PARTS = sorted({path.relative_to(CORE).parts[0].removesuffix(".py") for path in CORE.rglob("*.py")})


def iterate_imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_part_imports_only_the_layers_below_it(part):
    level = next(level for level, layer in enumerate(LAYERS) if part in layer)
    allowed = {part}.union(*LAYERS[: max(level, 1)])
    for path in [*CORE.glob(f"{part}.py"), *CORE.glob(f"{part}/**/*.py")]:
        for package, *submodules in iterate_imports(path):
            assert package not in UI_PACKAGES, path
            assert package != "plotly" or part == "plotting", path
            assert package != "entropy_core" or submodules[0] in allowed, path


def test_no_code_compares_or_searches_display_text():
    display_text = r"(check\.name|\.finding|\.remedy|\.verdict|\.message|(snapshot|progress|step)\.description)"
    operation = r"( (==|!=|in|not in) [\"({]|\.(startswith|endswith|split)\()"
    use = re.compile(rf"{display_text}{operation}|\" in \w*{display_text}|\.phase [=!]= \"")
    paths = [*CORE.rglob("*.py"), *CORE.parent.glob("dashboard/**/*.py")]
    assert [(path.name, match[0]) for path in paths if (match := use.search(path.read_text()))] == []
    assert use.search('if check.name not in ("Weights", "Tails"):')


def test_every_public_name_has_a_docstring_and_is_in_the_reference():
    reference = (CORE.parent / "docs/api.md").read_text()
    assert [name for name in entropy_core.__all__ if f"`{name}`" not in reference] == []
    for name in entropy_core.__all__:
        value = getattr(entropy_core, name)
        assert not value.__doc__.startswith(f"{name}("), f"{name} has only a generated docstring"
        assert re.search(r"\n\s*(Parameters|Yields)\n", value.__doc__) or not inspect.isfunction(value), name


def test_every_setting_is_a_documented_keyword_of_entropy():
    parameters = inspect.signature(entropy_core.entropy).parameters
    assert all(parameters[field.name].default == field.default for field in fields(entropy_core.Settings))
    assert [name for name in parameters if name not in entropy_core.entropy.__doc__] == []
