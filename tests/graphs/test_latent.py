"""`be.Latent`: its prior against the kernel that it expands, its place in a user's model, and its calibration."""

import numpy as np
import pandas as pd
import pytest
from samples import messy, waves
from scipy import stats
from sklearn.gaussian_process.kernels import Matern
from sums_of_parts import dense

import bayeselm as be
from bayeselm.graphs.backend import interpreted, pm, pytensor
from bayeselm.versions import as_tree

X, Y = waves(60)
TABLE = messy(60)[0]


@pytest.fixture
def no_compiler():
    with interpreted():
        yield


quick = pytest.mark.usefixtures("no_compiler")


def root(model, name="f"):
    """R such that RᵀR is the covariance of a function whose scales are fixed."""
    weights = model["f_weights"]
    function = pytensor.function([weights], model[name])
    return np.array([function(step) for step in np.diag(weights.owner.inputs[-1].eval())])


def centred(K):
    K = K - K.mean(axis=0)
    return K - K.mean(axis=1, keepdims=True)


@quick
@pytest.mark.parametrize("length", [0.3, 1.0, 3.0])
def test_the_prior_is_that_of_the_kernel(length):
    """Along each basis function at any length scale, and in full at the one that the basis was made for."""
    with pm.Model() as model:
        be.Latent(be.IdentityLayer(), "matern52", priors={"amplitude": 3.0, "length_scale": length}).prior("f", X)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = centred(Matern(length * np.sqrt(6.0), nu=2.5)(Z))
    expected *= 9.0 / expected.diagonal().mean()
    R = root(model)
    variances = (R**2).sum(axis=1)
    np.testing.assert_allclose(variances, (R @ expected * R).sum(axis=1) / variances, rtol=0.05)
    if length == 1.0:
        assert np.linalg.norm(R.T @ R - expected) < 0.005 * np.linalg.norm(expected)


@quick
def test_the_noise_changes_the_parametrisation_but_not_the_model():
    roots, priors = [], {"amplitude": 2.0, "length_scale": 1.3, "part_weight": 0.0, "relevance": 1.0, "curvature": 1.0}
    for noise in (0.01, 10.0):
        with pm.Model() as model:
            be.Latent(priors=priors, random_state=0).prior("f", TABLE, noise=noise)
        roots.append(root(model))
    np.testing.assert_allclose(*roots, atol=1e-9)
    np.testing.assert_allclose(roots[0].mean(axis=1), 0.0, atol=1e-9)
    assert (roots[0] ** 2).sum(axis=0).mean() == pytest.approx(4.0, rel=0.02)


@quick
def test_a_fit_hands_over_its_covariance():
    fitted = be.KernelMachineRegressor(likelihood="student-t", random_state=0).fit(X, 50 * Y)
    with pm.Model() as model:
        be.Latent.from_estimator(fitted).prior("f", X)
    assert [each.name for each in model.free_RVs] == ["f_amplitude", "f_weights"]
    expected = centred(dense(fitted._fitted.readout.posterior.process, fitted._encode(X).Z))
    median = np.exp(model["f_amplitude"].owner.inputs[-2].eval())
    R = root(pm.do(model, {"f_amplitude": median}))
    assert np.linalg.norm(R.T @ R - expected) < 0.01 * np.linalg.norm(expected)


@quick
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"hidden": 20},
        {"hidden": [be.StepLayer(), be.RandomRBF(8)], "kernel": ["linear", "rbf"]},
        {"hidden": be.FuzzyRBF(4), "kernel": "linear"},
    ],
)
def test_the_conditional_is_the_same_function(arguments):
    with pm.Model():
        latent = be.Latent(**arguments, random_state=0)
        f, again = latent.prior("f", TABLE), latent.conditional("g", TABLE.iloc[:7, ::-1])
        with pytest.warns(be.DataWarning, match="site"):
            new = latent.conditional("h", TABLE[:1].assign(site="east", depth=1e6))
    f, again, new = pm.draw([f, again, new], random_seed=0)
    np.testing.assert_allclose(again, f[:7], atol=1e-8)
    assert f.std() > 0.01 and np.isfinite(new).all()


@quick
def test_many_rows_need_no_square_matrix():
    rows = waves(30_000)[0]
    with pm.Model():
        f = be.Latent(be.IdentityLayer(), "rbf", rank=20, priors={"amplitude": 1.0}).prior("f", rows)
    assert pm.draw(f, 200, random_seed=0).var() == pytest.approx(1.0, rel=0.25)


@quick
def test_dimensions_outputs_own_priors_and_two_functions():
    with pm.Model(coords={"plot": TABLE.index, "crop": ["oats", "rye"]}) as model:
        priors = {"amplitude": pm.HalfNormal("size"), "length_scale": be.Prior("Gamma", alpha=2.0, beta=1.0)}
        mean = be.Latent(priors=priors).prior("mean", TABLE, dims=("plot", "crop"))
        width = be.Latent(5, "linear").prior("width", X, dims="plot", n_outputs=2)
        pm.Normal("y", mean, pm.math.exp(width), observed=np.column_stack([Y, -Y]), dims=("plot", "crop"))
    prior = as_tree(pm.sample_prior_predictive(3, model=model, random_seed=0))["prior"]
    assert prior["mean"].dims[2:] == ("plot", "crop") and prior["width_amplitude"].shape == (1, 3, 2)
    assert list(prior["mean_input"].values) == ["depth", "flow", "site", "day"] and "mean_amplitude" not in prior
    assert model["mean_length_scale"].owner.op.name == "gamma"
    assert np.isfinite(model.compile_dlogp()(model.initial_point())).all()


@quick
def test_data_in_a_container_can_be_replaced():
    with pm.Model():
        latent = be.Latent(random_state=0)
        f, expected = latent.prior("f", pm.Data("X", X)), latent.conditional("g", X[:4] + 0.1)
        pm.set_data({"X": X[:4] + 0.1})
    np.testing.assert_allclose(*pm.draw([f, expected], random_seed=0))


@quick
@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: be.Latent().conditional("g", X), "call prior first"),
        (lambda: [each.prior(name, X) for each in [be.Latent(3)] for name in "fg"], "another be.Latent"),
        (lambda: be.Latent(priors={"ampltude": 1.0}), "no parameter 'ampltude'"),
        (lambda: be.Latent(3, "linear", priors={"length_scale": 1.0}).prior("f", X), "has no length_scale"),
        (lambda: be.Latent(3, priors={"amplitude": -1.0}).prior("f", X), "above zero"),
        (lambda: be.Latent(3, priors={"amplitude": "wide"}).prior("f", X), "a Prior, a number"),
        (lambda: be.Latent(priors={"relevance": [1.0, 2.0]}).prior("f", X), "one value, or 3"),
        (lambda: be.Latent(kernel="cubic").prior("f", X), "kernel must be"),
        (lambda: be.Latent(be.ContextRBF()).prior("f", X), "fit it to X and y"),
        (lambda: be.Latent(rank=0), "rank must be"),
        (lambda: be.Latent(3).prior("f", X, dims="row"), "60 rows, but the dimension 'row' has 5"),
        (lambda: be.Latent(3).prior("f", X, noise=0), "noise must be"),
        (lambda: be.Latent(3).prior("f", pm.Normal("x", shape=(9, 2))), "a table or a pm.Data"),
        (lambda: be.Latent().prior("f", pd.DataFrame({"a": [1.0, 2.0, np.inf]})), "'a'"),
        (lambda: be.Latent.from_estimator(be.KernelMachineRegressor()), "needs a fitted"),
    ],
)
def test_mistakes_are_named(action, words):
    with pm.Model(coords={"row": range(5)}), pytest.raises(be.InputError, match=words):
        action()


def test_a_model_is_needed():
    with pytest.raises(be.InputError, match=r"inside `with pm\.Model"):
        be.Latent().prior("f", X)


@pytest.mark.slow
@pytest.mark.long
def test_simulation_based_calibration_for_counts_and_classes():
    """Two independent models share one graph, so that it is compiled once."""
    nutpie = pytest.importorskip("nutpie")
    inputs = messy(40)[0][["depth", "site"]]
    with pm.Model() as model:
        rate = pm.math.exp(pm.Normal("level", 1.0, 0.5) + be.Latent(rank=8, random_state=0).prior("f", inputs))
        shape, blank = pm.LogNormal("shape", 1.5, 0.5), np.zeros(40, dtype=int)
        pm.NegativeBinomial("y", mu=rate, alpha=shape, observed=pm.Data("counts", blank))
        odds = be.Latent(10, "rbf", rank=8, random_state=0).prior("g", inputs)
        pm.Bernoulli("z", logit_p=odds, observed=pm.Data("classes", blank), shape=40)
    names = ["f", "f_amplitude", "f_length_scale", "f_relevance", "shape", "g", "g_amplitude", "g_length_scale"]
    with interpreted():
        *truths, counts, classes = pm.draw([model[name] for name in (*names, "y", "z")], 200, random_seed=0)
    compiled, ranks = nutpie.compile_pymc_model(model), []
    for run, (y, z) in enumerate(zip(counts, classes, strict=True)):
        given = compiled.with_data(counts=y, classes=z)
        drawn = nutpie.sample(given, draws=117, tune=120, chains=1, seed=run, progress_bar=False).posterior
        below = ((drawn[name].to_numpy()[0, ::3] < truth[run]) for name, truth in zip(names, truths, strict=True))
        ranks.append([each.reshape(39, -1)[:, 0].sum() for each in below])
    chances = [stats.chisquare(np.bincount(column // 5, minlength=8)).pvalue for column in np.transpose(ranks)]
    assert min(chances) > 0.01 / len(names), dict(zip(names, chances, strict=True))
