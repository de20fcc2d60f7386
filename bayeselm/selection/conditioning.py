"""Conditioning on a whole table, at hyperparameters that were learned on some of its rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.optimize import OptimizeResult, minimize, minimize_scalar

from ..data.rows import ROWS_OF_EACH_CLASS, EncodedRows
from ..likelihoods.class_link import class_codes
from ..likelihoods.observations import Cavities, Sites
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
from .approximations import DEFAULT_SIZES, FEWEST_ROWS_TO_CALIBRATE, approximation_notes, methods, validation_rows
from .training import LEARNING_ROWS, Options, Training

_MOST_JUDGES, _ROUGH_BASIS, _ROWS_A_GUIDE_SERVES = 2_500, 500, 5
_NEGLIGIBLE_DETAIL = 0.02
"""As a share of a row's noise: inducing points stop being added when they leave less than this unexplained."""
_NOTABLE_CHANGE = 1.4
"""In the noise: beyond this the table is conditioned on again."""


def ways_to_try(guide: LatentReadout, training: Training, options: Options) -> tuple[str, ...]:
    has_groups = training.sample.groups is not None
    tried = methods(training, options.approximation, guide.sites.variances.shape[1])
    if guide.model.is_linear:
        return ("exact",) if has_groups and tried == ("exact",) else ("weights",)
    # Rows of one group would vouch for each other in a validation.
    return ("inducing",) if has_groups and len(tried) > 1 else tried


def conditioned(guide: LatentReadout, training: Training, options: Options, tried: tuple[str, ...]) -> LatentReadout:
    """`guide` is the posterior given the rows that the hyperparameters were learned on."""
    if guide.graph_rows >= training.count and tried[0] in ("exact", "weights"):
        return guide
    size = options.approximation_size
    unseen = training.sample[~np.isin(training.sample.positions, guide.rows.positions)]
    unseen = unseen.at_most(min(validation_rows(training.count), _MOST_JUDGES))
    has_judges = len(unseen) >= FEWEST_ROWS_TO_CALIBRATE
    can_calibrate = has_judges and training.sample.groups is None and not training.are_classes
    judges = unseen if has_judges else training.subset(LEARNING_ROWS)
    candidates = _candidates(guide, training, tried, size)
    if not can_calibrate and len(tried) == 1:
        best = next(candidates)
    else:
        judged = ((each, each.cavities(judges)) for each in candidates)
        best, cavities = min(judged, key=lambda pair: _best_widening(pair[0], judges, pair[1]).fun)
        if can_calibrate and (noise := _noise_factor(best, judges, cavities)) > _NOTABLE_CHANGE:
            # A subset holds few close pairs of rows, so its evidence can put the noise too near zero.
            scale = str(guide.likelihood.scale)
            guide = replace(guide, point=guide.point | {scale: np.asarray(guide.point[scale] * noise)})
            best = given_all(guide, training, "weights" if guide.model.is_linear else best.approximation, size)
            cavities = best.cavities(judges)
        best = calibrated(best, judges, cavities) if can_calibrate else best
    posterior = best.posterior
    detail = posterior.size if isinstance(posterior, NeighbourPosterior) else 0
    if isinstance(posterior, BasisPosterior) and posterior.basis.inducing is not None:
        detail = len(posterior.basis.inducing)
    was_chosen = len(ways_to_try(guide, training, options)) > 1
    notes = approximation_notes(best.approximation, detail, guide.graph_rows, training.count, was_chosen)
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


def _loss(readout: LatentReadout, rows: EncodedRows, cavities: Cavities) -> Callable[[float, float], float]:
    """The leave-one-out log loss, by the logarithms of factors on the latent variance and on that of the noise."""
    observations, scale = readout.observations(rows, cavities.mean), readout.likelihood.scale

    def loss(latent: float, noise: float) -> float:
        point = readout.point | ({scale: readout.point[scale] * np.exp(noise / 2.0)} if scale else {})
        widened = Cavities(cavities.mean, cavities.variance * np.exp(latent))
        return -float(observations.tilted(point, widened).log_mass.mean())

    return loss


def _best_widening(readout: LatentReadout, rows: EncodedRows, cavities: Cavities) -> OptimizeResult:
    loss = _loss(readout, rows, cavities)
    return minimize_scalar(lambda x: loss(x, x), bounds=(-7.0, 7.0), options={"xatol": 0.005})


def calibrated(readout: LatentReadout, rows: EncodedRows, cavities: Cavities) -> LatentReadout:
    return replace(readout, widening=np.exp([_best_widening(readout, rows, cavities).x]))


def _noise_factor(readout: LatentReadout, rows: EncodedRows, cavities: Cavities) -> float:
    """What the noise should be multiplied by, relative to the latent function's deviation."""
    if readout.likelihood.scale is None:
        return 1.0
    loss, together = _loss(readout, rows, cavities), _best_widening(readout, rows, cavities)
    start, bounds = [together.x - 0.5, together.x + 2.0], [(-7.0, 20.0)] * 2
    apart = minimize(lambda x: loss(*x), start, method="L-BFGS-B", bounds=bounds, tol=1e-4)
    return float(np.exp((apart.x[1] - apart.x[0]) / 2.0)) if apart.fun < together.fun - 0.01 else 1.0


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
