"""Reads a model file, works out what it is, and runs it on a device."""
