"""The one renderer of overlays."""
