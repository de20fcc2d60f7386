"""Comparing models by their predictions of rows that they have not seen."""
