"""What the server asks of a client."""
