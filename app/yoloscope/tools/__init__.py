"""Jobs that measure or convert a model."""
