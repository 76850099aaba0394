"""Project settings, secrets and redaction."""
