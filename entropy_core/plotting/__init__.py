"""Functions that convert results to plotly figures. No other package imports plotly."""
