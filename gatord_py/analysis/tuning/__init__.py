"""Which way to run a model is fastest, and whether its answers are still right."""
