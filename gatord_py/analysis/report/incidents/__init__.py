"""What went wrong while nobody watched. docs/reference/findings.md lists the kinds."""
