"""From an estimator's arguments to its members, and from those to their weighted mixture."""
