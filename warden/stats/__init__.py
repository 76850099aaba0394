"""Arrays in, numbers out: no files, no pytest, no database."""
