"""Taking bytes in: sockets, and the backlog of what is not yet decoded."""
