"""Turns each exporter's metadata into hints, and decides which of them to believe."""
