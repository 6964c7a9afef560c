"""What went wrong while nobody watched. docs/incidents.md states the rules."""
