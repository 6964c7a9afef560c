"""What exists only for an Arm NN that uses its own socket, and so can be hurt by its server."""
