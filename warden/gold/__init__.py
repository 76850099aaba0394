"""Build a gold set and keep it honest: label, import, adjudicate, split, seal, leaks."""
