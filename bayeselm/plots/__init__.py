"""The report's figures, one by one. Each function returns a matplotlib `Figure` to restyle or save."""

from .comparison import plot_comparison, plot_learning_curves
from .contexts import plot_contexts
from .contrasts import plot_contrast
from .groups import plot_group_effects
from .inputs import plot_effects, plot_importance, plot_relevance
from .predictions import plot_calibration, plot_confusion, plot_predictions

__all__ = [
    "plot_calibration",
    "plot_comparison",
    "plot_confusion",
    "plot_contexts",
    "plot_contrast",
    "plot_effects",
    "plot_group_effects",
    "plot_importance",
    "plot_learning_curves",
    "plot_predictions",
    "plot_relevance",
]
