"""Conditioning on a whole table, at hyperparameters that were learned on some of its rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import minimize

from ..data.rows import EncodedRows
from ..likelihoods.observations import Cavities, Sites
from ..readouts.latent import LatentReadout, prior_at
from ..solvers.basis import Basis, BasisPosterior, WeightedSums, weighted_sums
from ..solvers.exact import ExactPosterior
from ..solvers.latent_evidence import LatentEvidence
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.posterior import KernelPrior
from .approximations import DEFAULT_SIZES, FEWEST_ROWS_TO_CALIBRATE, approximation_notes, methods, validation_rows
from .training import LEARNING_ROWS, Options, Training

_NOTABLE_CHANGE = 1.4
"""In the noise: beyond this the table is conditioned on again."""


def conditioned(guide: LatentReadout, training: Training, options: Options) -> LatentReadout:
    """`guide` is the posterior given the rows that the hyperparameters were learned on."""
    has_groups, size = training.sample.groups is not None, options.approximation_size
    tried = methods(training, options.approximation, guide.sites.variances.shape[1])
    if guide.model.is_linear:
        tried = ("exact",) if has_groups and tried == ("exact",) else ("weights",)
    elif has_groups and len(tried) > 1:
        tried = ("inducing",)  # Rows of one group would vouch for each other in a validation.
    if guide.graph_rows >= training.count and tried[0] in ("exact", "weights"):
        return guide
    unseen = training.sample[~np.isin(training.sample.positions, guide.rows.positions)]
    unseen = unseen.at_most(min(validation_rows(training.count), 4_000))
    can_calibrate = len(unseen) >= FEWEST_ROWS_TO_CALIBRATE and not has_groups and not training.are_classes
    judges = unseen if len(unseen) >= FEWEST_ROWS_TO_CALIBRATE else training.subset(LEARNING_ROWS)
    candidates = (_given_all(guide, training, method, size) for method in tried)
    if not can_calibrate and len(tried) == 1:
        best = next(candidates)
    else:
        _, best, noise = max((_calibrated(each, judges) for each in candidates), key=lambda found: found[0])
        if can_calibrate and noise > _NOTABLE_CHANGE:
            # A subset holds few close pairs of rows, so its evidence can put the noise too near zero.
            scale = str(guide.likelihood.scale)
            guide = replace(guide, point=guide.point | {scale: np.asarray(guide.point[scale] * noise)})
            method = "weights" if guide.model.is_linear else best.approximation
            best = _calibrated(_given_all(guide, training, method, size), judges)[1]
        best = best if can_calibrate else replace(best, widening=np.ones(1))
    posterior = best.posterior
    detail = posterior.size if isinstance(posterior, NeighbourPosterior) else 0
    if isinstance(posterior, BasisPosterior) and posterior.basis.inducing is not None:
        detail = len(posterior.basis.inducing)
    notes = approximation_notes(best.approximation, detail, guide.graph_rows, training.count, len(tried) > 1)
    return replace(best, notes=best.notes + notes)


def _calibrated(readout: LatentReadout, rows: EncodedRows) -> tuple[float, LatentReadout, float]:
    """The leave-one-out score at the best widening, the readout with it, and the best factor on the noise alone."""
    cavities = readout.cavities(rows)
    observations, scale = readout.observations(rows, cavities.mean), readout.likelihood.scale

    def loss(latent: float, noise: float) -> float:
        point = readout.point | ({scale: readout.point[scale] * np.exp(noise / 2.0)} if scale else {})
        return -float(
            observations.tilted(point, Cavities(cavities.mean, cavities.variance * np.exp(latent))).log_mass.mean()
        )

    together = minimize(lambda x: loss(x[0], x[0]), [0.0], method="L-BFGS-B", bounds=[(-7.0, 7.0)])
    noise = 1.0
    if scale:
        apart = minimize(
            lambda x: loss(*x), [together.x[0] - 0.5, together.x[0] + 2.0], method="L-BFGS-B", bounds=[(-7.0, 20.0)] * 2
        )
        noise = float(np.exp((apart.x[1] - apart.x[0]) / 2.0)) if apart.fun < together.fun - 0.01 else 1.0
    return -float(together.fun), replace(readout, widening=np.exp(together.x)), noise


def _given_all(guide: LatentReadout, training: Training, method: str, size: int | None) -> LatentReadout:
    prior = prior_at(guide.model, guide.point)
    if method in ("weights", "inducing"):
        basis = Basis(prior.covariance)
        if method == "inducing":
            size = size or DEFAULT_SIZES[method]
            basis = Basis.through_points(prior.covariance, training.subset(max(3 * size // 2, LEARNING_ROWS)).Z, size)
        is_conjugate = guide.evidence().observations.exact_sites(guide.point) is not None
        # Sites are best placed against a narrow posterior, which the first pass provides.
        for _ in range(1 if is_conjugate or training.count <= 3 * len(guide.rows) else 2):
            guide = _through_basis(guide, training, prior, basis)
        return replace(guide, approximation="exact" if method == "weights" else method)
    assert training.everything is not None
    rows = training.everything()
    if method == "exact":
        cavities = guide.cavities(rows)
        observations = guide.observations(rows, cavities.mean)
        evidence = LatentEvidence(guide.model, rows.Z, observations, rows.groups, 1e-3 * len(rows), cavities)
        sites = observations.exact_sites(guide.point) or evidence.approximation(guide.point).sites
        del evidence
        posterior: ExactPosterior | NeighbourPosterior = ExactPosterior.of(prior, rows.Z, *sites, rows.groups)
    else:
        sites = _sites(guide, _group_sizes(training), rows)
        posterior = NeighbourPosterior(prior, rows.Z, sites.targets, size or DEFAULT_SIZES[method], sites.variances)
    return replace(
        guide, posterior=posterior, sites=sites, positions=rows.positions, is_whole=False, approximation=method
    )


def _through_basis(guide: LatentReadout, training: Training, prior: KernelPrior, basis: Basis) -> LatentReadout:
    sizes = _group_sizes(training)
    if len(training.sample) == training.count:
        sites = _sites(guide, sizes, training.sample)
        sums = weighted_sums(prior, basis, training.sample.Z, *sites)
        known = training.sample
    else:
        known = training.subset(3 * LEARNING_ROWS)
        sums, sites = (
            training.reduce(partial(_chunk_sums, guide, sizes, prior, basis), WeightedSums.merge),
            _sites(guide, sizes, known),
        )
    return replace(
        guide, posterior=BasisPosterior(prior, basis, sums), sites=sites, positions=known.positions, is_whole=False
    )


def _chunk_sums(
    guide: LatentReadout, group_size: float, prior: KernelPrior, basis: Basis, rows: EncodedRows
) -> WeightedSums:
    return weighted_sums(prior, basis, rows.Z, *_sites(guide, group_size, rows))


def _sites(guide: LatentReadout, group_size: float, rows: EncodedRows) -> Sites:
    """A solver that cannot hold the groups' effects counts each row for less instead (Kish's design effect)."""
    sites = guide.sites_for(rows)
    variances = np.broadcast_to(sites.variances, (len(rows), guide.sites.variances.shape[1]))
    return Sites(sites.targets, variances + group_size * float(guide.point.get("group_deviation", 0.0)) ** 2)


def _group_sizes(training: Training) -> float:
    """The size of a typical row's group in the whole table."""
    if training.sample.groups is None:
        return 0.0
    counts = np.unique(training.sample.groups, return_counts=True)[1]
    return 1.0 + float((counts * (counts - 1)).sum()) * training.count / len(training.sample) ** 2
