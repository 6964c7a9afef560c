"""Options in, exit status out. A command imports what it needs when it runs, so that `--help` is quick."""
