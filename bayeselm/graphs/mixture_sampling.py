"""Sampling the context mixtures, and undoing the swaps of labels that would spoil means and diagnostics."""

from collections.abc import Sequence
from typing import Any

import arviz_stats
import numpy as np
from xarray import Dataset, DataTree

from ..errors import SamplingWarning, warn
from ..graphs.backend import pm
from ..hidden.clustering.mixture import Mixture, matching_order
from ..linalg.arrays import Array
from .nuts import read_options, run_nuts

_VARIABLES = ["weights", "means", "precisions"]
_WORST_R_HAT = 1.05
_DEFAULTS = {"draws": 500, "tune": 500, "chains": 4}


def sample_mixtures(
    model: pm.Model, modes: Sequence[Mixture], sampler_kwargs: dict[str, Any]
) -> tuple[list[Mixture], DataTree]:
    """Each context's posterior mean mixture, and the draws, with components in the order of `modes`."""
    # Every chain starts at the mode. Jitter would send them to other local modes, which no relabelling can reconcile.
    tree = run_nuts(model, _DEFAULTS | read_options(sampler_kwargs))
    posterior = aligned(tree["posterior"].to_dataset()[_VARIABLES], modes)
    statistics = tree["sample_stats"].to_dataset()
    _warn_if_unsettled(posterior, int(statistics["diverging"].sum()))
    weights, means, covariances = (part.mean(axis=(0, 1)) for part in _parts(posterior))
    mixtures = [Mixture(*parts) for parts in zip(weights, means, covariances, strict=True)]
    return mixtures, DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})


def _parts(posterior: Dataset) -> tuple[Array, Array, Array]:
    """Weights, means and covariances, each with leading axes (chain, draw, context, cluster)."""
    weights, means, precisions = (posterior[name].to_numpy() for name in _VARIABLES)
    if precisions.ndim > means.ndim:
        return weights, means, np.linalg.inv(precisions)
    return weights, means, np.ones_like(means) / precisions.reshape(*weights.shape, -1)


def aligned(posterior: Dataset, modes: Sequence[Mixture]) -> Dataset:
    """The draws, with each context's components reordered in each draw to match that context's mode."""
    weights, means, covariances = _parts(posterior)
    orders = np.empty(weights.shape, dtype=int)
    for place in np.ndindex(weights.shape[:3]):
        orders[place] = matching_order(modes[place[2]], Mixture(weights[place], means[place], covariances[place]))
    places = (*np.indices(orders.shape)[:3], orders)
    return posterior.copy(data={name: posterior[name].to_numpy()[places] for name in _VARIABLES})


def _warn_if_unsettled(posterior: Dataset, divergences: int) -> None:
    faults = [f"{divergences} transitions diverged"] if divergences else []
    if posterior.sizes["chain"] > 1 and posterior.sizes["draw"] >= 4:
        worst = float(arviz_stats.rhat(posterior[["means", "precisions"]]).to_dataarray().max())
        if worst > _WORST_R_HAT:
            faults.append(f"R-hat reaches {worst:.2f} after aligning the components")
    if faults:
        warn(
            f"The context mixture's draws are doubtful: {' and '.join(faults)}. "
            "Use fewer clusters, or raise draws and target_accept in sampler_kwargs.",
            SamplingWarning,
        )
