"""The probability that a normal variable falls in an interval: censored values and classes both rest on it."""

import numpy as np
from scipy.special import log_ndtr

from ..linalg.arrays import LOG_TWO_PI, Array
from .base import Tilted


def normal_interval(low: Array, high: Array, mean: Array, variance: Array) -> Tilted:
    """log P(low < x < high) for x ~ N(mean, variance), with its derivatives. Either end may be infinite."""
    deviation = np.sqrt(variance)
    lower, upper = (np.clip((end - mean) / deviation, -1e6, 1e6) for end in (low, high))
    # Reflected into the left tail, where the distribution function keeps its precision.
    sign = np.where(lower + upper > 0.0, -1.0, 1.0)
    lower, upper = np.minimum(sign * lower, sign * upper), np.maximum(sign * lower, sign * upper)
    log_upper = log_ndtr(upper)
    log_mass = log_upper + np.log(np.maximum(-np.expm1(log_ndtr(lower) - log_upper), 1e-300))
    at_lower, at_upper = (np.exp(-0.5 * (end**2 + LOG_TWO_PI) - log_mass) for end in (lower, upper))
    slope = at_lower - at_upper
    curvature = np.clip(lower * at_lower - upper * at_upper - slope**2, -1.0, 0.0)
    return Tilted(log_mass, sign * slope / deviation, curvature / variance)
