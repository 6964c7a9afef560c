"""Running a bare model, with whatever a target has for it."""
