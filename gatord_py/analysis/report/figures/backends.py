"""The backends that reports treat specially."""

REFERENCE_BACKEND = "CpuRef"
UNKNOWN_BACKEND = "unknown"
