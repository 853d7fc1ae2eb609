"""From an alignment to its family: filters, weights, the bound, the fit and its entropy."""
