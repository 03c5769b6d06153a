"""Times models on devices."""
