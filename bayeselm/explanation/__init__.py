"""What a fitted model relies on: effects, importance and contributions."""
