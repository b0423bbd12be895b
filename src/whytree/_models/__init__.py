"""One face for every model: its rows, its answers, claims as goals, and counterexamples."""
