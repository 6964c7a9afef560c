"""Cutting a model by time."""
