"""Readouts: inference from hidden states to targets."""
