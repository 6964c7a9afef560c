"""Serving programs that use gatord's annotation library."""
