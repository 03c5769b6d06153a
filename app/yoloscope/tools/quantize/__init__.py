"""Makes a float model INT8."""
