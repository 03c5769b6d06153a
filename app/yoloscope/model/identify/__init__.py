"""What a graph is: hints, probing and class names."""
