"""Conditioning on a whole table, at given hyperparameters."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..budget import Budget
from ..gp.basis import Basis, Sums
from ..gp.neighbours import NeighbourPosterior
from ..gp.partition import Partition
from ..gp.posterior import Posterior
from ..gp.process import latents_by_factor
from ..gp.propagation import propagate
from ..graphs.optimise import best_start, maximise
from ..likelihoods.observations import Cavities, Sites
from ..linalg.arrays import blocks, row_norms
from ..linalg.threads import threaded
from ..table.rows import ROWS_OF_EACH_CLASS, EncodedRows, Inputs
from ..table.targets import class_codes
from ..training import Training
from .bayesian import AnyPosterior, BayesianMember
from .factors import all_indicators, crossed_indicators, n_crossed_groups, unheld_variance

_CHUNK_ROWS, _SWEEPS = 2_048, 2
_NEGLIGIBLE_DETAIL = 0.02
"""As a share of a row's noise: inducing points stop being added when they leave less than this unexplained."""


class _Sizes(NamedTuple):
    """The budget's, for one model on one table."""

    exact_rows: float
    block_rows: int
    points_beside_blocks: int
    points_alone: int

    @classmethod
    def of(cls, guide: BayesianMember, training: Training) -> "_Sizes":
        """Each class has factors of its own, so many classes get smaller ones."""
        n_factors = len(latents_by_factor(guide.posterior.process, guide.posterior.sites.variances))
        share = Budget.share_for_classes if guide.likelihood.is_for_classes else 1.0
        cells = training.n_local_rows * n_factors * (Budget.block_rows + Budget.points_beside_blocks)
        scale = min(n_factors**-0.33, Budget.factor_cells / cells)
        return cls(
            exact_rows=share * Budget.exact_rows / np.sqrt(n_factors),
            block_rows=int(scale * share * Budget.block_rows) + 1,
            points_beside_blocks=int(scale * (share * Budget.points_beside_blocks)) + 1,
            points_alone=int(scale * Budget.points_alone) + 1,
        )


def conditioned(guide: BayesianMember, training: Training, method: str, size: int | None) -> BayesianMember:
    """`guide` is the posterior given some of the rows."""
    process, sizes = guide.posterior.process, _Sizes.of(guide, training)
    if process.is_linear and training.sample.groups is None:
        return _changed(guide, _summed(guide, training, Basis(process.covariance)), "exact")
    if method == "neighbors" and training.everything is not None and not process.is_linear:
        return _on_neighbours(guide, training, training.everything(), size or Budget.neighbours)
    if method == "exact" or (method == "auto" and training.count <= sizes.exact_rows):
        rows = training.sample if training.everything is None else training.everything()
        return _changed(guide, _in_blocks(guide, rows, Basis(), len(rows)), "exact")
    return _through_a_basis(guide, training, sizes, method == "inducing", size)


def _on_neighbours(guide: BayesianMember, training: Training, rows: EncodedRows, size: int) -> BayesianMember:
    sites = _sites(guide, unheld_variance(guide, training), rows)
    posterior = NeighbourPosterior(guide.posterior.process, rows.Z, rows.positions, sites, size)
    note = f"Each prediction is conditioned on its {size:,} nearest training rows."
    return _changed(guide, posterior, "neighbors", note)


def _through_a_basis(
    guide: BayesianMember, training: Training, sizes: _Sizes, forgoes_blocks: bool, size: int | None
) -> BayesianMember:
    """With blocks for what the basis misses, unless it misses nothing of note or they cannot hold the groups."""
    process, local = guide.posterior.process, training.local_rows()
    has_groups, is_partial = local.groups is not None, len(local) < training.count
    has_many_groups = has_groups and (is_partial or len(local) * n_crossed_groups(local) > Budget.indicator_cells)
    if process.is_linear:
        basis, shared, needs_no_blocks = Basis(process.covariance.shared), "the hidden layers", False
    else:
        stand_alone = (forgoes_blocks or is_partial) and not has_many_groups
        most = size or (sizes.points_alone if stand_alone else sizes.points_beside_blocks)
        basis = _through_points(guide, training, most, takes_all=bool(size))
        shared = f"{basis.n_points:,} inducing points"
        needs_no_blocks = forgoes_blocks or (basis.n_points < most and not has_groups)

    if needs_no_blocks or has_many_groups:
        basis = replace(basis, groups=all_indicators(guide, training))
        n_groups = sum(len(each.labels) for each in basis.groups)
        levels = f", and the levels of {n_groups:,} groups" if n_groups else ""
        note = f"All rows are summarised by {shared}{levels}."
        return _changed(guide, _summed(guide, training, basis), "inducing", note)

    rest = _summed(guide, training, basis, local.positions).sums if is_partial else None
    basis = replace(basis, groups=crossed_indicators(process.covariance, local))
    posterior = _in_blocks(guide, local, basis, sizes.block_rows, rest)
    note = f"{len(local):,} rows are kept exactly in blocks of up to {sizes.block_rows:,} neighbours"
    return _changed(guide, posterior, "blocks", f"{note}, and {shared} link all the rows.")


def _through_points(guide: BayesianMember, training: Training, most: int, takes_all: bool) -> Basis:
    process = guide.posterior.process
    noise = np.quantile(guide.posterior.sites.variances, 0.1) / process.amplitude.max() ** 2
    candidates = training.subset(3 * most // 2).Z
    return Basis.through_points(
        process.covariance.shared, candidates, most, 0.0 if takes_all else _NEGLIGIBLE_DETAIL * noise
    )


def _changed(guide: BayesianMember, posterior: AnyPosterior, approximation: str, *notes: str) -> BayesianMember:
    return replace(guide, posterior=posterior, is_whole=False, approximation=approximation, notes=guide.notes + notes)


class _Swept(NamedTuple):
    posterior: Posterior
    cavities: Cavities


def _in_blocks(
    guide: BayesianMember, rows: EncodedRows, basis: Basis, size: int, rest: Sums | None = None
) -> Posterior:
    process, inputs = guide.posterior.process, rows.inputs
    partition, members = Partition.of(process.covariance, inputs, size)
    level = guide.posterior.mean(inputs)
    observations = guide.observations(rows, level)
    start = Cavities(level, np.broadcast_to(guide.cavities(guide.rows).variance.mean(axis=0), level.shape))
    sites = observations.sites(guide.point, start).counted(rows.counts)
    first = Posterior(process, basis, rows.positions, sites, rest, partition, inputs, members)
    if observations.exact_sites(guide.point) is not None:
        return first

    def solve(sites: Sites) -> _Swept:
        return _Swept(posterior := first.with_sites(sites.counted(rows.counts)), posterior.held_out(rows))

    swept = propagate(solve, observations, guide.point, start, 0.0, _SWEEPS)[0]
    return first.with_sites(observations.sites(guide.point, swept.cavities).counted(rows.counts))


def _summed(guide: BayesianMember, training: Training, basis: Basis, skipped: np.ndarray | None = None) -> Posterior:
    """One pass over the table, wherever it lies. What the basis misses counts as noise."""
    process, known = guide.posterior.process, training.subset(3 * Budget.learning_rows)
    plain, missed = replace(basis, groups=()), 0.0
    if basis.inducing is not None:
        states = process.covariance.shared.states(Inputs(training.sample.Z[-500:]))
        left = process.covariance.shared.diagonal(states) - row_norms(plain.features(states)[:, :-1])
        missed = max(float(left.mean()), 0.0) * process.amplitude.min() ** 2
    if guide.gp.observations(known).exact_sites(guide.point) is None or guide.gp.noise is not None:
        guide = _narrower(guide, training, plain, missed + unheld_variance(guide, training))
    added = missed + unheld_variance(guide, training, basis.groups)
    sums = (training if skipped is None else training.without(skipped)).reduce(
        partial(_chunk_sums, guide, added, basis), Sums.merge
    )
    return Posterior(process, basis, known.positions, _sites(guide, added, known), sums)


def _narrower(guide: BayesianMember, training: Training, basis: Basis, added: float) -> BayesianMember:
    """A guide for a long pass. Sites are best placed against a narrow posterior, which a first pass provides."""
    if training.count <= len(guide.rows):
        return guide
    process, sample = guide.posterior.process, training.sample
    if basis.inducing is not None and basis.factor is not None:
        basis = Basis(
            basis.covariance,
            basis.inducing[: Budget.rough_points],
            basis.factor[: Budget.rough_points, : Budget.rough_points],
        )
    sites = guide.posterior.sites
    guide = replace(
        guide,
        posterior=Posterior(
            process, basis, guide.rows.positions, sites, Sums.of(process, basis, guide.rows.inputs, sites)
        ),
    )
    sites = _sites(guide, added, sample)
    # The sample holds a rare class too often, but is true to any other table.
    if (
        training.are_classes
        and np.bincount(class_codes(sample.Y)).min() <= ROWS_OF_EACH_CLASS
        and len(sample) < training.count
    ):
        sums = training.reduce(partial(_chunk_sums, guide, added, basis), Sums.merge)
    else:
        sums = Sums.of(process, basis, sample.inputs, sites)
    return replace(guide, posterior=Posterior(process, basis, sample.positions, sites, sums))


def _chunk_sums(guide: BayesianMember, added: float, basis: Basis, rows: EncodedRows) -> Sums:
    return Sums.of(guide.posterior.process, basis, rows.inputs, _sites(guide, added, rows))


def _sites(guide: BayesianMember, added: float, rows: EncodedRows) -> Sites:
    found = threaded(
        lambda part: guide.sites_for(replace(rows[part], groups=None, other_groups=None)),
        blocks(len(rows), _CHUNK_ROWS),
    )
    targets, variances = map(np.concatenate, zip(*found, strict=True))
    return Sites(targets, variances + added).with_width(guide.posterior.sites.variances.shape[1])


def can_be_summed(member: BayesianMember) -> bool:
    """A model from an earlier format may lack the sums of the targets' squares."""
    return member.gp.can_be_summed and member.posterior.sums.count > 0


def rescaled_to_sums(member: BayesianMember, training: Training) -> BayesianMember:
    """With the amplitude and the noise that every row gives, at O(units) a try, however many rows there are."""
    # The level's prior is centred afresh, so that the rows with which a stream began leave no trace.
    reference, old = training.subset(Budget.reference_rows).Z, member.posterior
    origin = old.basis.features(old.process.covariance.states(Inputs(reference)))[:, :-1].mean(axis=0)
    sums, shift = old.sums.recentred(origin)
    prior = replace(member.gp.prior, centre=member.gp.prior.centre + shift, reference=reference)
    posterior = replace(old, process=(process := prior.at(member.point)), basis=Basis(process.covariance), sums=sums)
    member = replace(member.with_gp(prior=prior), posterior=posterior, is_summed=True)
    graph, start = member.graph({"output": [str(m) for m in range(member.point["noise"].size)]}), member.graph_point
    starts = [
        {"amplitude": np.asarray(start["amplitude"] * 10.0**up), "noise": np.asarray(start["noise"] / 10.0**down)}
        for up in range(-1, 4)
        for down in range(3)
    ]
    optimum = maximise(best_start(graph, starts), 1e-8)
    point = member.point | optimum.point
    return replace(member.with_gp(point=point), posterior=member.posterior_at(point), log_evidence=optimum.log_evidence)
