"""Cameras and files behind an address."""
