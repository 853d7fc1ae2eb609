"""Export of notebooks to self-contained HTML: `python -m entropy_dashboard.export --output DIRECTORY NOTEBOOK...`"""

import html
from pathlib import Path

import click
import nbformat
from latex2mathml.converter import convert as convert_to_mathml
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments.formatters import HtmlFormatter

from entropy_core.plotting.serialization import render_figure_html
from entropy_dashboard.widgets.assets import read_asset

_FIGURE_TYPE, _WIDGET_TYPE = "application/vnd.plotly.v1+json", "application/vnd.jupyter.widget-view+json"
_WIDGET_NOTE = '<p class="panel-note">In JupyterLab, an interactive panel appears here.</p>'


class _MathMLRenderer(IPythonRenderer):
    """Writes formulas as MathML, which browsers display without MathJax."""

    def block_math(self, body: str) -> str:
        return convert_to_mathml(body, display="block")

    def inline_math(self, body: str) -> str:
        return convert_to_mathml(body)


def _render_markdown(source: str) -> str:
    return MarkdownWithMath(renderer=_MathMLRenderer(escape=False, exclude_anchor_links=True)).render(source)


def render_notebook(notebook: nbformat.NotebookNode, title: str) -> str:
    """Return an executed notebook as a page that needs no network. Its outputs are converted in place."""
    is_first_figure = True
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        if figure := output.get("data", {}).get(_FIGURE_TYPE):
            output.data = {"text/html": render_figure_html(figure, include_library=is_first_figure)}
            is_first_figure = False
        elif _WIDGET_TYPE in output.get("data", {}):
            output.data = {"text/html": _WIDGET_NOTE}
    notebook.metadata.pop("widgets", None)
    # The notebook has just been executed, so it is trusted; nbconvert's sanitizer would escape the MathML.
    filters = {"markdown2html": _render_markdown, "clean_html": lambda markup: markup}
    exporter = HTMLExporter(
        template_name="basic", filters=filters, exclude_input_prompt=True, exclude_output_prompt=True
    )
    body, _ = exporter.from_notebook_node(notebook)
    style = HtmlFormatter().get_style_defs(".highlight") + read_asset("notebook.css")
    head = (
        f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{html.escape(title)}</title>'
    )
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{style}</style></head><body>{body}</body></html>\n'


@click.command()
@click.option("--output", "output_directory", type=click.Path(file_okay=False, path_type=Path), required=True)
@click.argument("notebook_paths", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(output_directory: Path, notebook_paths: tuple[Path, ...]) -> None:
    """Execute notebooks, and write each as one HTML file with its figures."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for path in notebook_paths:
        notebook = nbformat.read(path, 4)
        NotebookClient(notebook, resources={"metadata": {"path": path.parent}}).execute()
        destination = output_directory / f"{path.stem}.html"
        destination.write_text(render_notebook(notebook, path.stem.replace("_", " ")), encoding="utf-8")
        click.echo(f"Wrote {destination}")


if __name__ == "__main__":
    main()
