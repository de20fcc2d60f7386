"""What a fit maximises is the log density of its PyMC model."""

import numpy as np
import pytest
from samples import waves

import bayeselm as be
from bayeselm.graphs.backend import interpreted, pm
from bayeselm.graphs.model import compiled_log_prior
from bayeselm.priors import Parameter, Prior

FREE = np.array([-6.0, -1.0, 0.0, 0.4, 3.0])


@pytest.mark.parametrize(
    "prior",
    [
        Prior("Normal", mu=0.3, sigma=0.7),
        Prior("StudentT", nu=4.0, mu=0.0, sigma=2.0),
        Prior("LogNormal", mu=-1.0, sigma=2.0),
        Prior("Gamma", alpha=2.5, beta=0.4),
        Prior("HalfCauchy", beta=3.0),
        Prior("Weibull", alpha=1.5, beta=9.0),
    ],
    ids=lambda prior: prior.distribution,
)
def test_a_prior_has_pymcs_density_and_its_slope(prior):
    is_positive = prior.distribution not in ("Normal", "StudentT")
    parameter = Parameter(np.ones(5), prior, is_positive)

    def expected(free):
        with interpreted():
            distribution = getattr(pm, prior.distribution).dist(**prior.parameters)
            return pm.logp(distribution, np.exp(free) if is_positive else free).eval()

    terms, slopes = compiled_log_prior("x", parameter)(FREE, *parameter.prior_arrays("x"))
    np.testing.assert_allclose(terms, expected(FREE), rtol=1e-6)
    np.testing.assert_allclose(slopes, (expected(FREE + 1e-5) - expected(FREE - 1e-5)) / 2e-5, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("priors", [None, {"length_scale": Prior("InverseGamma", alpha=3.0, beta=4.0)}])
def test_a_default_fit_maximises_the_log_density_of_its_pymc_model(priors):
    X, y = waves(60, noise=0.3)
    model = be.KernelMachineRegressor(priors=priors, random_state=0).fit(X, y)
    gp, graph = model._fitted.readout.lead.gp, model.pymc_model(X, y)
    with interpreted():
        log_density, slopes = graph.compile_logp(jacobian=False), graph.compile_dlogp(jacobian=False)

    def values(free):
        parts = np.split(free, np.cumsum([each.size for each in gp.point.values()])[:-1])
        return {
            graph.rvs_to_values[graph[name]].name: part.reshape(each.shape)
            for (name, each), part in zip(gp.point.items(), parts, strict=True)
        }

    best, rng = gp.graph.free(), np.random.default_rng(0)
    for free in (best, best + 0.2 * rng.normal(size=len(best))):
        climbed = gp.graph.density(free)
        assert log_density(values(free)) == pytest.approx(climbed.log_posterior, abs=0.02)
        np.testing.assert_allclose(slopes(values(free)), climbed.gradient, atol=0.05)
    # The default stops once about half a nat is left to gain.
    assert gp.optimised(1e-3).log_posterior < log_density(values(best)) + 1.5
