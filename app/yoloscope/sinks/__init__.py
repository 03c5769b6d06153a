"""Where results go: records, labels, pictures and video."""
