"""Rows in chunks, and rows on a cluster, against the fit in memory."""

import gc
import os
import time
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import CLASSIFIERS, REGRESSORS, answers, labelled, messy, sample_for, waves

import bayeselm as be
from bayeselm.cli import main
from bayeselm.linalg.arrays import blocks

LINEAR = REGRESSORS[:2] + CLASSIFIERS[:2]
ROWS = waves(20, seed=1)[0]


def fixed(kind, layer):
    return kind(layer, **({"relevance": False, "likelihood": "gaussian"} if "Bayesian" in kind.__name__ else {}))


@pytest.mark.parametrize("kind", LINEAR)
@pytest.mark.parametrize(("n", "size"), [(60, 1), (60, 7), (9_000, 777), (9_000, 6_000)])
def test_partial_fit_in_any_chunks_equals_fit(kind, n, size):
    X, y = sample_for(kind, n)
    layer = be.RandomLayer(25, random_state=0).fit(X)
    streamed = fixed(kind, layer)
    for rows in blocks(n, size):
        streamed.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(answers(streamed, ROWS), answers(fixed(kind, layer).fit(X, y), ROWS), atol=1e-6)


@pytest.mark.parametrize("kind", [be.BayesianELMRegressor, be.BayesianELMClassifier])
def test_under_a_chosen_likelihood_the_chunks_do_not_matter_and_the_fit_is_near(kind):
    X, y = waves(7_000, noise=0.3)
    y, layer = labelled(y) if kind in CLASSIFIERS else np.exp(y), be.RandomLayer(25, random_state=0).fit(X)
    first = kind(layer, relevance=False).partial_fit(X[:5_000], y[:5_000])
    one, many = deepcopy(first).partial_fit(X[5_000:], y[5_000:]), first
    for rows in blocks(2_000, 333):
        many.partial_fit(X[5_000:][rows], y[5_000:][rows])
    assert many.likelihood_ != "gaussian"
    np.testing.assert_allclose(answers(many, ROWS), answers(one, ROWS), atol=1e-6)
    whole = kind(layer, relevance=False).fit(X, y)
    np.testing.assert_allclose(one.predictive(ROWS).mean, whole.predictive(ROWS).mean, rtol=0.03, atol=0.03)


@pytest.mark.parametrize("ridge", [0, "auto"])
def test_partial_fit_continues_a_saved_model_and_a_bad_chunk_changes_nothing(tmp_path, ridge):
    X, y = waves(300)
    layer = be.RandomLayer(25, random_state=0).fit(X)
    be.ELMRegressor(layer, ridge=ridge).fit(X[:100], y[:100]).save(tmp_path / "m.belm")
    model = be.load(tmp_path / "m.belm").partial_fit(X[100:200], y[100:200])
    model.predict(ROWS)
    with pytest.raises(be.InputError, match="infinite"):
        model.partial_fit(np.full((2, 3), np.inf), y[:2])
    model.partial_fit(X[200:], y[200:])
    np.testing.assert_allclose(
        answers(model, ROWS), answers(be.ELMRegressor(layer, ridge=ridge).fit(X, y), ROWS), atol=1e-6
    )


def test_a_bad_chunk_in_the_warm_up_changes_nothing():
    X, y = waves()
    model = be.ELMClassifier(10, random_state=0).partial_fit(X, (y > 0.5).astype(int))
    before = model.predict_proba(ROWS)
    for rows, labels, words in (([["oops", 1.0, 1.0]], [1], "'oops'"), (X[:1], ["1"], "mixes numbers and text")):
        with pytest.raises(be.InputError, match=words):
            model.partial_fit(rows, labels)
    np.testing.assert_array_equal(model.predict_proba(ROWS), before)


def test_declared_classes_may_come_late_and_others_are_refused():
    X, y = sample_for(be.ELMClassifier, 200)
    model = be.ELMClassifier(20, random_state=0).partial_fit(
        X[y == "low"], y[y == "low"], classes=["high", "low", "middle"]
    )
    assert list(model.classes_) == ["high", "low", "middle"]
    with pytest.raises(be.InputError, match="'other'"):
        model.partial_fit(X[:1], ["other"])
    assert model.partial_fit(X[y != "low"], y[y != "low"]).score(X, y) > 0.8


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "n_workers": 2,
        "threads_per_worker": 1,
        "silence_logs": 50,
    }
    with distributed.LocalCluster(processes=True, **options) as cluster, distributed.Client(cluster) as client:
        yield client
    # A killed worker's sockets would otherwise be reported in whichever later test collects them.
    del cluster, client
    gc.collect()


# More rows than the sample holds, so that the sums really come from the workers.
N = 24_000
clustered = pytest.mark.xdist_group("cluster")


@clustered
@pytest.mark.parametrize(
    "kind",
    [
        be.ELMRegressor,
        pytest.param(be.BayesianELMClassifier, marks=pytest.mark.slow),
        pytest.param(be.KernelMachineRegressor, marks=pytest.mark.slow),
    ],
)
def test_dask_arrays_give_the_fit_in_memory(client, kind):
    import dask.array as da

    X, y = sample_for(kind, N)
    settings = {"relevance": False, "kernel": "rbf", "approximation": "inducing", "approximation_size": 80}
    settings = {name: value for name, value in settings.items() if hasattr(kind(), name)}
    local = kind(20, random_state=0, **settings).fit(X, y)
    remote = kind(20, random_state=0, **settings).fit(da.from_array(X, (5_000, 2)), da.from_array(y, 7_000))
    np.testing.assert_allclose(answers(remote, ROWS), answers(local, ROWS), atol=1e-5)
    lazy = remote.predict(da.from_array(ROWS, (6, 3)))
    assert isinstance(lazy, da.Array)
    assert list(lazy.compute()) == pytest.approx(list(remote.predict(ROWS)))


@clustered
@pytest.mark.slow
def test_dask_frames_with_text_and_an_empty_partition(client):
    import dask.dataframe as dd

    X, y = messy(N)
    frame = dd.from_pandas(X.assign(target=y, order=np.arange(N)), npartitions=12)
    frame = frame[frame["order"] >= 2_000]
    remote = be.ELMRegressor(20, random_state=0).fit(frame[list(X.columns)], frame["target"])
    local = be.ELMRegressor(20, random_state=0).fit(X[2_000:], y[2_000:])
    low, _ = remote.predict_interval(frame[list(X.columns)])
    np.testing.assert_allclose(low.compute(), local.predict_interval(X[2_000:])[0], atol=1e-6)
    with pytest.raises(be.InputError, match="inducing"):
        be.KernelMachineRegressor(approximation="neighbors").fit(frame[list(X.columns)], frame["target"])


@clustered
@pytest.mark.parametrize("suffix", [pytest.param("csv", marks=pytest.mark.slow), "parquet"])
def test_the_command_line_in_memory_streamed_and_on_a_cluster(client, tmp_path, suffix):
    X, y = waves(110_000)
    frame, data = pd.DataFrame(X, columns=list("abc")).assign(y=labelled(y)), str(tmp_path / f"t.{suffix}")
    getattr(frame, f"to_{suffix}")(data, index=False)
    results = []
    for k, route in enumerate((["--no-stream"], ["--stream"], ["--scheduler", client.scheduler.address])):
        model = str(tmp_path / f"{k}.belm")
        assert main(["fit", data, "-t", "y", "-m", "elm", "--hidden", "15", "-o", model, *route]) == 0
        results.append(be.load(model).predict_proba(ROWS))
    np.testing.assert_allclose(results[1:], [results[0]] * 2, atol=1e-7)
    assert main(["predict", model, data, "-o", str(tmp_path / "p.parquet"), *route]) == 0
    np.testing.assert_array_equal(pd.read_parquet(tmp_path / "p.parquet")["prediction"], be.load(model).predict(X))


@clustered
@pytest.mark.slow
def test_killing_a_worker_in_mid_fit_changes_nothing(client, tmp_path):
    import dask.array as da

    X, y = waves(N)
    marks = str(tmp_path)

    def dies_on_its_second_read(block, block_id=None):
        if block_id == (3, 0):
            reads = len(list(Path(marks).iterdir()))
            Path(marks, str(time.time_ns())).touch()
            if reads == 1:
                os._exit(1)
        return block

    fragile = da.from_array(X, (4_000, 3)).map_blocks(dies_on_its_second_read, meta=X[:0])
    remote = be.ELMRegressor(20, random_state=0).fit(fragile, da.from_array(y, 4_000))
    assert len(list(tmp_path.iterdir())) >= 3
    np.testing.assert_allclose(
        answers(remote, ROWS), answers(be.ELMRegressor(20, random_state=0).fit(X, y), ROWS), atol=1e-6
    )


@pytest.mark.parametrize(
    ("likelihood", "value"),
    [("lognormal", 0.0), ("box-cox", 0.0), ("box-cox", -3.0), ("logit-normal", 1.0), ("poisson", 2.4), ("poisson", -1)],
)
def test_a_late_target_beyond_the_likelihood_counts_as_the_nearest_earlier_one(likelihood, value):
    X, f = waves(2_100)
    y = np.random.default_rng(0).poisson(np.exp(f)) if likelihood == "poisson" else 1.0 / (1.0 + np.exp(-f))
    model = be.BayesianELMRegressor(be.IdentityLayer(), likelihood=likelihood, relevance=False, varying_noise=False)
    twin = deepcopy(model.fit(X, y))
    with pytest.warns(be.DataWarning, match=f"cannot take 1 of the new targets: {value:g} was counted as"):
        model.partial_fit(X[:1], [value])
    known = twin._fitted.readout.rows.Y[:, 0]
    twin.partial_fit(X[:1], known[[np.abs(known - value).argmin()]])
    np.testing.assert_array_equal(model.predict(ROWS), twin.predict(ROWS))
    assert np.isfinite(model.predict(ROWS)).all()
