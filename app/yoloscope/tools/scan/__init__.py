"""`scan`: finds what appears in recordings, cuts it out, and reports on it."""
