"""NUTS against numerical integration, brute-force leave-one-out and simulation-based calibration."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import SHORT_RUN, answers, labelled, waves
from scipy import stats
from scipy.special import expit, logsumexp, softmax
from sklearn.gaussian_process.kernels import RBF
from sums_of_parts import evidence_of, leaf

import bayeselm as be
from bayeselm.gp.evidence import LatentEvidence
from bayeselm.gp.process import Process
from bayeselm.graphs import sampling
from bayeselm.graphs.graph import Graph
from bayeselm.graphs.optimise import maximise
from bayeselm.kernels import Linear
from bayeselm.kernels.stationary import KERNELS
from bayeselm.likelihoods import Gaussian
from bayeselm.members.bayesian import BayesianMember
from bayeselm.priors import Parameter
from bayeselm.table.rows import EncodedRows
from bayeselm.versions import without_import_notices

with without_import_notices():
    import arviz as az

X, Y = waves(30, noise=0.3)
LOG_MEANS = {"amplitude": 0.0, "noise": -1.0, "length_scale": 0.0}
PRIORS = {name: be.Prior("LogNormal", mu=mu, sigma=0.5) for name, mu in LOG_MEANS.items()}
RUN = {"draws": 700, "tune": 150, "chains": 2, "cores": 1}


def pointwise(result):
    terms = az.loo(result, pointwise=True)
    return (terms.elpd_i if hasattr(terms, "elpd_i") else terms.loo_i).to_numpy()


def on_a_grid(H, is_linear, leave_out=True):
    """The log hyperparameters of each grid point, its log posterior, and its leave-one-out terms by deleting rows."""
    names = list(LOG_MEANS)[: 2 if is_linear else 3]
    axes = [LOG_MEANS[name] + np.linspace(-2.0, 2.0, 41 if name == "noise" else 15) for name in names]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(names))
    centred, y = H - H.mean(axis=0), Y - Y.mean()
    covariances = np.array(
        [
            a**2 * (centred @ centred.T if is_linear else RBF(scale[0])(H))
            + s**2 * np.eye(len(y))
            + is_linear * Y.var()
            for a, s, *scale in np.exp(grid)
        ]
    )

    prior = stats.norm.logpdf(grid, [LOG_MEANS[name] for name in names], 0.5).sum(axis=1)

    def log_joint(rows):
        C = covariances[:, rows[:, None], rows]
        misfit = np.linalg.solve(C, y[rows][None, :, None])[..., 0] @ y[rows]
        return prior - 0.5 * (misfit + np.linalg.slogdet(2 * np.pi * C)[1])

    everyone = np.arange(len(y))
    whole = log_joint(everyone)
    # Deleting one row cannot raise the rest of the grid to any weight.
    kept = whole > whole.max() - 15.0
    grid, covariances, prior, whole = grid[kept], covariances[kept], prior[kept], whole[kept]
    held_out = [logsumexp(whole) - logsumexp(log_joint(np.delete(everyone, row))) for row in everyone if leave_out]
    return dict(zip(names, grid.T, strict=True)), softmax(whole), np.array(held_out)


@pytest.mark.parametrize(
    ("kind", "inference"),
    [
        (be.BayesianELMRegressor, "nuts"),
        (be.BayesianELMRegressor, "map"),
        pytest.param(be.KernelMachineRegressor, "map", marks=pytest.mark.slow),
        pytest.param(be.KernelMachineRegressor, "nuts", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_posterior_and_loo_match_integration_on_a_grid(kind, inference):
    model = kind(
        8, relevance=False, priors=PRIORS, inference=inference, sampler_kwargs=RUN, progress=False, random_state=0
    )
    is_linear = kind is be.BayesianELMRegressor
    result = (model if is_linear else model.set_params(kernel="rbf")).fit(X, Y).to_arviz(X, Y)
    grid, weights, held_out = on_a_grid(model.hidden_.transform(X), is_linear)
    for name, values in grid.items():
        mean = weights @ values
        deviation, draws = np.sqrt(weights @ (values - mean) ** 2), np.log(result.posterior[name].to_numpy())
        assert draws.mean() == pytest.approx(mean, abs=0.15 * deviation)
        assert draws.std() == pytest.approx(deviation, rel=0.12)
    np.testing.assert_allclose(terms := pointwise(result), held_out, atol=0.1)
    assert terms.sum() == pytest.approx(held_out.sum(), abs=0.25)


@pytest.mark.slow
def test_belms_weights_reproduce_its_predictions():
    model = be.BayesianELMRegressor(
        8, relevance=False, inference="nuts", sampler_kwargs=RUN, progress=False, random_state=0
    )
    posterior, H = model.fit(X, Y).to_arviz().posterior, model.hidden_.transform(X)
    curves = posterior["weights"].to_numpy() @ (H - H.mean(axis=0)).T + posterior["intercept"].to_numpy()[..., None]
    predictive = model.predictive(X)
    np.testing.assert_allclose(curves.mean(axis=(0, 1)), predictive.mean, atol=0.05)
    np.testing.assert_allclose(curves.std(axis=(0, 1)), predictive.latent_std, rtol=0.12)


@pytest.mark.slow
def test_a_seed_fixes_the_draws_on_any_number_of_cores():
    options = [SHORT_RUN | {"sampler_kwargs": SHORT_RUN["sampler_kwargs"] | {"cores": cores}} for cores in (1, 2)]
    first, second = (be.BayesianELMRegressor(8, relevance=False, random_state=3, **each).fit(X, Y) for each in options)
    np.testing.assert_array_equal(first.to_arviz().posterior["weights"], second.to_arviz().posterior["weights"])


def sampled_kernel(n=150):
    return be.KernelMachineRegressor(20, kernel="rbf", relevance=False, random_state=0, **SHORT_RUN).fit(*waves(n))


def test_the_shortcut_spares_factorisations_and_keeps_leave_one_out_exact(monkeypatch):
    calls, true = [], LatentEvidence.__call__
    monkeypatch.setattr(LatentEvidence, "__call__", lambda *arguments: calls.append(1) or true(*arguments))
    model = sampled_kernel()
    readout = model._fitted.readout
    assert readout.chains.interpolated and len(calls) < 0.25 * readout.chains.statistics["n_steps"].sum()
    quick = model.to_arviz(*waves(150)).log_likelihood["y"]
    model._adopt(replace(model._fitted, readout=replace(readout, chains=replace(readout.chains, interpolated=False))))
    np.testing.assert_allclose(quick, model.to_arviz(*waves(150)).log_likelihood["y"], atol=0.005)


@pytest.mark.slow
def test_a_shortcut_that_is_off_falls_back(monkeypatch):
    true = BayesianMember.interpolation
    monkeypatch.setattr(BayesianMember, "interpolation", lambda self, low, high, count: true(self, low, high, 2))
    assert not sampled_kernel()._fitted.readout.chains.interpolated


@pytest.mark.slow
def test_predicting_holds_no_matrix_for_each_draw():
    model, rows = sampled_kernel(300), waves(5, seed=1)[0]
    tracemalloc.start()
    model.predict(rows), model.predict_interval(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 8 * 300**2


@pytest.mark.parametrize("stop", [5, 90])
def test_an_interrupted_run_is_no_fit(stop):
    def interrupt(trace, draw):
        if draw.draw_idx == stop:
            raise KeyboardInterrupt

    options = SHORT_RUN["sampler_kwargs"] | {"callback": interrupt}
    with pytest.raises(KeyboardInterrupt):
        be.BayesianELMRegressor(5, relevance=False, **SHORT_RUN | {"sampler_kwargs": options}).fit(X, Y)


def test_divergences_are_retried_once_and_then_warned_of(monkeypatch):
    accepts, true = [], sampling._run

    def diverging(graph, guess, settings, *rest):
        accepts.append(settings["target_accept"])
        chains = true(graph, guess, settings | {"tune": 20}, *rest)
        chains.statistics["diverging"][0, 0] = True
        return chains

    monkeypatch.setattr(sampling, "_run", diverging)
    with pytest.warns(be.SamplingWarning, match=r"doubtful: [1-9]"):
        be.BayesianELMRegressor(5, relevance=False, **SHORT_RUN | {"sampler_kwargs": {"draws": 20, "chains": 1}}).fit(
            X, Y
        )
    assert accepts == [0.85, 0.98]


@pytest.mark.slow
def test_a_run_goes_on_until_its_draws_are_enough(monkeypatch):
    monkeypatch.setattr(sampling, "FIRST_STAGE", sampling.FIRST_STAGE | {"draws": 30})
    monkeypatch.setattr(sampling, "LEAST_ESS", 100)
    monkeypatch.setattr(sampling, "MOST_R_HAT", 1.03)
    run = SHORT_RUN | {"sampler_kwargs": {"chains": 2, "cores": 1}}
    model = be.KernelMachineRegressor(8, kernel="rbf", relevance=False, priors=PRIORS, random_state=0, **run)
    result = model.fit(X, Y).to_arviz()
    assert 30 < result.posterior.sizes["draw"] == result.sample_stats.sizes["draw"] < 500
    grid, weights, _ = on_a_grid(model.hidden_.transform(X), False, leave_out=False)
    for name, values in grid.items():
        mean, deviation = weights @ values, np.sqrt(np.cov(values, aweights=weights, ddof=0))
        draws = np.log(result.posterior[name].to_numpy())
        assert az.ess(draws) >= 100 and draws.mean() == pytest.approx(mean, abs=0.3 * deviation)


@pytest.mark.slow
def test_with_inducing_points_predictions_use_the_best_hyperparameters_and_say_so():
    settings = {"kernel": "rbf", "likelihood": "gaussian", "approximation": "inducing", "relevance": False}
    best, sampled = (
        be.KernelMachineRegressor(8, **settings, random_state=0, **run).fit(X, Y) for run in ({}, SHORT_RUN)
    )
    np.testing.assert_allclose(sampled.predict(X), best.predict(X), atol=1e-9)
    assert "Predictions use the best hyperparameters" in " ".join(sampled.notes_)


@pytest.mark.parametrize(
    ("likelihood", "y", "is_approximate"),
    [
        ("student-t", Y, True),
        ("lognormal", np.exp(Y), False),
        ("box-cox", np.maximum(Y, 0.0), True),
        ("logit-normal", expit(Y), False),
        ("poisson", np.round(np.exp(Y)), True),
        ("negative-binomial", np.round(np.exp(Y)), True),
        ("categorical", labelled(Y), True),
        ("ordinal", np.digitize(Y, [0.0, 1.0]), True),
    ],
)
def test_every_likelihood_is_sampled_and_says_what_is_approximate(likelihood, y, is_approximate):
    kind = be.KernelMachineClassifier if likelihood in ("categorical", "ordinal") else be.KernelMachineRegressor
    run = SHORT_RUN | {"sampler_kwargs": {"draws": 20, "tune": 10, "chains": 1}}
    model = kind(6, kernel="rbf", likelihood=likelihood, relevance=False, random_state=0, **run).fit(X, y)
    result = model.to_arviz(X, y)
    assert len(np.unique(result.posterior["length_scale"])) > 10 and np.isfinite(result.log_likelihood["y"]).all()
    assert ("approximately" in " ".join(model.notes_)) == is_approximate
    assert np.isfinite(answers(model, X)).all()


def test_a_long_run_is_announced_and_a_flat_prior_refused(monkeypatch):
    monkeypatch.setattr(sampling, "_LONG_RUN_SECONDS", 0)
    with pytest.warns(be.SamplingWarning, match="will take about"):
        be.BayesianELMRegressor(5, relevance=False, **SHORT_RUN).fit(X, Y)
    with pytest.raises(be.InputError, match="flat prior"):
        be.BayesianELMRegressor(5, priors="flat", **SHORT_RUN).fit(X, Y)


@pytest.mark.slow
@pytest.mark.parametrize("is_linear", [True, pytest.param(False, marks=pytest.mark.long)])
def test_simulation_based_calibration(is_linear):
    """On the graph itself: an estimator centres y on its own mean, which no generative model does."""
    rng, inputs = np.random.default_rng(0), waves(20 if is_linear else 100)[0]
    layer = be.RandomLayer(8, random_state=0).fit(inputs)
    Z, H = layer._encoder.encode(inputs).Z, layer.transform(inputs)
    names, ranks = list(LOG_MEANS)[: 2 if is_linear else 3], []
    kernel, H = leaf("main", Linear() if is_linear else KERNELS["rbf"], layer._map, np.sqrt(2.0)), H - H.mean(axis=0)
    prior = replace(Process.of(kernel, np.zeros(1), np.ones(()), Z), level=np.zeros(1))
    for run in range(80):
        truth = {name: np.asarray(np.exp(rng.normal(LOG_MEANS[name], 0.5))) for name in names}
        K = H @ H.T if is_linear else RBF(truth["length_scale"])(H)
        y = rng.multivariate_normal(
            np.zeros(len(H)), truth["amplitude"] ** 2 * K + truth["noise"] ** 2 * np.eye(len(H))
        )[:, None]
        evidence = evidence_of(prior, EncodedRows(Z, y, np.arange(len(y))), Gaussian(), ["noise"])
        parameters = {name: Parameter(1.0, PRIORS[name]) for name in names}
        graph = Graph(evidence, parameters, dict.fromkeys(names, np.ones(())), {})
        options = {"draws": 117, "tune": 60, "chains": 1, "cores": 1}
        chains = sampling.sample(replace(graph, point=maximise(graph, 1e-4).point), options, False, run)
        ranks.append([(chains.values[name][0, ::3] < truth[name]).sum() for name in names])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 8, minlength=5)).pvalue > 0.002


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "file", "inputs", "target"),
    [
        (be.BayesianELMRegressor, "auto_mpg.csv", ["weight", "model_year", "origin"], "mpg"),
        (be.KernelMachineClassifier, "pima.csv", ["glucose", "age"], "diabetes"),
    ],
)
def test_a_default_run_converges_on_a_real_table_and_the_map_fit_scores_alike(data_dir, kind, file, inputs, target):
    """On few rows and columns, for speed. benchmarks/draws.py has larger runs."""
    frame = pd.read_csv(data_dir / file).sample(60, random_state=0)
    rows, model = (frame[inputs], frame[target]), kind(sampler_kwargs={"cores": 1}, progress=False, random_state=0)
    quick, result = (model.set_params(inference=each).fit(*rows).to_arviz(*rows) for each in ("map", "nuts"))
    names = ["amplitude", "relevance", "part_weight"]
    assert max(float(each.max()) for each in az.rhat(result, var_names=names).data_vars.values()) <= 1.01
    assert min(float(each.min()) for each in az.ess(result, var_names=names).data_vars.values()) >= 400
    assert not result.sample_stats["diverging"].any()
    assert pointwise(quick).sum() == pytest.approx(pointwise(result).sum(), abs=2.0)
