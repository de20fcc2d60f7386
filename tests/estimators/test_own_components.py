"""The manual's own kernel and likelihood, and some others, through everything that a built-in one goes through."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from own_components import ByDepth
from scipy import stats
from sklearn.base import clone

import bayeselm as be

PAGE = Path(__file__).parents[2] / "docs" / "your-own-likelihood-or-kernel.md"
RNG = np.random.default_rng(0)
X = pd.DataFrame({"day": RNG.uniform(0, 22, 40), "error": RNG.uniform(0.1, 0.3, 40), "depth": RNG.normal(size=40)})
Y = pd.Series(RNG.normal(np.sin(2 * np.pi * X["day"] / 7.4), np.hypot(0.1, X["error"])), name="tide")


def from_the_manual(name):
    names = {"__name__": "manual", "be": be, "np": np, "stats": stats}
    exec(re.search(rf"^class {name}\(.*?\n\n\n", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)[0], names)
    return names[name]


@pytest.fixture(scope="module", params=["period", "scatter", "widths"])
def own(request):
    """A model, and the name of the parameter that its own class brings."""
    by_day = be.kernels.RBF(columns=["day"])
    settings = {
        "period": {"kernel": from_the_manual("Cycle")(columns=["day"]), "likelihood": "gaussian"},
        "scatter": {"kernel": by_day, "likelihood": from_the_manual("KnownError")()},
        "widths": {"kernel": by_day, "likelihood": ByDepth()},
    }[request.param]
    model = be.KernelMachineRegressor(be.IdentityLayer(), relevance=False, progress=False, random_state=0, **settings)
    return model.fit(X, Y), request.param


@pytest.mark.slow
def test_it_is_fitted_sampled_and_saved(own, tmp_path):
    model, name = own
    run = {"draws": 20, "tune": 10, "chains": 1}
    sampled = clone(model).set_params(inference="nuts", sampler_kwargs=run).fit(X, Y)
    draws = sampled.to_arviz(X, Y).posterior[name].to_numpy()[0]
    assert (np.abs(draws.mean(axis=0) - model.hyperparameters_[name]) < 2.0 * draws.std(axis=0)).all()
    for each in (model, sampled):
        assert each.score(X, Y) > 0.8
        each.save(tmp_path / "m.belm")
        np.testing.assert_array_equal(
            be.load(tmp_path / "m.belm").predict_interval(X[:3]), each.predict_interval(X[:3])
        )


@pytest.mark.slow
def test_it_is_compared_and_reported(own, tmp_path):
    models = {"ours": own[0], "line": be.ELMRegressor(be.IdentityLayer())}
    assert be.compare(models, X, Y, folds=2).index[0] == "ours"
    be.report({"ours": own[0]}, X, Y, tmp_path / "report.html", folds=2)
    name = {"period": "Cycle", "scatter": "KnownError", "widths": "ByDepth"}[own[1]]
    assert name in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("correlation", "words"),
    [(lambda q: np.cos(3.0 * np.sqrt(q)), "Wrong is not positive definite"), (lambda q: 2.0 / (1.0 + q), "1 at q = 0")],
)
def test_a_correlation_that_is_no_covariance_is_refused(correlation, words):
    kernel = type("Wrong", (be.kernels.Kernel,), {"correlation": staticmethod(correlation)})()
    with pytest.raises(be.InputError, match=words):
        be.KernelMachineRegressor(kernel=kernel).fit(X, Y)
