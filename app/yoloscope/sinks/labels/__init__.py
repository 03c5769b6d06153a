"""Label files and data sets for training."""
