"""Active learning: choosing which rows to label, or which experiments to run, next."""

from .learner import ActiveLearner

__all__ = ["ActiveLearner"]
