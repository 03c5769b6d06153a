"""Builds a graph from darknet's .cfg and .weights, which OpenVINO cannot read."""
