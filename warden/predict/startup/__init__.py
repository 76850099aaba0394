"""The code that a Python `Program` runs as it starts."""
