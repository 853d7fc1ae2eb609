"""A figure's title, subtitle and legend as HTML, which wraps at any width and cannot cover the data."""

import html

from entropy_core.plotting.style import Figure, PlotTrace
from entropy_dashboard.cards.elements import escape_text, render_heading, render_paragraph, render_prose

_GLYPHS = {
    "circle-open": "○",
    "square": "■",
    "diamond": "◆",
    "triangle-up": "▲",
    "triangle-left": "◄",
    "triangle-right": "►",
    "cross": "✚",
    "x": "✕",
    "star": "★",
}
_DASHES = {"dash": "5 3", "dot": "2 2"}


def render_figure_heading(figure: Figure) -> str:
    layout = figure["layout"]
    title, subtitle = (html.unescape(layout["meta"][name]) for name in ("title", "subtitle"))
    entries = "".join(
        f'<span><svg viewBox="0 0 22 12" aria-hidden="true">{_render_swatch(trace)}</svg>'
        f"{render_prose(html.unescape(trace['name']))}</span>"
        for trace in figure["data"]
        if layout["showlegend"] and trace.get("showlegend", True) and trace.get("name") and len(trace.get("x", ()))
    )
    legend = f'<p class="el-legend">{entries}</p>' if entries else ""
    return render_heading(title) + render_paragraph(subtitle, "el-subtitle") + legend


def _render_swatch(trace: PlotTrace) -> str:
    marker, mode = trace.get("marker", {}), trace.get("mode", "")
    if "fillcolor" in trace or trace["type"] == "bar":
        return f'<rect y="2" width="22" height="8" fill="{escape_text(trace.get("fillcolor") or marker["color"])}"/>'
    swatch = ""
    if "lines" in mode:
        color, dashes = escape_text(trace["line"]["color"]), _DASHES.get(trace["line"]["dash"], "none")
        swatch += f'<path d="M0 6H22" stroke="{color}" stroke-width="2" stroke-dasharray="{dashes}"/>'
    if "markers" in mode:
        glyph = _GLYPHS.get(str(marker.get("symbol")), "●")
        swatch += f'<text x="11" y="10" text-anchor="middle" fill="{escape_text(marker["color"])}">{glyph}</text>'
    return swatch
