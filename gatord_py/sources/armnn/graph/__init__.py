"""What a client describes: its labels, networks, layers and workloads."""
