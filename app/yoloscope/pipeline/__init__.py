"""Threads, queues, clocks and statistics: the way of a frame, shared by both fronts."""
