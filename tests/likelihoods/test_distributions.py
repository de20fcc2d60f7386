"""A forest's histogram, a stack's mixture and the search for quantiles, against SciPy and their own draws."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import optimize, stats

from bayeselm.distributions.forecast import Forecast
from bayeselm.distributions.histogram import Histogram, TargetCells
from bayeselm.distributions.mixture import Mixture
from bayeselm.distributions.quantiles import search_quantiles
from bayeselm.likelihoods import Gaussian, Poisson
from bayeselm.likelihoods.interval import Interval

AMOUNTS = np.maximum(np.random.default_rng(0).gamma(2.0, size=2_000) - 1.0, 0.0)
LEVELS = 0.01, 0.2, 0.5, 0.95
WEIGHTS = np.array([0.3, 0.7])


def histogram(rows=1):
    cells, codes = TargetCells.of(AMOUNTS, 40)
    return Histogram(cells, np.tile(np.bincount(codes) / len(codes), (rows, 1)))


def normal(mean, deviation, rows=1, likelihood=None):
    """Half of its variance is latent."""
    half = np.full((1, rows, 1), deviation**2 / 2)
    return Forecast(np.full((1, rows, 1), mean), half, likelihood or Gaussian(), {"noise": np.sqrt(half)})


def test_a_histogram_keeps_the_mean_the_quantiles_and_the_ties_of_its_targets():
    found = histogram()
    mean, variance, _ = found.each_moments()
    assert mean.item() == pytest.approx(AMOUNTS.mean()) and variance.item() == pytest.approx(AMOUNTS.var(), rel=0.02)
    assert list(found.atoms) == [0.0]
    assert np.exp(found.log_densities(np.zeros(1))).item() == pytest.approx(np.mean(AMOUNTS == 0.0))
    for level in LEVELS:
        assert found.quantiles([level])[0].item() == pytest.approx(np.quantile(AMOUNTS, level), abs=0.05)


def test_a_histograms_density_is_the_slope_of_its_distribution_function():
    y = np.linspace(0.01, AMOUNTS.max() - 0.01, 200)[:, None]
    found = histogram(200)
    slopes = (found.cdfs(y + 1e-8) - found.cdfs(y - 1e-8)) / 2e-8
    np.testing.assert_allclose(np.exp(found.log_densities(y)), slopes, atol=1e-6)
    beyond = np.array([[-1.0], [99.0]])
    np.testing.assert_allclose(histogram(2).cdfs(beyond).ravel(), [0.0, 1.0])
    assert (histogram(2).log_densities(beyond) == -np.inf).all()


def test_a_mixture_of_normals_is_scipys():
    mixture, each = Mixture((normal(0.0, 1.0), normal(5.0, 0.3)), WEIGHTS, 2), stats.norm([0, 5], [1, 0.3])
    for y in (-1.0, 2.5, 5.2):
        assert mixture.cdfs(np.array([[y]])).item() == pytest.approx(WEIGHTS @ each.cdf(y))
        assert mixture.log_densities(np.array([[y]])).item() == pytest.approx(np.log(WEIGHTS @ each.pdf(y)))
    for level in LEVELS:
        expected = optimize.brentq(lambda y, level: WEIGHTS @ each.cdf(y) - level, -9.0, 9.0, args=(level,))
        assert mixture.quantiles([level])[0].item() == pytest.approx(expected, abs=1e-6)


def counts(rows):
    poisson = Forecast(
        np.full((1, rows, 1), 1.5), np.full((1, rows, 1), 0.1), Poisson().for_targets(np.array([[0.0], [900.0]])), {}
    )
    return Mixture((poisson, normal(9.0, 2.0, rows)), WEIGHTS, 2)


def amounts(rows):
    return Mixture((normal(0.5, 1.0, rows, Interval(Gaussian(), floor=0.0)), histogram(rows)), WEIGHTS, 1)


def test_a_mixture_with_counts_gives_probabilities_that_add_up_to_its_distribution_function():
    y = np.arange(-10.0, 50.0)[:, None]
    masses = np.exp(counts(60).log_densities(y)).ravel()
    np.testing.assert_allclose(masses.cumsum(), counts(60).cdfs(y).ravel(), atol=1e-4)
    assert masses.sum() == pytest.approx(1.0, abs=1e-4) and counts(1).log_densities(np.array([[4.5]])) == -np.inf


def test_at_a_likelihoods_pile_a_mixture_adds_probabilities_and_no_density():
    zero, floored = np.zeros((1, 1)), normal(0.5, 1.0, 1, Interval(Gaussian(), floor=0.0))
    pile = 0.3 * stats.norm.cdf(-0.5)
    assert np.exp(Mixture((floored, normal(0.5, 1.0)), WEIGHTS, 2).log_densities(zero)).item() == pytest.approx(pile)
    assert np.exp(amounts(1).log_densities(zero)).item() == pytest.approx(pile + 0.7 * np.mean(AMOUNTS == 0.0))


@pytest.mark.parametrize("floor", [-np.inf, 0.0])
def test_a_forests_other_ties_stand_for_the_range_about_them(floor):
    heaped = np.where(np.arange(len(AMOUNTS)) % 2, AMOUNTS.round(), AMOUNTS.round(1))
    cells, codes = TargetCells.of(heaped, 40)
    y = np.r_[0.0, 2.0, np.arange(max(floor, -5.0), 15.0, 0.001) + 0.0005][:, None]
    forest = Histogram(cells, np.tile(np.bincount(codes) / len(codes), (len(y), 1)))
    bayesian = normal(0.5, 1.0, len(y), Interval(Gaussian(), floor=floor))
    at_zero, at_two, *others = np.exp(Mixture((bayesian, forest), WEIGHTS, 1).log_densities(y)).ravel()
    assert at_two == pytest.approx(0.3 * stats.norm.pdf(1.5) + 0.7 * np.mean(heaped == 2.0) / 0.1)
    assert 0.001 * sum(others) + (floor == 0.0) * at_zero == pytest.approx(1.0, abs=1e-3)


def test_the_extremes_of_untied_targets_are_no_atoms():
    assert not len(TargetCells.of(np.random.default_rng(0).normal(size=90), 64)[0].atoms)


def test_a_tie_to_which_the_forest_gives_nothing_at_this_row_keeps_the_others_density():
    cells = histogram().cells
    elsewhere = Histogram(cells, np.eye(len(cells.means))[[5]])
    found = Mixture((normal(0.5, 1.0), elsewhere), WEIGHTS, 1).log_densities(np.zeros((1, 1)))
    assert np.exp(found).item() == pytest.approx(0.3 * stats.norm.pdf(-0.5))


@pytest.mark.parametrize("make", [histogram, counts, amounts])
def test_moments_and_quantiles_are_those_of_draws(make):
    rng, found = np.random.default_rng(0), make(1)
    draws = found.draws(np.zeros(200_000, dtype=int), rng.normal(size=(200_000, 1, 1)), rng)
    mean, variance, _ = (part.item() for part in found.each_moments())
    assert mean == pytest.approx(draws.mean(), rel=0.01) and np.sqrt(variance) == pytest.approx(draws.std(), rel=0.02)
    for level in LEVELS:
        quantile = found.quantiles([level])[0].item()
        assert (draws < quantile).mean() - 0.005 < level < (draws <= quantile).mean() + 0.005


def as_forecast(family, means, floor=-np.inf, shift=0.0):
    return SimpleNamespace(
        shape=(1, *means.shape),
        bracket=lambda _: (means + shift - 1.0, means + shift + 1.0),
        cdfs=lambda Y: np.where(floor > Y, 0.0, family(means).cdf(Y))[None],
        take=lambda rows: as_forecast(family, means[rows], floor),
        support=(floor, np.inf),
        atoms=[floor] if np.isfinite(floor) else [],
        is_discrete=family is stats.poisson,
    )


@pytest.mark.parametrize("shift", [0.0, -40.0, 40.0], ids=["near", "below", "above"])
@pytest.mark.parametrize(("family", "floor"), [(stats.cauchy, -np.inf), (stats.norm, 1.0), (stats.poisson, 0.0)])
def test_the_search_finds_scipys_quantiles_even_from_a_wrong_bracket(family, floor, shift):
    means = np.array([[0.1], [1.5], [30.0], [1e6]])
    levels = np.array([0.5, 0.01, 0.7, 0.2, 0.95, 0.5])
    found = search_quantiles(as_forecast(family, means, floor, shift), levels)
    np.testing.assert_allclose(found, np.maximum(family(means).ppf(levels[:, None, None]), floor), rtol=0.0, atol=1e-5)
