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
    line, marker, mode = trace.get("line", {}), trace.get("marker", {}), trace.get("mode", "")
    color = escape_text(trace.get("fillcolor") or marker.get("color") or line.get("color"))
    if "fillcolor" in trace or trace["type"] == "bar":
        return f'<rect y="2" width="22" height="8" fill="{color}" stroke="{escape_text(line.get("color", "none"))}"/>'
    dashes, glyph = _DASHES.get(line.get("dash"), "none"), _GLYPHS.get(str(marker.get("symbol")), "●")
    stroke = f'<path d="M0 6H22" stroke="{color}" stroke-width="2" stroke-dasharray="{dashes}"/>'
    symbol = f'<text x="11" y="10" text-anchor="middle" fill="{color}">{glyph}</text>'
    return stroke * ("lines" in mode) + symbol * ("markers" in mode)
