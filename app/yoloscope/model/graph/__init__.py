"""Rewrites of a graph: another size, no decoding, fused preprocessing."""
