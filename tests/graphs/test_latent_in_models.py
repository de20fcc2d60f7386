"""`be.Latent` beside PyMC's data containers, interventions and named submodels."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest

import bayeselm as be

X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
SWAPPED = X[["b", "a"]]
COORDS = {"column": ["a", "b"], "swapped": ["b", "a"]}


@pytest.fixture(autouse=True)
def no_compiler():
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield


def data(table, dim=None):
    return pm.Data(f"X_{dim}", table, dims=dim and (None, dim))


@pytest.mark.filterwarnings("error::bayeselm.DataWarning")
@pytest.mark.parametrize("old", [lambda: X, lambda: data(X, "column")])
@pytest.mark.parametrize("new", [lambda: SWAPPED, lambda: data(SWAPPED, "swapped"), X.to_numpy])
def test_columns_are_matched_by_name(old, new):
    with pm.Model(coords=COORDS):
        latent = be.Latent(random_state=0)
        pair = latent.prior("f", old()), latent.conditional("again", new())
    np.testing.assert_allclose(*pm.draw(pair, random_seed=0), atol=1e-9)


@pytest.mark.parametrize(("old", "new"), [(lambda: data(X), lambda: SWAPPED), (lambda: X, lambda: data(SWAPPED))])
def test_names_that_a_container_lost_are_warned_of(old, new):
    with pm.Model():
        latent = be.Latent(random_state=0)
        latent.prior("f", old())
        with pytest.warns(be.DataWarning, match="matched by position"):
            latent.conditional("again", new())


@pytest.mark.parametrize("noise", [lambda: pm.HalfNormal("sigma"), lambda: pm.Data("sigma", 0.3)])
def test_an_intervention_on_the_noise_leaves_the_function(noise):
    with pm.Model() as model:
        be.Latent(random_state=0).prior("f", X, noise=noise())
    names = [variable.name for variable in model.free_RVs if variable.name != "sigma"]
    values = pm.draw([model[name] for name in names], random_seed=0)
    before, after = (
        pytensor.function([changed[name] for name in names], changed["f"])(*values)
        for changed in (pm.do(model, {"sigma": sigma}) for sigma in (0.1, 1.0))
    )
    np.testing.assert_allclose(before, after)


def test_a_noise_that_is_not_positive_is_refused():
    with pm.Model(), pytest.raises(be.InputError, match="noise must be"):
        be.Latent(random_state=0).prior("f", X, noise=pm.Data("sigma", 0.0))


def test_named_submodels_keep_their_own_dimensions():
    with pm.Model() as model:
        with pm.Model("north"):
            be.Latent(random_state=0).prior("f", X, n_outputs=2)
        with pm.Model("south"):
            be.Latent(random_state=0).prior("f", X.assign(c=X["a"] ** 2), n_outputs=3)
        be.Latent(rank=5, random_state=0).prior("f", SWAPPED)
    inputs = [model.named_vars_to_dims[f"{prefix}f_relevance"][0] for prefix in ("north::", "south::", "")]
    assert inputs[:2] == ["f_input", "south::f_input"]
    assert [model.coords[dim] for dim in inputs] == [("a", "b"), ("a", "b", "c"), ("b", "a")]
    draws = pm.draw([model["north::f"], model["south::f"], model["f"]], random_seed=0)
    assert [each.shape for each in draws] == [(30, 2), (30, 3), (30,)]
