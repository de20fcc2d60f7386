"""Each likelihood's closed forms and quick integrals, against SciPy's distributions and brute force."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import expit, logit

from bayeselm.distributions.forecast import Forecast
from bayeselm.likelihoods import (
    BoxCox,
    Gaussian,
    Likelihood,
    NegativeBinomial,
    Poisson,
    StudentT,
)
from bayeselm.likelihoods.binomial import Binomial
from bayeselm.likelihoods.classes import Categorical, Ordinal
from bayeselm.likelihoods.hurdle import Gamma, Hurdle
from bayeselm.likelihoods.transforms import Logit, Power
from bayeselm.likelihoods.warped import Warped


class Logistic(Likelihood):
    def distribution(self, f, width):
        return stats.logistic(f, width)


def boxcox(y, power):
    return 1.0 + (y**power - 1.0) / power


def overdispersed(y, f):
    effects, weights = np.polynomial.hermite_e.hermegauss(21)
    return stats.binom.pmf(y, 12, expit(np.add.outer(f, 0.4 * effects))) @ weights / weights.sum()


NOISE = {"noise": 0.3}
# The likelihood, its parameters, a target, and the density of that target given f, written independently.
CASES = {
    "gaussian": (Gaussian(), NOISE, 1.4, lambda y, f: stats.norm.pdf(y, f, 0.3)),
    "student-t": (StudentT(), NOISE | {"excess_freedom": 2.0}, 1.4, lambda y, f: stats.t.pdf(y, 4.0, f, 0.3)),
    "lognormal": (
        Warped(Gaussian(), Power(False)),
        NOISE,
        1.4,
        lambda y, f: stats.lognorm.pdf(y, 0.3, scale=np.exp(f - 1.0)),
    ),
    "box-cox": (
        Warped(Gaussian(), Power(True)),
        NOISE | {"power": 0.4},
        1.4,
        lambda y, f: stats.norm.pdf(boxcox(y, 0.4), f, 0.3) * y**-0.6,
    ),
    "logit-normal": (
        Warped(Gaussian(), Logit()),
        NOISE,
        0.9,
        lambda y, f: stats.norm.pdf(logit(y) / 4, f, 0.3) / (4 * y * (1 - y)),
    ),
    "poisson": (Poisson(), {"exposure": 2.0}, 7.0, lambda y, f: stats.poisson.pmf(y, 2 * np.exp(f))),
    "negative-binomial": (
        NegativeBinomial(),
        {"dispersion": 0.5},
        7.0,
        lambda y, f: stats.nbinom.pmf(y, 4.0, expit(np.log(4.0) - f)),
    ),
    "gamma": (Gamma(), {"dispersion": 0.5}, 1.4, lambda y, f: stats.gamma.pdf(y, 4.0, scale=np.exp(f) / 4.0)),
    "binomial": (Binomial(), {"dispersion": 0.4, "exposure": 12.0}, 7.0, overdispersed),
    "own": (Logistic(), {"width": 0.2}, 1.4, lambda y, f: stats.logistic.pdf(y, f, 0.2)),
}
CLASS_CASES = {
    "categorical": (Categorical(), {}, 0.0, lambda y, f: stats.norm.cdf(-f)),
    "ordinal": (
        Ordinal(np.arange(3)),
        {"width_1": 0.7},
        1.0,
        lambda y, f: stats.norm.cdf(0.7 - f) - stats.norm.cdf(-f),
    ),
}


@pytest.mark.parametrize("name", CASES | CLASS_CASES)
@pytest.mark.parametrize(("mean", "variance"), [(1.0, 0.2), (0.7, 0.01), (0.5, 3.0)])
def test_tilted_moments_are_those_of_a_dense_grid(name, mean, variance):
    likelihood, values, y, density = (CASES | CLASS_CASES)[name]
    f = np.linspace(-12.0, 12.0, 48_001)
    mass = density(y, f) * stats.norm.pdf(f, mean, np.sqrt(variance)) * (f[1] - f[0])
    centre = f @ mass / mass.sum()
    found = likelihood.tilted(*np.array([[y], [mean], [variance]]), **values)
    assert found.log_mass[0] == pytest.approx(np.log(mass.sum()), abs=2e-3)
    assert mean + variance * found.slope[0] == pytest.approx(centre, abs=2e-3)
    assert variance + variance**2 * found.curvature[0] == pytest.approx((f - centre) ** 2 @ mass / mass.sum(), rel=0.03)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("name", CASES)
def test_a_censored_value_has_the_moments_of_its_side(name, side):
    """Neither side of a count includes that count."""
    likelihood, values, y, density = CASES[name]
    f = np.linspace(-3.0, 5.0, 401)
    if likelihood.is_discrete:
        below = sum(density(count, f) for count in np.arange(y + (side > 0)))
    else:
        low = max(likelihood.support[0], -400.0)
        below = integrate.quad_vec(lambda value: density(value, f), low + 1e-12, y, epsabs=1e-6, points=[0.01, 0.5])[0]
    mass = (1.0 - below if side > 0 else below) * stats.norm.pdf(f, 1.0, np.sqrt(0.2)) * (f[1] - f[0])
    centre, ends = f @ mass / mass.sum(), (y, np.inf) if side > 0 else (-np.inf, y)
    found = likelihood.tilted_interval(*np.array([*ends, 1.0, 0.2])[:, None], **values)
    assert found.log_mass[0] == pytest.approx(np.log(mass.sum()), abs=2e-3)
    assert 1.0 + 0.2 * found.slope[0] == pytest.approx(centre, abs=2e-3)
    assert 0.2 + 0.04 * found.curvature[0] == pytest.approx((f - centre) ** 2 @ mass / mass.sum(), rel=0.03)


HURDLE = (
    Hurdle(offset=-0.6, typical_exposure=2.0),
    {"dispersion": 0.5, "occurrence": 1.3, "exposure": 8.0, "amount_power": 0.5, "occurrence_power": 0.2},
)


@pytest.mark.parametrize("power", [1.0, 2.5])
@pytest.mark.parametrize("y", [0.0, 3.0])
def test_a_hurdles_tilted_moments_are_those_of_a_grid_over_both_functions(y, power):
    (likelihood, values), mean, variance = HURDLE, np.array([[0.8, -0.2]]), np.array([[0.2, 0.7]])
    f = np.array(np.meshgrid(*[np.linspace(-6.0, 6.0, 301)] * 2)).reshape(2, -1).T
    chance = stats.norm.cdf(-0.6 + 0.2 * np.log(4.0) + 1.3 * f[:, 1])
    density = chance * stats.gamma.pdf(y, 4.0, scale=2.0 * np.exp(f[:, 0]) / 4.0) if y else 1.0 - chance
    mass = density**power * stats.norm.pdf(f, mean, np.sqrt(variance)).prod(axis=1) * 0.04**2
    found, centre = likelihood.tempered(np.full((1, 2), y), mean, variance, power, **values), mass @ f / mass.sum()
    assert found.log_mass.sum() == pytest.approx(np.log(mass.sum()), abs=2e-3)
    np.testing.assert_allclose((mean + variance * found.slope)[0], centre, atol=2e-3)
    spread = mass @ (f - centre) ** 2 / mass.sum()
    np.testing.assert_allclose((variance + variance**2 * found.curvature)[0], spread, rtol=0.03)
    if power == 1.0:
        predicted = likelihood.log_predictive(np.array([[y]]), mean, variance, **values)
        assert predicted.item() == pytest.approx(np.log(mass.sum()), abs=2e-3)


def forecast_of(likelihood, values, rows=1):
    values = {name: np.full((1, 1, 1), value) for name, value in values.items()}
    shape = 1, rows, likelihood.latents_an_output
    return Forecast(np.full(shape, 0.8), np.full(shape, 0.05), likelihood, values)


def piled():
    y = np.round(np.clip(np.random.default_rng(0).normal(1.0, 1.0, (400, 1)), 0.0, 2.0), 1)
    return BoxCox(heavy_tails=True).for_targets(y), NOISE | {"excess_freedom": 3.0, "power": 0.6, "shift": 0.2}


@pytest.mark.parametrize("name", [*CASES, "piled", "hurdle"])
def test_moments_and_quantiles_are_those_of_draws(name):
    likelihood, values = (CASES | {"piled": piled(), "hurdle": HURDLE})[name][:2]
    rng, forecast = np.random.default_rng(0), forecast_of(likelihood, values)
    draws = forecast_of(likelihood, values, 100_000).draws(np.zeros(1, int), rng.normal(size=(1, 100_000, 2)), rng)
    assert likelihood.support[0] <= draws.min() and draws.max() <= likelihood.support[1]
    mean, variance, _ = (part.item() for part in forecast.each_moments())
    assert mean == pytest.approx(draws.mean(), rel=0.01) and np.sqrt(variance) == pytest.approx(draws.std(), rel=0.06)
    for level in (0.05, 0.5, 0.95):
        quantile = forecast.quantiles([level])[0].item()
        assert (draws < quantile).mean() - 0.005 < level < (draws <= quantile).mean() + 0.005


def test_the_probabilities_of_rounded_values_and_of_piles_add_up_to_one():
    likelihood, values = piled()
    assert (likelihood.floor, likelihood.ceiling, round(likelihood.step, 6)) == (0.0, 2.0, 0.1)
    cells = np.round(np.linspace(0.0, 2.0, 21), 1)[:, None]
    densities = np.exp(forecast_of(likelihood, values, 21).log_densities(cells)).ravel()
    assert densities[0] + 0.1 * densities[1:-1].sum() + densities[-1] == pytest.approx(1.0, abs=0.005)


def test_a_value_beyond_a_guessed_ceiling_is_unlikely_but_one_beyond_a_limit_impossible():
    beyond, negative = forecast_of(*piled(), 2).log_densities(np.array([[2.5], [-0.5]])).ravel()
    assert -12.0 < beyond < -3.0 and negative == -np.inf


@pytest.mark.parametrize("log_knee", [np.inf, 1.0])
@pytest.mark.parametrize("deviation", [0.0, 0.01, 0.2, 1.0], ids="f within {}".format)
@pytest.mark.parametrize("dispersion", [0.05, 0.3, 1.0])
def test_a_gammas_distribution_function_is_that_of_a_dense_grid(dispersion, deviation, log_knee):
    """Whether the noise or the latent value is the less certain, and on both sides of the link's knee."""
    mean, standard = np.array([0.0, 0.0, 0.5, 0.5, 2.0, 2.0]), np.linspace(-8.0, 8.0, 8_001)
    f = mean[:, None] + deviation * standard
    rates = 3.0 * np.exp(np.minimum(f, log_knee)) * (1.0 + np.maximum(f - log_knee, 0.0))
    y = np.median(rates, axis=1) * [-1.0, 0.0, 0.9, 1.3, 0.6, 1.02]
    below = stats.gamma.cdf(y[:, None], dispersion**-2, scale=rates * dispersion**2)
    found = Gamma(log_knee=log_knee).cdf(y, mean, np.full(6, deviation**2), exposure=3.0, dispersion=dispersion)
    assert found == pytest.approx(np.average(below, axis=1, weights=stats.norm.pdf(standard)), abs=2e-4)
