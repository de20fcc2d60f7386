"""A user's own ArviZ calls on `to_arviz`."""

from dataclasses import replace

import arviz_plots
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import SHORT_RUN, labelled, messy, waves
from scipy.stats import gamma, kstest, norm
from sklearn.base import clone

import bayeselm as be
from bayeselm.export.inference_data import prior_replica
from bayeselm.export.leave_one_out import LeaveOneOut
from bayeselm.versions import as_tree, without_import_notices

with without_import_notices():
    import arviz as az

X, Y = messy(60)
X.index = Y.index = [f"plot {row}" for row in range(60)]
GROUPS = {
    "posterior",
    "sample_stats",
    "prior",
    "prior_predictive",
    "posterior_predictive",
    "log_prior",
    "observed_data",
    "log_likelihood",
}
pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@pytest.fixture(scope="module")
def sampled():
    return be.KernelMachineRegressor(15, kernel="matern52", relevance=True, random_state=0, **SHORT_RUN).fit(X, Y)


def test_groups_dimensions_and_netcdf(sampled, tmp_path):
    result = sampled.to_arviz(X, Y)
    tree = as_tree(result)
    assert set(tree.children) == GROUPS
    assert list(result.posterior["input"].values) == ["depth", "flow", "site", "day"]
    assert result.log_likelihood["y"].dims == ("chain", "draw", "row") and list(
        result.observed_data["row"].values
    ) == list(X.index)
    np.testing.assert_allclose(
        result.log_prior["noise"], gamma.logpdf(result.posterior["noise"], 2, scale=Y.std(ddof=0) / 2)
    )
    result.to_netcdf(tmp_path / "fit.nc")
    xr.testing.assert_identical(
        as_tree(az.from_netcdf(tmp_path / "fit.nc"))["log_likelihood"].to_dataset(), tree["log_likelihood"].to_dataset()
    )
    assert set(as_tree(sampled.to_arviz()).children) == {"posterior", "sample_stats"}


def test_summary_compare_and_plots(sampled):
    result = sampled.to_arviz(X, Y)
    crude = be.BayesianELMRegressor(1, relevance=False, random_state=0, **SHORT_RUN).fit(X, Y).to_arviz(X, Y)
    assert "relevance[depth]" in az.summary(result).index
    assert list(az.compare({"crude": crude, "kernel": result}).index) == ["kernel", "crude"]
    assert az.plot_trace(result, var_names=["noise"]) is not None
    assert arviz_plots.plot_loo_pit(as_tree(result)) is not None
    pit = az.loo_pit(result, **({"y": "y"} if as_tree(result) is not result else {}))
    assert kstest(np.ravel(pit if isinstance(pit, np.ndarray | xr.DataArray) else pit["y"]), "uniform").pvalue > 0.01
    plt.close("all")


@pytest.mark.parametrize("target", ["outputs", "classes"])
@pytest.mark.parametrize("family", ["BayesianELM", pytest.param("KernelMachine", marks=pytest.mark.slow)])
def test_one_term_for_each_observed_value(target, family, tmp_path):
    y = pd.DataFrame({"a": np.exp(Y), "b": 1e3 * Y**2}) if target == "outputs" else labelled(Y)
    kind = getattr(be, family + ("Regressor" if target == "outputs" else "Classifier"))
    # The papers' Gaussian takes all outputs at once; any other likelihood takes them one by one.
    likelihood = "gaussian" if family == "BayesianELM" else "lognormal" if target == "outputs" else "auto"
    result = kind(10, likelihood=likelihood, relevance=False, random_state=0, **SHORT_RUN).fit(X, y).to_arviz(X, y)
    assert result.log_likelihood["y"].shape == (2, 60, 60, 2)[: 3 + (target == "outputs")]
    if target == "outputs":
        assert list(result.posterior["output"].values) == ["a", "b"] and result.posterior_predictive["y"].shape == (
            2,
            60,
            60,
            2,
        )
    else:
        assert (
            list(result.constant_data["class"].values) == ["high", "low", "middle"]
            and result.log_likelihood["y"].max() <= 0
        )
    result.to_netcdf(tmp_path / "fit.nc")


def test_loo_pit_takes_several_targets():
    X, y = waves(90, noise=0.3)
    both = pd.DataFrame({"u": y, "v": X[:, 1] + np.random.default_rng(1).normal(0.0, 0.3, 90)})
    model = be.BayesianELMRegressor(30, likelihood="gaussian", relevance=False, random_state=0, progress=False)
    result = model.fit(X, both).to_arviz(X, both)
    pit = az.loo_pit(result, **({"y": "y"} if as_tree(result) is not result else {}))
    pit = np.asarray(pit if isinstance(pit, np.ndarray | xr.DataArray) else pit["y"])
    assert pit.shape == (90, 2) and (kstest(pit, "uniform").pvalue > 0.01).all()


def elpd(result):
    found = az.loo(result)
    return found.elpd if hasattr(found, "elpd") else found.elpd_loo


def test_a_default_fit_has_labelled_draws_that_arviz_can_use(tmp_path):
    X, y = waves(40)
    model = be.KernelMachineRegressor(random_state=0, progress=False).fit(X[:, :2], y)
    before, result = model.predict(X[:, :2]), model.to_arviz(X[:, :2], y)
    crude = be.BayesianELMRegressor(1, random_state=0, progress=False).fit(X, y).to_arviz(X, y)
    assert set(as_tree(result).children) == GROUPS - {"sample_stats"}
    attrs = result.posterior.attrs
    assert attrs["inference"] == "laplace" and f"k is {attrs['pareto_k']:.2f}" in attrs["notes"]
    assert list(az.compare({"crude": crude, "default": result}).index) == ["default", "crude"]
    summary = az.summary(result, var_names=["amplitude", "noise"]).astype(float)
    assert summary["r_hat"].isna().all() and abs(summary["mean"]["noise"] - 0.1) < 0.05
    assert arviz_plots.plot_ppc_dist(as_tree(result)) is not None
    plt.close("all")
    result.to_netcdf(tmp_path / "fit.nc")
    np.testing.assert_array_equal(model.predict(X[:, :2]), before)


WAVES, HEIGHTS = waves(90, noise=0.3)
COUNTS = np.random.default_rng(0).poisson(np.exp(HEIGHTS))
FITS = {
    "flat priors": (be.KernelMachineRegressor(10, priors="flat", relevance=False), HEIGHTS, {}),
    "relevant units": (be.BayesianELMRegressor(10, likelihood="gaussian", relevance=True), HEIGHTS, {}),
    "inducing": (be.KernelMachineRegressor(10, approximation="inducing", approximation_size=20), HEIGHTS, {}),
    "exposure": (be.KernelMachineRegressor(likelihood="poisson"), COUNTS, {"exposure": np.linspace(1, 2, 90)}),
    "varying noise": (be.KernelMachineRegressor(varying_noise=True), HEIGHTS, {}),
    "groups": (be.BayesianELMRegressor(), HEIGHTS, {"groups": np.arange(90) % 9}),
    "classes": (be.KernelMachineClassifier(), labelled(HEIGHTS), {}),
    "scores": (be.KernelMachineClassifier(likelihood="gaussian"), labelled(HEIGHTS), {}),
    "two targets": (be.BayesianELMRegressor(), np.column_stack([np.r_[np.nan, HEIGHTS[1:]], COUNTS]), {}),
}


@pytest.mark.parametrize("case", FITS)
def test_the_terms_charge_a_little_for_what_was_fitted(case, monkeypatch):
    monkeypatch.setattr("bayeselm.export.draws.MOST_ROWS_TO_CHECK", 0)
    model, y, extras = FITS[case]
    model = clone(model).set_params(random_state=0, progress=False).fit(WAVES, y, **extras)
    result, fitted = model.to_arviz(WAVES, y), model._fitted
    at_the_map = LeaveOneOut.of(fitted, fitted.training_rows(WAVES, y)).log_likelihood
    assert result.log_likelihood["y"].shape[2] == at_the_map.shape[1] and "unchecked" in result.posterior.attrs["notes"]
    assert -12.0 < (elpd(result) - at_the_map.sum()) / len(fitted.readout.by_target) < 0.5


@pytest.mark.slow
def test_first_order_terms_remove_most_of_the_optimism():
    """Against a refit without each row."""
    model = be.KernelMachineRegressor(10, kernel="rbf", likelihood="gaussian", priors="flat", random_state=0)
    model.fit(WAVES[:40], HEIGHTS[:40])
    at_the_map = LeaveOneOut.of(
        model._fitted, model._fitted.training_rows(WAVES[:40], HEIGHTS[:40])
    ).log_likelihood.sum()
    refitted = 0.0
    for row in range(40):
        rest = np.delete(np.arange(40), row)
        other = clone(model).set_params(hidden=model.hidden_).fit(WAVES[rest], HEIGHTS[rest])
        refitted += other.predictive(WAVES[[row]]).logpdf(HEIGHTS[[row]]).item()
    assert abs(elpd(model.to_arviz(WAVES[:40], HEIGHTS[:40])) - refitted) < 0.6 * (at_the_map - refitted)


@pytest.mark.parametrize("settings", [{}, SHORT_RUN])
def test_rows_outside_the_graph_have_terms_too(settings):
    X, y = (np.concatenate([each[:20]] * 2) for each in (WAVES, HEIGHTS))
    model = be.BayesianELMRegressor(5, likelihood="student-t", relevance=False, random_state=0, **settings).fit(X, y)
    terms = model.to_arviz(X, y).log_likelihood["y"].to_numpy()
    assert len(model._fitted.readout.rows) == 20 and terms.shape[2] == 40 and (terms.std(axis=(0, 1)) > 0).all()


def test_the_prior_predictive_has_the_noise_floor():
    """With next to no amplitude or noise, the floor alone decides how often a rare class is drawn."""
    y = np.arange(90) < 9
    model = be.KernelMachineClassifier(5, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0)
    fitted = model.fit(WAVES, y)._fitted
    readout, rows, rng = fitted.readout, fitted.training_rows(WAVES, y), np.random.default_rng(0)
    floored = replace(readout.likelihood, least_noise=abs(rows.Y.mean()))
    readout = readout.with_gp(likelihood=floored)
    point = readout.point | {"amplitude": np.asarray(1e-6), "noise": np.asarray(1e-6)}
    drawn = [prior_replica(readout, point, rows, True, rng) for _ in range(30)]
    assert np.mean(drawn) == pytest.approx(norm.cdf(-1.0), abs=0.025)


def test_without_rows_a_map_fit_is_its_point_and_other_rows_are_refused():
    X, y = waves()
    model = be.BayesianELMRegressor(10, random_state=0).fit(X, y)
    result = model.to_arviz()
    assert result.posterior["noise"].shape == (1, 1) and result.posterior.attrs["inference"] == "map"
    for other in ((X[1:], y[1:]), (X[::-1], y), (X, y + 1e-3), waves(seed=1)):
        with pytest.raises(be.InputError, match="not the 80 rows"):
            model.to_arviz(*other)
