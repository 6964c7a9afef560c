"""Recording a capture, and making room in it."""
