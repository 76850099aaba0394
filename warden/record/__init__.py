"""The run record: its types and its files."""
