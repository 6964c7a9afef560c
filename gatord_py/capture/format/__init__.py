"""What is on disk: the names of the files, the manifest, and segments."""
