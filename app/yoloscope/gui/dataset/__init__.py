"""The data set view: a model's finds beside the labels, worst pictures first."""
