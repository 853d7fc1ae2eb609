"""The plot of a scan's table, at the import path that docs/scans.md shows."""

from entropy_core.plotting.scans import scan_figure

__all__ = ["scan_figure"]
