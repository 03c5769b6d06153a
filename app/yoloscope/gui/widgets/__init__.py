"""The theme, and the small parts that the window is built from."""
