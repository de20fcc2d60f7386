"""ArviZ sees the model that predicts, and scores all models of one target on one measure."""

import arviz_plots
import matplotlib.pyplot as plt
import numpy as np
import pytest
from arviz_base import from_dict
from arviz_stats.survival import kaplan_meier
from samples import labelled, waves
from scipy import stats

import bayeselm as be
from bayeselm.graphs.backend import interpreted, pm
from bayeselm.members.per_target import merged
from bayeselm.versions import as_tree, to_user_format, without_import_notices

with without_import_notices():
    import arviz as az

X, Y = waves(60, noise=0.3)
pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


def elpd(result):
    found = az.loo(result)
    return float(found.elpd if hasattr(found, "elpd") else found.elpd_loo)


def linear(likelihood):
    settings = {"relevance": False, "varying_noise": False, "random_state": 0, "progress": False}
    return be.BayesianELMRegressor(be.IdentityLayer(), likelihood=likelihood, **settings)


@pytest.fixture(scope="module")
def step():
    rng = np.random.default_rng(1)
    inputs = rng.normal(size=(1_700, 2))
    y = 5.0 * ((inputs[:, 0] > 0.3) & (inputs[:, 1] > -0.2)) + rng.normal(0, 0.2, 1_700)
    model = be.KernelMachineRegressor(random_state=0).fit(inputs[:200], y[:200])
    return model, (inputs[:200], y[:200]), (inputs[200:], y[200:])


def test_on_a_step_the_stack_is_scored_as_new_rows_score_it_and_above_its_bayesian_member(step):
    model, training, (X_new, y_new) = step
    result, lead = model.to_arviz(*training), next(name for name in model.members_ if name not in ("forest", "shocks"))
    assert elpd(result) / 200 == pytest.approx(model.predictive(X_new).logpdf(y_new).mean(), abs=0.25)
    assert elpd(result) > elpd(model.to_arviz(*training, member=lead)) + 20.0
    weights = result.posterior["member_weight"]
    assert weights.mean(("chain", "draw")).to_series().to_dict() == pytest.approx(model.members_, abs=0.02)
    assert weights.std("draw").min() > 0.0


def test_heaped_targets_are_scored_with_the_probabilities_that_the_model_predicts():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = 100.0 + 100.0 * (X > 0).all(axis=1) + 10.0 * rng.normal(size=600)
    y = np.where(rng.random(600) < 0.8, np.round(y, -1), np.round(y))
    model = be.KernelMachineRegressor(random_state=0).fit(X[:200], y[:200])
    terms = as_tree(model.to_arviz(X[:200], y[:200]))["log_likelihood"]["y"]
    new = model.predictive(X[200:])
    assert float(terms.mean()) == pytest.approx(np.log(new.cdf(y[200:] + 0.5) - new.cdf(y[200:] - 0.5)).mean(), abs=0.3)


def test_any_member_can_be_asked_for(step):
    model, training, _ = step
    forest = model.to_arviz(*training, member="forest")
    assert (
        np.isfinite(elpd(forest))
        and np.corrcoef(forest.posterior_predictive["y"][0].mean("draw"), training[1])[0, 1] > 0.9
    )
    with pytest.raises(be.InputError, match="member must be one of"):
        model.to_arviz(*training, member="oak")
    with pytest.raises(be.InputError, match="Trees have no PyMC graph"):
        model.pymc_model(*training, member="forest")
    bayesian = [name for name in model.members_ if name not in ("forest", "shocks")]
    for name in bayesian:
        assert {each.name for each in model.pymc_model(*training, member=name).free_RVs} == set(
            model._fitted.readout.members[name].point
        )


@pytest.mark.parametrize("task", ["Regressor", "Classifier"])
def test_all_three_families_are_compared_and_checked(task):
    y = Y if task == "Regressor" else labelled(Y)
    results = {
        family: getattr(be, family + task)(random_state=0).fit(X, y).to_arviz(X, y)
        for family in ("ELM", "BayesianELM", "KernelMachine")
    }
    table = az.compare(results)
    scores = table["elpd" if "elpd" in table else "elpd_loo"]
    assert np.isfinite(scores).all() and scores["KernelMachine"] > scores["ELM"]
    plots = (
        [arviz_plots.plot_loo_pit, arviz_plots.plot_ppc_dist]
        if task == "Regressor"
        else [arviz_plots.plot_ppc_rootogram]
    )
    assert all(plot(as_tree(results["ELM"])) is not None for plot in plots)
    plt.close("all")


def test_an_elms_draws_are_those_of_bayesian_ridge_regression():
    model = be.ELMRegressor(6, ridge=0.05, random_state=0).fit(X, Y)
    posterior, H = model.to_arviz(X, Y).posterior, model.hidden_.transform(X)
    H, weights = H - H.mean(axis=0), posterior["weights"].to_numpy()[0]
    covariance = np.linalg.inv(H.T @ H + 0.05 * np.eye(6))
    deviations = model.hyperparameters_["noise"] * np.sqrt(covariance.diagonal())
    assert np.abs((weights.mean(axis=0) - covariance @ H.T @ Y) / deviations).max() < 0.2
    np.testing.assert_allclose(weights.std(axis=0), deviations, rtol=0.15)
    assert posterior["noise"].std() == pytest.approx(model.hyperparameters_["noise"] / np.sqrt(120), rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("n_zeros", [2, 30])
def test_a_difference_between_models_does_not_depend_on_the_units_of_y(n_zeros):
    claims = np.random.default_rng(0).gamma(3.0, 1.0, 60) * (np.arange(60) >= n_zeros)
    gaps = [
        np.subtract(*(elpd(linear(name).fit(X, y).to_arviz(X, y)) for name in ("hurdle", "gaussian")))
        for y in (claims, claims / 1_000)
    ]
    assert gaps[0] == pytest.approx(gaps[1], abs=1.0)


def test_counts_are_integers_and_score_as_in_a_pymc_model_of_the_users():
    y = np.random.default_rng(0).poisson(2.0, 60)
    ours = linear("poisson").fit(X, y).to_arviz(X, y)
    assert all(
        ours[group]["y"].dtype.kind == "i" for group in ("observed_data", "posterior_predictive", "prior_predictive")
    )
    with interpreted(), pm.Model(coords={"row": range(60)}):
        pm.Poisson("y", pm.Gamma("rate", 1.0, 1.0), observed=y, dims="row")
        rates = np.random.default_rng(0).gamma(1.0 + y.sum(), 1.0 / 61.0, (2, 200))
        theirs = pm.compute_log_likelihood(to_user_format(from_dict({"posterior": {"rate": rates}})), progressbar=False)
    assert len(az.compare({"ours": ours, "theirs": theirs})) == 2 and elpd(ours) == pytest.approx(elpd(theirs), abs=5.0)


def test_arviz_knows_which_rows_are_censored():
    life, followed = np.exp(Y), np.random.default_rng(0).uniform(1.0, 4.0, 60)
    years, is_alive = np.minimum(life, followed), life > followed
    result = linear("lognormal").fit(X, years, censored=is_alive).to_arviz(X, years)
    times, shares = kaplan_meier(as_tree(result), "y")["y"].to_numpy()
    expected = stats.ecdf(stats.CensoredData.right_censored(years, is_alive)).sf.evaluate(2.5)
    assert shares[times <= 2.5][-1] == pytest.approx(expected, abs=0.01)


def test_a_row_that_the_model_rules_out_leaves_the_score_finite():
    price = np.exp(Y)
    price[7] = -999.0
    with pytest.warns(be.DataWarning, match="may be a slip"):
        model = be.BayesianELMRegressor(random_state=0).fit(X, price)
    assert np.isfinite(elpd(model.to_arviz(X, price)))


@pytest.mark.parametrize(("k", "is_doubtful"), [(0.69, False), (0.71, True)])
def test_a_poor_approximation_warns(monkeypatch, recwarn, k, is_doubtful):
    monkeypatch.setattr("bayeselm.export.draws.pareto_k", lambda *given: k)
    linear("gaussian").fit(X, Y).to_arviz(X, Y)
    assert any(each.category is be.SamplingWarning for each in recwarn) == is_doubtful


def test_each_of_several_targets_has_weights_that_add_up_to_one():
    both = np.column_stack([Y, 2.0 * X[:, 0] + X[:, 1]])
    model = be.KernelMachineRegressor(random_state=0).fit(X, both)
    np.testing.assert_allclose(model.to_arviz(X, both).posterior["member_weight"].sum("member"), 1.0)


def test_a_scale_that_only_one_target_has_is_shown_as_it_is():
    assert merged([{"length_scale": np.array(3.0)}, {}])["length_scale"] == pytest.approx(3.0)


def test_the_observed_values_are_the_tables_own_even_where_draws_are_rounded():
    y = 5.0 * np.round(4.0 + 2.0 * Y)
    y[7] = -9_999.0
    with pytest.warns(be.DataWarning, match="may be a slip"):
        model = be.BayesianELMRegressor(random_state=0).fit(X, y)
    result = model.to_arviz(X, y)
    assert not (result.posterior_predictive["y"] % 5).any()
    np.testing.assert_array_equal(result.observed_data["y"], y)
