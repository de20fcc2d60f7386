"""Censoring and groups reach a model in chunks and in Dask's partitions as they do in memory."""

import dask.array as da
import numpy as np
import pytest

import bayeselm as be
from bayeselm.budget import Budget
from bayeselm.table.chunks import Streamed

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 2))
TRUE = X[:, 0] + 0.5 * RNG.normal(size=600)
Y, CENSORED = np.minimum(TRUE, 0.3), TRUE > 0.3


def linear(likelihood="gaussian"):
    return be.BayesianELMRegressor(be.IdentityLayer(), likelihood=likelihood, relevance=False, random_state=0)


def lazy(values):
    return da.from_array(values, chunks=250)


@pytest.fixture(scope="module")
def whole():
    model = linear().fit(X, Y, censored=CENSORED)
    assert np.abs(model.predict(X) - X[:, 0]).mean() < 0.1
    return model


@pytest.mark.parametrize(("warm_up", "tolerance"), [(5_000, 1e-6), (200, 0.1)])
def test_partial_fit(whole, monkeypatch, warm_up, tolerance):
    monkeypatch.setattr(Budget, "warm_up_rows", warm_up)
    monkeypatch.setattr(Budget, "learning_rows", 300)
    model = linear()
    for rows in np.split(np.arange(600), 3):
        model.partial_fit(X[rows], Y[rows], censored=CENSORED[rows])
    assert np.abs(model.predict(X) - whole.predict(X)).mean() < tolerance
    with pytest.raises(be.InputError, match="censored must come with every chunk"):
        model.partial_fit(X[:5], Y[:5])


def test_dask(whole):
    events = np.array(list(zip(~CENSORED, Y, strict=True)), dtype=[("event", bool), ("time", float)])
    for model in linear().fit(lazy(X), lazy(Y), censored=lazy(CENSORED)), linear().fit(lazy(X), lazy(events)):
        np.testing.assert_allclose(model.predict(X), whole.predict(X), atol=1e-6)
    assert whole.score(lazy(X), lazy(events)) == pytest.approx(whole.score(X, events))


def test_dask_columns_of_groups_and_exposures_in_predicting():
    groups, exposure = np.arange(600) % 10, RNG.uniform(1, 3, 600)
    y = RNG.poisson(exposure * np.exp(0.3 * X[:, 0] + groups / 5))
    model = linear("poisson").fit(X[:100], y[:100], groups=groups[:100], exposure=exposure[:100])
    found = model.predict(lazy(X), exposure=lazy(exposure), groups=lazy(groups))
    np.testing.assert_allclose(found.compute(), model.predict(X, exposure=exposure, groups=groups))
    np.testing.assert_allclose(model.predict(lazy(X), exposure=1, groups=3), model.predict(X, exposure=1, groups=3))
    with pytest.raises(be.InputError, match="so groups must be one too"):
        model.predict(lazy(X), exposure=1, groups=groups)


def test_a_stream_whose_weights_are_all_zero():
    source = Streamed(lambda: [(X, Y, {"sample_weight": np.zeros(600)})], flat=True)
    with pytest.raises(be.InputError, match="zero in every row"):
        be.ELMRegressor()._fit_source(source)
