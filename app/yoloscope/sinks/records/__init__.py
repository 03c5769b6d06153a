"""Results and events as JSON Lines, CSV and COCO."""
