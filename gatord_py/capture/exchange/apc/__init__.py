"""gatord's own capture format."""
