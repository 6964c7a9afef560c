"""Trying the ways in which a target can run a model."""
