"""Checks on code, databases, commands, HTTP and JSON, with have/want messages."""
