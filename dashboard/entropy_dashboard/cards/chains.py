"""The live chains as inline SVG, which a browser redraws far faster than a plotly figure."""

import numpy as np

from entropy_core.plotting.style import GRID_COLOR, METHOD_COLORS
from entropy_dashboard.cards.elements import render_heading, render_note, render_paragraph
from entropy_dashboard.tasks.chain_frames import ChainFrame, ChainFrames

_MAX_SITE_COUNT = 200
_PROJECTION = np.array([[0.92, 0.17], [-0.40, 0.39], [0.0, -0.90]])
"""An orthographic view in which no two nearby lattice sites coincide."""


def render_chain_card(frames: ChainFrames, is_live: bool) -> str:
    """Render the latest frame while `is_live`, and afterwards both ends of the θ path."""
    if not (latest := frames.latest):
        return render_heading("Chains") + render_note("They appear here once the run starts.")
    displayed = [latest]
    if not is_live and frames.lowest and frames.highest and frames.lowest is not frames.highest:
        displayed = [frames.lowest, frames.highest]
    site_count = latest.matches.shape[1]
    columns = "site" if latest.fold is None else "move"
    subtitle = f"Each row is one chain, coloured where a {columns} matches the {latest.reference_name}."
    if site_count > _MAX_SITE_COUNT:
        subtitle += f" These are the first {_MAX_SITE_COUNT} of {site_count:,} sites."
    if latest.fold is not None:
        subtitle += " The grey fold is the target."
    frames_markup = f'<div class="el-chain-frames">{"".join(map(_render_frame, displayed))}</div>'
    return render_heading("Chains") + render_paragraph(subtitle, "el-subtitle") + frames_markup


def _render_frame(frame: ChainFrame) -> str:
    color = METHOD_COLORS["theta" if frame.is_on_theta_path else "anneal"]
    prefix = f"θ = {frame.theta:.3g}: " if frame.is_on_theta_path else ""
    label = render_paragraph(f"{prefix}{frame.matches.mean():.0%} match")
    images = _render_raster(frame.matches[:, :_MAX_SITE_COUNT], color)
    if frame.fold is not None and frame.target_fold is not None:
        images += _render_fold(frame.fold, frame.target_fold, color)
    return f'<div>{label}<div class="el-chain-frame">{images}</div></div>'


def _render_raster(matches: np.ndarray, color: str) -> str:
    """Draw each run of consecutive matches as one horizontal segment."""
    edges = np.diff(matches.astype(np.int8), prepend=0, append=0)
    (rows, starts), (_, stops) = np.nonzero(edges == 1), np.nonzero(edges == -1)
    segments = "".join(map("M{} {}H{}".format, starts.tolist(), rows.tolist(), stops.tolist()))
    return (
        f'<svg class="el-raster" role="img" aria-label="Matches by chain and site" style="background:{GRID_COLOR}" '
        f'viewBox="0 -0.5 {matches.shape[1]} {len(matches)}" preserveAspectRatio="none">'
        f'<path d="{segments}" stroke="{color}" shape-rendering="crispEdges"/></svg>'
    )


def _render_fold(coordinates: np.ndarray, target_coordinates: np.ndarray, color: str) -> str:
    projected = [(sites - sites.mean(axis=0)) @ _PROJECTION for sites in (target_coordinates, coordinates)]
    radius = max(np.abs(points).max() for points in projected) + 0.3
    lines = "".join(
        f'<polyline points="{" ".join(f"{x:.2f},{y:.2f}" for x, y in points)}" '
        f'stroke="{stroke}" stroke-width="{width}"/>'
        for points, stroke, width in zip(projected, ("#c3cad2", color), (0.3, 0.11), strict=True)
    )
    return (
        f'<svg class="el-fold" role="img" aria-label="One fold, over the target" fill="none" stroke-linejoin="round" '
        f'stroke-linecap="round" viewBox="{-radius:.2f} {-radius:.2f} {2 * radius:.2f} {2 * radius:.2f}">{lines}</svg>'
    )
