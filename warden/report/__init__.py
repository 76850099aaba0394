"""Renderings of a run's record."""
