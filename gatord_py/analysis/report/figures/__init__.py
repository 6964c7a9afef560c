"""Statistics of inferences and counters."""
