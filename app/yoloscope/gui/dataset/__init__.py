"""The data set view: a model's detections beside the labels, worst pictures first."""
