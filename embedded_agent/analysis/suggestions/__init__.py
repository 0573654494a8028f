"""The smallest changes that make a draft fit: `nearest_fit.suggestions`."""
