"""The benchmark, in the window."""
