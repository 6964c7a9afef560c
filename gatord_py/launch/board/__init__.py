"""A board at the end of ssh or adb: reaching it, and the Python end of the agent that runs there."""
