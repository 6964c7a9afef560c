"""What a client runs, joined in bulk."""
