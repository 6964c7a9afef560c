"""Every way of showing figures. Nothing here computes one."""
