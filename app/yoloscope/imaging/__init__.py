"""Decoded pictures: video frames, JPEG, HDR and orientation."""
