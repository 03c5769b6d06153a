"""The one way of a frame, under every front: source, detector, postprocessing, sinks."""
