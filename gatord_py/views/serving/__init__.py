"""What a running server shows."""
