"""Opening a capture, and loading it into a model."""
