"""The picture, and what is painted or drawn over it."""
