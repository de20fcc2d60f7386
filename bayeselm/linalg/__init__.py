"""Dense linear algebra, on NumPy and SciPy alone."""
