"""Scores a model on labelled pictures."""
