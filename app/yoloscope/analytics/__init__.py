"""The tracker, and counting across lines and in zones."""
