"""What this project's plans share."""
