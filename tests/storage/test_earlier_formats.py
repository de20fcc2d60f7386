"""Files that releases 1 and 2 wrote predict as they did, and do everything else that they did."""

import json
from pathlib import Path

import numpy as np
import own_components  # noqa: F401  A file names its classes.
import pandas as pd
import pytest
from samples import answers, labelled, messy

import bayeselm as be
from bayeselm.graphs.backend import interpreted

HERE = Path(__file__).parent
RECORDED = {
    f"{folder}/{name}": expected
    for folder in ("version-1", "version-2", "version-2-kinds")
    for name, expected in json.loads((HERE / folder / "predictions.json").read_text()).items()
}
each_file = pytest.mark.parametrize("file", RECORDED)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def new_rows(file):
    return pd.read_csv((HERE / file).with_name("inputs.csv"), parse_dates=["day"], float_precision="round_trip")


def predictions(model, file):
    if "kinds" not in file:
        return answers(model, new_rows(file))
    found = model.predictive(new_rows(file), **({"exposure": 1.5} if "exposure" in file else {}))
    if hasattr(model, "classes_"):
        return found.proba, found.mean, found.std
    return found.mean, found.std, *found.interval(0.8), found.logpdf(1.0), found.cdf(1.0)


@each_file
def test_it_predicts_as_recorded_and_again_once_saved_anew(file, tmp_path):
    model = be.load(HERE / f"{file}.belm")
    np.testing.assert_allclose(found := predictions(model, file), RECORDED[file], rtol=1e-7, atol=1e-9)
    model.save(tmp_path / "m.belm")
    np.testing.assert_allclose(predictions(be.load(tmp_path / "m.belm"), file), found, rtol=1e-12)


def training_rows(file):
    name = Path(file).name
    X, y = messy(2_100 if "large" in name else 40)
    amounts = np.exp(1.0 + y)
    if name in ("blanks", "growth", "group-spread"):
        X, y = messy(60)
        X.loc[::4, "flow"] = np.nan
        rng, groups, day = np.random.default_rng(0), np.repeat(np.arange(12), 5), np.tile(np.arange(5), 12)
        if name == "blanks":
            return X, np.exp(y)
        growth = rng.normal(0, 2, 12)[groups] * day + rng.normal(0, 0.1, 60)
        if name == "growth":
            return X.assign(depth=day - 2.0), growth
        return X.assign(depth=np.repeat(np.linspace(-2, 2, 30), 2)), spreading()
    if name == "paper-copies":
        return pd.concat([X, X[:9]]), pd.concat([y, y[:9]])
    two = pd.DataFrame({"a": y, "b": (100 if "kinds" in file else 1) * y**2})
    named = {
        "parts-amounts": np.round(amounts, 2),
        "belm-counts": np.round(amounts),
        "exposure": np.round(amounts),
        "lognormal": amounts,
        "own-components": amounts,
        "box-cox-zeros": np.round(np.maximum(3 * y, 0)),
        "shares": np.clip(y / 2, 0, 1),
        "rounded": np.round(y),
        "elm-gaps": two.assign(a=y.where(y.index >= 5)),
    }
    return X, named.get(name, labelled(y) if "classes" in name else two if "outputs" in name else y)


def spreading():
    """Pairs of rows, whose effects are small in the first half and large in the second."""
    rng = np.random.default_rng(0)
    return np.repeat(rng.normal(size=30) * np.repeat([0.05, 4.0], 15), 2) + rng.normal(0, 0.05, 60)


@each_file
def test_it_has_its_draws_its_graph_and_its_leave_one_out_terms(file, monkeypatch):
    monkeypatch.setattr("bayeselm.export.draws.MOST_ROWS_TO_CHECK", 0)
    model, (X, y) = be.load(HERE / f"{file}.belm"), training_rows(file)
    assert np.isfinite(model.to_arviz(X, y).log_likelihood["y"]).all()
    assert np.isfinite(be.compare({"old": model}, X, y, method="loo")["elpd"]).all()
    if model._fitted.readout.lead.priors:
        with interpreted():
            graph = model.pymc_model(X, y)
            assert np.isfinite(graph.compile_logp()(graph.initial_point()))


@each_file
def test_it_learns_from_further_rows(file):
    (X, y), extras = training_rows(file), {"exposure": np.ones(6)} if "exposure" in file else {}
    X, y, model = X[-6:], y[-6:], be.load(HERE / f"{file}.belm")
    grown = [be.ActiveLearner(model, refit_every=None).tell(X, y, **extras).model]
    if hasattr(model, "partial_fit"):
        again = be.load(HERE / f"{file}.belm")
        # Few rows are fitted afresh, which need not be by NUTS.
        if "sampled" in file:
            again.set_params(inference="map")
        grown.append(again.partial_fit(X, y, **extras))
    for each in grown:
        found = predictions(each, file)
        assert each._fitted.count == model._fitted.count + 6 and not np.isnan(found).any()
        assert not np.array_equal(found, predictions(model, file))
