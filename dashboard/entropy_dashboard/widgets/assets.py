"""The page's JavaScript and CSS."""

from importlib.resources import files


def read_asset(name: str) -> str:
    # Return text, because anywidget starts a file watcher when it is given a path.
    return files("entropy_dashboard").joinpath("static", name).read_text(encoding="utf-8")
