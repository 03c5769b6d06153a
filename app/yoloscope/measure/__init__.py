"""Benchmarks, accuracy, quantisation and driver diagnosis."""
