"""PyTorch checkpoints of YOLO models, read without PyTorch and without running anything that they name."""
