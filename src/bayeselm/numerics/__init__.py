"""Mathematics on plain arrays, with NumPy and SciPy only."""
