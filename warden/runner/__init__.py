"""The pytest plugin and its supervisor: find, order and run plans."""
