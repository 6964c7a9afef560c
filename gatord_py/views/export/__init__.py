"""A capture in the formats of other tools. Each is written a slice at a time."""
