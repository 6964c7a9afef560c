"""Statistics, findings, comparison and budgets, as plain data. Nothing here prints."""
