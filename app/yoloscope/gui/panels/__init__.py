"""The pages of the side panel. Each has `refresh` for a change of state, and `follow` for the passing frames."""
