"""The context mixtures as one PyMC graph. `numerics.mixture` finds this density's mode by EM."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy.special import multigammaln

from ..hidden.clustering.mixture import Mixture, MixturePrior
from ..linalg.arrays import Array, Tensor


def mixture_model(
    Z: Array, memberships: Array, priors: Sequence[MixturePrior], start: Sequence[Mixture], native: bool = False
) -> pm.Model:
    """The posterior of `weights`, `means` and `precisions` given rows Z (n, d) with memberships f (c, n).

    Its log likelihood is Σₖₙ fₖₙ log Σⱼ αₖⱼ N(zₙ | μₖⱼ, Λₖⱼ⁻¹). The model starts at `start`, because from PyMC's
    symmetric default an optimiser never separates the components. Cost O(nud) for u components, or O(nud²) if full.
    """
    n_clusters, d = start[0].means.shape
    coords = {"context": range(len(priors)), "cluster": range(n_clusters), "input": range(d), "input_": range(d)}
    with pm.Model(coords=coords) as model:
        weights = _weights(priors, start)
        if priors[0].covariance == "full":
            precisions, means = _full_components(priors, start)
        else:
            precisions, means = _diagonal_components(priors, start)
        densities = (_native_densities if native else _densities)(Z, weights, means, precisions)
        pm.Potential("weighted_likelihood", (memberships * densities).sum())
    return model


def _by_context(priors: Sequence[MixturePrior], name: str) -> Array:
    """One setting of each prior, shaped (c, 1, 1) or (c, 1, d) to broadcast over clusters and inputs."""
    return np.array([getattr(prior, name) for prior in priors]).reshape(len(priors), 1, -1)


def _weights(priors: Sequence[MixturePrior], start: Sequence[Mixture]) -> Tensor:
    initial = np.array([mixture.weights for mixture in start])
    if initial.shape[1] == 1:
        return pm.Deterministic("weights", pt.ones(initial.shape), dims=("context", "cluster"))
    concentration = np.ones_like(initial) + _by_context(priors, "strength")[:, 0]
    return pm.Dirichlet("weights", concentration, initval=initial, dims=("context", "cluster"))


def _diagonal_components(priors: Sequence[MixturePrior], start: Sequence[Mixture]) -> tuple[Tensor, Tensor]:
    """Normal-gamma components. The shapes allow for the ½ log|Λ| that the means' prior contributes."""
    strength, variance = _by_context(priors, "strength"), _by_context(priors, "variance")
    initial = 1.0 / np.array([mixture.covariances for mixture in start])
    if priors[0].covariance == "spherical":
        d = initial.shape[2]
        shape, rate = 1.0 + d * (strength - 1.0) / 2.0, d * strength * variance / 2.0
        shared = pm.Gamma(
            "precisions", shape[..., 0], rate[..., 0], initval=initial[..., 0], dims=("context", "cluster")
        )
        precisions = shared[..., None] * np.ones(d)
    else:
        shape, rate = (strength + 1.0) / 2.0, strength * variance / 2.0
        precisions = pm.Gamma("precisions", shape, rate, initval=initial, dims=("context", "cluster", "input"))
    means = pm.Normal(
        "means",
        _by_context(priors, "mean"),
        sigma=(_by_context(priors, "mean_strength") * precisions) ** -0.5,
        initval=np.array([mixture.means for mixture in start]),
        dims=("context", "cluster", "input"),
    )
    return precisions, means


def _full_components(priors: Sequence[MixturePrior], start: Sequence[Mixture]) -> tuple[Tensor, Tensor]:
    """Normal-Wishart components: Λ has d + s degrees of freedom and scale I/(sψ).

    The densities are written out because PyMC 5 cannot sample its Wishart, and Bartlett's decomposition would
    move the mode.
    """
    strength, variance, mean_strength = (
        _by_context(priors, name)[..., 0] for name in ("strength", "variance", "mean_strength")
    )
    initial = np.array([mixture.means for mixture in start])
    d = initial.shape[2]
    precisions = pm.Flat(
        "precisions",
        initval=np.linalg.inv([mixture.covariances for mixture in start]),
        default_transform=PositiveDefinite(d),
        dims=("context", "cluster", "input", "input_"),
    )
    means = pm.Flat("means", initval=initial, dims=("context", "cluster", "input"))
    freedom, rate = d + strength, strength * variance
    log_determinants = _log_determinants(precisions)
    wishart = (
        0.5 * (freedom - d - 1.0) * log_determinants
        - 0.5 * rate * (precisions * np.eye(d)).sum(axis=(-2, -1))
        + (0.5 * freedom * d * np.log(rate / 2.0) - multigammaln(freedom / 2.0, d))
    )
    offsets = means - _by_context(priors, "mean")
    normal = 0.5 * (
        log_determinants
        + d * np.log(mean_strength / (2.0 * np.pi))
        - mean_strength * (offsets[..., :, None] * precisions * offsets[..., None, :]).sum(axis=(-2, -1))
    )
    pm.Potential("normal_wishart_prior", (wishart + normal).sum())
    return precisions, means


def _log_determinants(precisions: Tensor) -> Tensor:
    if precisions.ndim == 3:
        return pt.log(precisions).sum(axis=-1)
    return 2.0 * pt.log(pt.diagonal(pt.linalg.cholesky(precisions), axis1=-2, axis2=-1)).sum(axis=-1)


def _densities(Z: Array, weights: Tensor, means: Tensor, precisions: Tensor) -> Tensor:
    """Each context's log density (c, n), with the quadratic forms expanded into two matrix products."""
    n, d = Z.shape
    if precisions.ndim == 3:
        pulls, products = precisions * means, Z**2
    else:
        pulls = (precisions * means[..., None, :]).sum(axis=-1)
        products = (Z[:, :, None] * Z[:, None]).reshape(n, -1)
    varying = pulls.reshape((-1, d)) @ Z.T - 0.5 * precisions.reshape((-1, products.shape[1])) @ products.T
    constant = pt.log(weights) + 0.5 * (
        _log_determinants(precisions) - (pulls * means).sum(axis=-1) - d * np.log(2.0 * np.pi)
    )
    exponents = varying.reshape((means.shape[0], means.shape[1], n)) + constant[..., None]
    peaks = pt.max(exponents, axis=1)
    return peaks + pt.log(pt.exp(exponents - peaks[:, None]).sum(axis=1))


def _native_densities(Z: Array, weights: Tensor, means: Tensor, precisions: Tensor) -> Tensor:
    """The same, in PyMC's own distributions."""
    tau = precisions[..., None] * np.eye(Z.shape[1]) if precisions.ndim == 3 else precisions
    return pm.logp(pm.Mixture.dist(weights, pm.MvNormal.dist(means, tau=tau)), Z[:, None]).T


class PositiveDefinite(Transform):
    """Between matrices Λ = LLᵀ (…, d, d) and the entries of L, with logarithms on its diagonal (…, d(d + 1)/2)."""

    name = "cholesky"
    ndim_supp = 2

    def __init__(self, d: int) -> None:
        self._rows, self._columns = np.tril_indices(d)
        self._on_diagonal = self._rows == self._columns
        self._places = np.zeros((d, d), dtype=int)
        self._places[self._rows, self._columns] = np.arange(len(self._rows))

    def forward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        entries = pt.linalg.cholesky(value)[..., self._rows, self._columns]
        return pt.where(self._on_diagonal, pt.log(pt.where(self._on_diagonal, entries, 1.0)), entries)

    def backward(self, value: Tensor, *inputs: Tensor) -> Tensor:
        entries = pt.where(self._on_diagonal, pt.exp(value * self._on_diagonal), value)
        root = entries[..., self._places] * np.tri(len(self._places))
        return (root[..., :, None, :] * root[..., None, :, :]).sum(axis=-1)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        d = len(self._places)
        return d * np.log(2.0) + (value * (self._on_diagonal * (d + 1.0 - self._rows))).sum(axis=-1)
