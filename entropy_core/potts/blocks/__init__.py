"""Block moves: exact updates of a few sites at once, where single-site updates face a barrier."""
