"""Runs a live classifier over gold rows, and checks model files against their contracts."""
