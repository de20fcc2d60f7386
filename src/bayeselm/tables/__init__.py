"""Reading and writing files, and turning columns into numbers."""
