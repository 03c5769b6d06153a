"""Cameras, videos, streams and pictures in; video, JSON Lines and CSV out."""
