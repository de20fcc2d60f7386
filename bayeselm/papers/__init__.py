"""The data and experiments of the two papers."""
