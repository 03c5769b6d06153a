"""Builds DETR from its safetensors, which hold weights and no graph."""
