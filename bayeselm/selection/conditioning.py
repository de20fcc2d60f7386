"""Conditioning on a whole table, at hyperparameters that were learned on some of its rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..data.rows import ROWS_OF_EACH_CLASS, EncodedRows
from ..likelihoods.class_link import class_codes
from ..likelihoods.observations import Sites
from ..linalg.arrays import blocks
from ..linalg.threads import threaded
from ..readouts.base import CHUNK_ROWS
from ..readouts.latent import LatentReadout, prior_at
from ..solvers.basis import Basis, BasisPosterior, WeightedSums, weighted_sums
from ..solvers.exact import ExactPosterior
from ..solvers.latent_evidence import LatentEvidence
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.posterior import KernelPrior
from ..stages import stage
from .approximations import DEFAULT_SIZES, FEWEST_ROWS_TO_CALIBRATE, approximation_notes, validation_rows
from .training import LEARNING_ROWS, Training
from .widening import Validation

_MOST_JUDGES, _ROUGH_BASIS, _ROWS_A_GUIDE_SERVES = 2_500, 500, 5
_NEGLIGIBLE_DETAIL = 0.02
"""As a share of a row's noise: inducing points stop being added when they leave less than this unexplained."""
_NOTABLE_CHANGE = 1.4
"""In the noise: beyond this the table is conditioned on again."""


class Route(NamedTuple):
    """How a table is to be conditioned on."""

    methods: tuple[str, ...]
    """The best of these is kept."""
    was_chosen: bool
    needs_more_rows: bool = True
    """Whether the hyperparameters would gain from more rows than the pilot's."""


def conditioned(guide: LatentReadout, training: Training, size: int | None, route: Route) -> LatentReadout:
    """`guide` is the posterior given the rows that the hyperparameters were learned on."""
    if guide.graph_rows >= training.count and route.methods[0] in ("exact", "weights"):
        return guide
    unseen = training.sample[~np.isin(training.sample.positions, guide.rows.positions)]
    unseen = unseen.at_most(min(validation_rows(training.count), _MOST_JUDGES))
    has_judges = len(unseen) >= FEWEST_ROWS_TO_CALIBRATE
    can_calibrate = has_judges and training.sample.groups is None and not training.are_classes
    judges = unseen if has_judges else training.subset(LEARNING_ROWS)
    candidates = _candidates(guide, training, route.methods, size)
    if not can_calibrate and len(route.methods) == 1:
        best = next(candidates)
    else:
        validation = min((Validation(each, judges) for each in candidates), key=lambda each: each.least_loss)
        if can_calibrate and (noise := validation.noise_factor()) > _NOTABLE_CHANGE:
            # A subset holds few close pairs of rows, so its evidence can put the noise too near zero.
            scale = str(guide.likelihood.scale)
            guide = replace(guide, point=guide.point | {scale: np.asarray(guide.point[scale] * noise)})
            method = "weights" if guide.model.is_linear else validation.readout.approximation
            validation = Validation(given_all(guide, training, method, size), judges)
        best = validation.calibrated if can_calibrate else validation.readout
    posterior = best.posterior
    detail = posterior.size if isinstance(posterior, NeighbourPosterior) else 0
    if isinstance(posterior, BasisPosterior) and posterior.basis.inducing is not None:
        detail = len(posterior.basis.inducing)
    notes = approximation_notes(best.approximation, detail, guide.graph_rows, training.count, route.was_chosen)
    return replace(best, notes=best.notes + notes)


def _candidates(
    guide: LatentReadout, training: Training, tried: tuple[str, ...], size: int | None
) -> Iterator[LatentReadout]:
    """Inducing points go first: if fewer of them explain everything, neighbours have nothing to add."""
    for method in sorted(tried):
        stage(f"Conditioning on all {training.count:,} rows")
        yield (found := given_all(guide, training, method, size))
        if isinstance(found.posterior, BasisPosterior) and len(found.posterior.weights) < DEFAULT_SIZES["inducing"]:
            return


def given_all(guide: LatentReadout, training: Training, method: str, size: int | None) -> LatentReadout:
    prior = prior_at(guide.model, guide.point)
    if method in ("weights", "inducing"):
        basis = rough = Basis(prior.covariance)
        if method == "inducing":
            noise = np.quantile(guide.sites.variances, 0.1) / prior.signal_variance[0]
            enough, size = 0.0 if size else _NEGLIGIBLE_DETAIL * noise, size or DEFAULT_SIZES[method]
            basis = Basis.through_points(prior.covariance, training.subset(3 * size // 2).Z, size, enough)
            rough = basis.first(_ROUGH_BASIS)
        if _needs_guide(guide):
            guide = _cheaper(guide, training, prior, rough)
        return replace(
            _through_basis(guide, training, prior, basis), approximation="exact" if method == "weights" else method
        )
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
        placer = guide
        if _needs_guide(guide) and len(guide.rows) > 2 * _ROUGH_BASIS and len(rows) > 10 * len(guide.rows):
            placer = _cheaper(
                guide, training, prior, Basis.through_points(prior.covariance, guide.rows.Z, _ROUGH_BASIS)
            )
        sites = _sites(placer, _group_sizes(training), rows)
        posterior = NeighbourPosterior(prior, rows.Z, sites.targets, size or DEFAULT_SIZES[method], sites.variances)
    return replace(
        guide, posterior=posterior, sites=sites, positions=rows.positions, is_whole=False, approximation=method
    )


def _needs_guide(guide: LatentReadout) -> bool:
    """Whether a row's site depends on the latent function."""
    return guide.noise is not None or guide.evidence().observations.exact_sites(guide.point) is None


def _cheaper(guide: LatentReadout, training: Training, prior: KernelPrior, basis: Basis) -> LatentReadout:
    """A guide for a long pass. Sites are best placed against a narrow posterior, which a first pass provides."""
    if training.count <= _ROWS_A_GUIDE_SERVES * len(guide.rows):
        return guide
    guide = replace(guide, posterior=BasisPosterior.of(prior, basis, guide.rows.Z, *guide.sites))
    sample = training.sample
    # The sample holds a rare class too often, but is true to any other table.
    if not training.are_classes or np.bincount(class_codes(sample.Y)).min() > ROWS_OF_EACH_CLASS:
        training = Training.of_rows(training.layers, sample, training.are_classes, training.coords)
    return _through_basis(guide, training, prior, basis)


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
    found = threaded(lambda part: guide.sites_for(rows[part]), blocks(len(rows), CHUNK_ROWS))
    targets, variances = map(np.concatenate, zip(*found, strict=True))
    variances = np.broadcast_to(variances, (len(rows), guide.sites.variances.shape[1]))
    return Sites(targets, variances + group_size * float(guide.point.get("group_deviation", 0.0)) ** 2)


def _group_sizes(training: Training) -> float:
    """The size of a typical row's group in the whole table."""
    if training.sample.groups is None:
        return 0.0
    counts = np.unique(training.sample.groups, return_counts=True)[1]
    return 1.0 + float((counts * (counts - 1)).sum()) * training.count / len(training.sample) ** 2
