"""Joint draws of the latent function, at any number of rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..linalg.arrays import Array, Indices, blocks, gram, matmul, subset
from .forecast import Distribution

MOST_EXACT_ROWS, _ANCHORS, _CHUNK_ROWS = 2_000, 400, 600

JointCovariance = Callable[[Any, int, int], tuple[Array, Array]]
"""From some of the rows, a component and a latent function, to their covariance and a root of its far-reaching part."""


class Mates(NamedTuple):
    """Which rows belong together."""

    groups: Indices | None = None
    strangers: Sequence[Indices] = ()
    """For some columns, a number for each category that the model does not know, and else -1."""

    def unknown_effects(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Standard normal draws (n, rows, latents), which the rows of one unknown category share."""
        own, total, count = rng.normal(size=shape), np.zeros(shape), np.zeros((shape[1], 1))
        for codes in self.strangers:
            is_strange = (codes >= 0)[:, None]
            total += is_strange * rng.normal(size=(shape[0], codes.max() + 1 or 1, shape[2]))[:, codes]
            count += is_strange
        return np.where(count > 0.0, total / np.sqrt(np.maximum(count, 1.0)), own)


NO_MATES = Mates()


def latent_normals(
    forecast: Distribution,
    components: Indices,
    rng: np.random.Generator,
    covariance: JointCovariance | None = None,
    mates: Mates = NO_MATES,
) -> Array:
    """Standard normal draws (n, rows, latents), with the rows' correlation if their covariance is given."""
    lead, n_rows = forecast.lead, forecast.shape[1]
    standard = np.moveaxis(rng.normal(size=(forecast.n_latents, len(components), n_rows)), 0, -1)
    if covariance is None or not lead.latent_variances.any():
        return standard
    for latent in range(forecast.n_latents):
        if n_rows > MOST_EXACT_ROWS:
            standard[..., latent] = _in_chunks(standard[..., latent], covariance, latent, mates.groups, rng)
            continue
        for component in np.unique(components):
            root = _root(covariance(slice(None), component, latent)[0])
            root /= np.maximum(linalg.norm(root, axis=1, keepdims=True), 1e-300)
            standard[components == component, :, latent] = matmul(standard[components == component, :, latent], root.T)
    if lead.own_variances is None:
        return standard
    share = np.clip(lead.own_variances / (lead.latent_variances + 1e-300), 0.0, 1.0)[components]
    share = share if share.shape[2] == standard.shape[2] else share[..., :1]
    return np.sqrt(1.0 - share) * standard + np.sqrt(share) * mates.unknown_effects(standard.shape, rng)


def joint_normals(
    forecast: Distribution,
    components: Indices,
    rng: np.random.Generator,
    covariances: Sequence[JointCovariance],
    mates: Mates = NO_MATES,
) -> list[Array]:
    """`latent_normals` for each member, with its own correlation. Trees take the first member's.

    The members learned from the same rows, so they err together: they share their random numbers or, where the rows
    are drawn in chunks, their draws are paired by the rank of their means.
    """
    n_members = len(forecast.weighted_members)
    if len(covariances) == 1:
        return [latent_normals(forecast, components, rng, covariances[0], mates)] * n_members
    seed = rng.integers(2**63)
    first, *others = (
        latent_normals(each, components, np.random.default_rng(seed), covariance, mates)
        for each, covariance in zip(forecast.bayesian, covariances, strict=True)
    )
    if forecast.shape[1] > MOST_EXACT_ROWS:
        ranks = np.argsort(np.argsort(first[..., 0].mean(axis=1)))
        others = [each[np.argsort(each[..., 0].mean(axis=1))[ranks]] for each in others]
    return [first, *others] + [first] * (n_members - len(covariances))


def _root(covariance: Array) -> Array:
    """The symmetric root copes with repeated rows, and gives similar covariances similar draws."""
    values, vectors = linalg.eigh(covariance, driver="evd", check_finite=False)
    return matmul(vectors * np.sqrt(np.maximum(values, 0.0)), vectors.T)


def _in_chunks(
    own: Array, covariance: JointCovariance, latent: int, groups: Indices | None, rng: np.random.Generator
) -> Array:
    """In time and memory linear in the rows, by the first component's correlation.

    All rows share the far-reaching part, and the values at a few anchor rows. What is left is drawn chunk by chunk, and
    the rows of a group lie in the same chunk.
    """
    n_draws, n_rows = own.shape
    anchors, found = subset(np.arange(n_rows), _ANCHORS), np.empty_like(own)
    order = np.arange(n_rows) if groups is None else np.argsort(groups, kind="stable")
    matrix, root = covariance(anchors, 0, latent)
    values, vectors = linalg.eigh(matrix - gram(root.T), driver="evd")
    kept = values > 1e-8 * matrix.diagonal().max()
    whitener = vectors[:, kept] / np.sqrt(values[kept])
    shared = rng.normal(size=(n_draws, root.shape[1] + kept.sum()))
    for chunk in blocks(n_rows, _CHUNK_ROWS):
        rows = order[chunk]
        matrix, root = covariance(np.r_[anchors, rows], 0, latent)
        (at_anchors, root), (across, within) = np.vsplit(root, [_ANCHORS]), np.hsplit(matrix[_ANCHORS:], [_ANCHORS])
        loadings = np.hstack([root, matmul(across - matmul(root, at_anchors.T), whitener)])
        rest = _root(within - gram(loadings.T))
        deviations = np.sqrt((loadings**2).sum(axis=1) + (rest**2).sum(axis=1) + 1e-300)
        found[:, rows] = (matmul(shared, loadings.T) + matmul(own[:, rows], rest.T)) / deviations
    return found
