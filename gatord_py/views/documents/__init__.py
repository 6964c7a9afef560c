"""Reports and verdicts as paragraphs and tables, for the terminal, Markdown and pages."""
