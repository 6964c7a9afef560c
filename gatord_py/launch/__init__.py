"""A server and a command together."""
