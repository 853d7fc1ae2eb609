"""Every estimator on a model whose entropy is known."""
