"""Encoding columns, and rows in memory, in chunks or on Dask."""
