"""The protocol of gatord's annotation library."""
