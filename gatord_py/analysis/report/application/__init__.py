"""The whole application: its threads, and the stages that it marks itself."""
