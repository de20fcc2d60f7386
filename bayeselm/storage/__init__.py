"""Saved models. docs/model-format.md describes the file."""
