"""Changing the set-up from the page."""
