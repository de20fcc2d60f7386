"""The posterior in blocks, through weights and by neighbours, against dense formulas and refitting."""

from dataclasses import replace

import numpy as np
import pytest
from sums_of_parts import dense, setting
from threadpoolctl import threadpool_limits

from bayeselm.distributions import joint
from bayeselm.distributions.forecast import Forecast
from bayeselm.gp.basis import Basis, Sums
from bayeselm.gp.neighbours import NeighbourPosterior
from bayeselm.gp.partition import Partition
from bayeselm.gp.posterior import Posterior
from bayeselm.gp.process import JITTER
from bayeselm.likelihoods.observations import Sites
from bayeselm.table.rows import Inputs


def sites_of(rows):
    return Sites(rows.Y, np.linspace(0.05, 0.5, len(rows))[:, None])


def through_sums(process, basis, rows):
    return Posterior(
        process, basis, rows.positions, sites_of(rows), Sums.of(process, basis, rows.inputs, sites_of(rows))
    )


def one_block(process, rows):
    blocks = np.zeros(len(rows), dtype=int)
    return Posterior(process, Basis(), rows.positions, sites_of(rows), None, Partition.whole(), rows.inputs, blocks)


def conditional(K, sites, given, wanted):
    """The mean and the covariance of some rows of a normal vector about 0.3, given the sites of others."""
    gains = np.linalg.solve(K[np.ix_(given, given)] + np.diag(sites.variances[given, 0]), K[np.ix_(given, wanted)]).T
    return 0.3 + gains @ (sites.targets[given, 0] - 0.3), K[np.ix_(wanted, wanted)] - gains @ K[np.ix_(given, wanted)]


@pytest.mark.parametrize("method", ["weights", "inducing", "neighbours"])
def test_each_solver_at_full_size_is_the_exact_one(method):
    prior, point, rows = setting(is_linear=method == "weights")
    process, rows, new = prior.at(point), rows[:60], rows[60:].inputs
    if method == "neighbours":
        other = NeighbourPosterior(process, rows.Z, rows.positions, sites_of(rows), 60)
    elif method == "weights":
        other = through_sums(process, Basis(process.covariance), rows)
    else:
        other = through_sums(process, Basis.through_points(process.covariance, rows.Z, 60), rows)
    exact = one_block(process, rows)
    np.testing.assert_allclose(other.moments(new), exact.moments(new), atol=1e-5)
    np.testing.assert_allclose(other.held_out(rows), exact.held_out(rows), atol=1e-5)
    np.testing.assert_allclose(other.covariance(new, 0).matrix, exact.covariance(new, 0).matrix, atol=1e-5)


def in_blocks(has_groups):
    """A posterior on 60 rows, all 70 rows, and their covariance: in full within a block, and Nyström's between."""
    prior, point, every = setting(has_groups=has_groups)
    process, rows = prior.at(point), every[:60]
    basis = Basis.through_points(process.covariance.shared, rows.Z, 9)
    partition, blocks = Partition.of(process.covariance, rows.inputs, 20)
    posterior = Posterior(process, basis, rows.positions, sites_of(rows), None, partition, rows.inputs, blocks)
    assert len(set(blocks)) == 3
    # The first rows are one of each group, and a group lies in one block.
    new = blocks[every.groups[60:]] if has_groups else partition.blocks_of(process.covariance, every.Z[60:])
    places = np.r_[blocks, new]
    shared = replace(process, covariance=process.covariance.shared, level=np.zeros(1))
    K = dense(shared, np.vstack([basis.inducing, every.Z]))
    nystrom = K[9:, :9] @ np.linalg.solve(K[:9, :9], K[:9, 9:]) + process.level**2
    return posterior, every, np.where(places[:, None] == places, dense(process, every.Z, every.groups), nystrom)


@pytest.mark.parametrize("has_groups", [False, True])
def test_blocks_predict_as_the_dense_partially_independent_conditional(has_groups):
    posterior, every, K = in_blocks(has_groups)
    mean, covariance = conditional(K, posterior.sites, np.arange(60), np.arange(60, 70))
    new = every[60:].inputs
    np.testing.assert_allclose(np.hstack(posterior.moments(new)), np.c_[mean, covariance.diagonal()], atol=1e-6)
    np.testing.assert_allclose(posterior.without_factors().mean(new)[:, 0], mean, atol=1e-6)
    np.testing.assert_allclose(posterior.covariance(new, 0).matrix, covariance, atol=1e-6)


@pytest.mark.parametrize("by_fold", [False, True])
@pytest.mark.parametrize("method", ["blocks", "weights"])
def test_held_out_rows_are_predicted_as_by_refitting_without_them(method, by_fold):
    if method == "blocks":
        posterior, every, K = in_blocks(has_groups=True)
    else:
        prior, point, every = setting(is_linear=True)
        process = prior.at(point)
        posterior, K = through_sums(process, Basis(process.covariance), every[:60]), dense(process, every.Z)
    folds = np.arange(60) % 7 if by_fold else np.arange(60)
    found = np.hstack(posterior.held_out(every[:60], folds if by_fold else None))
    for fold in np.unique(folds):
        mean, covariance = conditional(K, posterior.sites, *map(np.flatnonzero, (folds != fold, folds == fold)))
        np.testing.assert_allclose(found[folds == fold], np.c_[mean, covariance.diagonal()], atol=1e-6)


@pytest.mark.parametrize("has_groups", [False, True])
def test_rows_added_to_blocks_count_as_if_they_had_been_there(has_groups):
    posterior, every, K = in_blocks(has_groups)
    grown = posterior.extended(every[60:65], sites_of(every[60:65]))
    mean, covariance = conditional(K, grown.sites, np.arange(65), np.arange(65, 70))
    found = np.hstack(grown.moments(every[65:].inputs))
    np.testing.assert_allclose(found, np.c_[mean, covariance.diagonal()], atol=1e-6)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_sums_that_are_whitened_at_the_end_on_threads_are_those_of_the_features(n_threads):
    prior, point, rows = setting(n=13_000)
    process, sites = prior.at(point), sites_of(rows)
    basis = Basis.through_points(process.covariance, rows.Z[:200], 60)
    with threadpool_limits(n_threads):
        sums = Sums.of(process, basis, rows.inputs, sites)
    features = basis.features(process.covariance.states(rows.inputs))
    weighted = features / (sites.variances + JITTER * point["amplitude"] ** 2)
    np.testing.assert_allclose(sums.scatter[0], weighted.T @ features, atol=1e-5)
    np.testing.assert_allclose(sums.cross, weighted.T @ (rows.Y - process.centre), atol=1e-6)


@pytest.mark.parametrize("in_chunks", [False, True])
def test_joint_draws_have_the_posteriors_correlation(in_chunks, monkeypatch):
    if in_chunks:
        for name, value in (("MOST_EXACT_ROWS", 50), ("_ANCHORS", 40), ("_CHUNK_ROWS", 30)):
            monkeypatch.setattr(joint, name, value)
    prior, point, every = setting(160, d=2)
    posterior, new = one_block(prior.at(point), every[:40]), Inputs(every.Z[40:])
    mean, variance = posterior.moments(new)
    draws = joint.latent_normals(
        Forecast.gaussian(mean[None], variance[None], np.ones((1, 1, 1))),
        np.zeros(20_000, dtype=int),
        np.random.default_rng(0),
        lambda some, component, latent: posterior.covariance(new[some], latent),
    )[..., 0]
    covariance = conditional(dense(posterior.process, every.Z), posterior.sites, np.arange(40), np.arange(40, 160))[1]
    errors = np.cov(draws.T) - covariance / np.sqrt(variance * variance.T)
    assert np.abs(errors[:30, :30]).max() < 0.04 and np.sqrt(np.mean(errors**2)) < 0.03
    assert (draws @ np.sqrt(variance)).var() == pytest.approx(covariance.sum(), rel=0.05)
