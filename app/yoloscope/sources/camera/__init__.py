"""Cameras that are plugged into this machine."""
