"""What a program marks with gatord's annotation library."""
