"""The machines that a command can run on."""
