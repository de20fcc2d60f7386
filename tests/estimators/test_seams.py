"""Tables and settings at the edge of what the estimators expect."""

from dataclasses import replace

import numpy as np
import pytest
import sklearn
from samples import each_classifier, each_regressor, waves

import bayeselm as be
from bayeselm.gp.posterior import Posterior
from bayeselm.gp.process import Process
from bayeselm.hidden.units import HiddenMap, IdentityUnits
from bayeselm.kernels.covariance import Covariance
from bayeselm.kernels.leaves import Leaf
from bayeselm.kernels.stationary import RBF
from bayeselm.likelihoods.observations import Sites
from bayeselm.table.rows import EncodedRows


@each_regressor
def test_a_table_appended_to_itself_predicts_as_well_as_once(kind):
    (X, y), (X_new, y_new) = waves(70, noise=0.3), waves(500, seed=1, noise=0.3)
    once, twice = (kind(random_state=0).fit(np.tile(X, (k, 1)), np.tile(y, k)) for k in (1, 2))
    assert np.std(twice.predict(X_new) - y_new) < 1.1 * np.std(once.predict(X_new) - y_new)
    low, high = twice.predict_interval(X_new)
    assert np.mean((low <= y_new) & (y_new <= high)) > 0.8


@pytest.mark.slow
@each_classifier
def test_thirty_clear_positives_among_fifty_thousand_rows_are_found(kind):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50_000, 3)), np.arange(50_000) % 1_667 == 5
    X[y] += 6.0
    chances = (
        kind(random_state=0)
        .fit(X, y)
        .predict_proba(rng.normal(size=(2, 50, 3)).reshape(100, 3) + np.repeat([[6.0], [0.0]], 50, axis=0))
    )
    assert np.median(chances[:50, 1]) > 0.7 and chances[50:, 1].mean() < 0.003


def test_a_ridge_too_small_to_factorise_is_raised(monkeypatch):
    monkeypatch.setattr("bayeselm.gp.posterior.JITTER", 1e-20)
    rows = EncodedRows(np.linspace(0, 1, 400)[:, None], np.linspace(0, 1, 400)[:, None], np.arange(400))
    covariance = Covariance.of(Leaf("main", RBF(), HiddenMap(IdentityUnits(1), np.arange(1))))
    process = replace(Process.of(covariance, np.zeros(1), np.ones(()), rows.Z), level=np.zeros(1))
    mean, variance = Posterior.exact(process, rows, Sites(rows.Y, np.zeros((400, 1)))).moments(rows.inputs)
    np.testing.assert_allclose(mean, rows.Y, atol=1e-4)
    assert (variance > 0.0).all()


def test_a_prior_whose_parameter_has_an_unusual_name():
    model = be.KernelMachineRegressor(10, priors={"amplitude": be.Prior("ChiSquared", nu=3)}, random_state=0)
    assert model.fit(*waves(40)).score(*waves(100, seed=1)) > 0.7


def test_a_fitted_model_shows_as_plain_text_on_request():
    with sklearn.config_context(display="text"):
        assert list(be.ELMRegressor(5).fit(*waves(20))._repr_mimebundle_()) == ["text/plain"]
