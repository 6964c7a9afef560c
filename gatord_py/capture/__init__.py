"""Captures on disk: writing the folder, and reading it, a bare stream or an .apc folder into a model."""
