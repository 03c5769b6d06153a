"""Named models: list, download, verify and cache."""
