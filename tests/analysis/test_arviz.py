"""A user's own ArviZ calls on `to_arviz`."""

import arviz_plots
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import SHORT_RUN, labelled, messy, waves
from scipy.stats import gamma, kstest

import bayeselm as be
from bayeselm.stacks import as_tree, without_import_notices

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
@pytest.mark.parametrize("family", ["BayesianELM", "KernelMachine"])
def test_one_term_a_row(target, family, tmp_path):
    y = pd.DataFrame({"a": Y, "b": 1e3 * Y**2}) if target == "outputs" else labelled(Y)
    kind = getattr(be, family + ("Regressor" if target == "outputs" else "Classifier"))
    result = kind(10, relevance=False, random_state=0, **SHORT_RUN).fit(X, y).to_arviz(X, y)
    assert result.log_likelihood["y"].shape == (2, 60, 60)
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


def test_a_map_fit_invents_no_draws_and_other_rows_are_refused():
    X, y = waves()
    model = be.BayesianELMRegressor(10, random_state=0).fit(X, y)
    result = model.to_arviz(X, y)
    assert set(as_tree(result).children) == {"posterior", "log_likelihood", "observed_data"}
    assert result.posterior["noise"].shape == (1, 1) and result.posterior.attrs["inference"] == "map"
    for other in ((X[1:], y[1:]), (X[::-1], y[::-1]), (X, y + 1e-3), waves(seed=1)):
        with pytest.raises(be.InputError, match="not the 80 rows"):
            model.to_arviz(*other)
