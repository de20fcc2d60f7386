"""What must hold on any table, checked on many that are drawn from consecutive seeds."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import CLASSIFIERS, REGRESSORS
from scipy import sparse
from scipy.special import expit

import bayeselm as be

slow = pytest.mark.slow
N_NEW = 6


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def with_gaps(values, rng):
    return pd.Series(values).mask(rng.random(len(values)) < 0.2)


def levels(x):
    return np.array(["low", "middle", "high"])[np.digitize(x, [-0.5, 0.5])]


NUMBERS = {
    "normal": lambda x, rng: x,
    "huge": lambda x, rng: 1e12 + 1e9 * x,
    "tiny": lambda x, rng: 1e-9 * x,
    "skewed": lambda x, rng: np.exp(3 * x),
    "whole": lambda x, rng: np.round(2 * x).astype(int),
    "single precision": lambda x, rng: x.astype(np.float32),
    "mostly zero": lambda x, rng: np.where(x > 1.3, x, 0.0),
    "constant": lambda x, rng: np.ones(len(x)),
    "gaps": with_gaps,
    "empty": lambda x, rng: np.full(len(x), np.nan),
}
COLUMNS = NUMBERS | {
    "flag": lambda x, rng: x > 0,
    "nullable": lambda x, rng: with_gaps(np.round(3 * x), rng).astype("Int64"),
    "text": lambda x, rng: levels(x),
    "text with gaps": lambda x, rng: with_gaps(levels(x), rng),
    "ordered": lambda x, rng: pd.Categorical(levels(x), ["low", "middle", "high", "unused"], ordered=True),
    "identifier": lambda x, rng: [f"id-{row}" for row in range(len(x))],
    "date": lambda x, rng: pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(400 * x), unit="D"),
    "hour": lambda x, rng: pd.date_range("2021-03-25", periods=len(x), freq="5h", tz="Europe/Paris"),
    "month": lambda x, rng: pd.period_range("2015-01", periods=len(x), freq="M").astype(str),
    "duration": lambda x, rng: pd.to_timedelta(np.round(100 * np.abs(x)), unit="min"),
}
CONTAINERS = {
    "frame": lambda X: X,
    "frame with a repeated index": lambda X: X.set_axis(np.arange(len(X)) // 2),
    "arrow-backed frame": lambda X: pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
    "arrow table": pa.Table.from_pandas,
    "polars": lambda X: pytest.importorskip("polars").from_pandas(X),
    "array": lambda X: X.to_numpy(float),
    "lists": lambda X: X.to_numpy(float).tolist(),
    "sparse": lambda X: sparse.csr_array(X.to_numpy(float)),
}
TARGETS = {
    "normal": lambda f, rng: rng.normal(f, 0.5),
    "exact": lambda f, rng: f,
    "heavy": lambda f, rng: f + rng.standard_cauchy(len(f)),
    "huge": lambda f, rng: 1e12 * np.exp(rng.normal(f)),
    "tiny": lambda f, rng: 1e-10 * rng.normal(f),
    "offset": lambda f, rng: 1e9 + rng.normal(f),
    "amounts": lambda f, rng: np.exp(rng.normal(f)),
    "amounts with zeros": lambda f, rng: np.exp(rng.normal(f)) * (rng.random(len(f)) < 0.4),
    "counts": lambda f, rng: rng.poisson(np.exp(f)),
    "large counts": lambda f, rng: rng.poisson(1e7 * np.exp(f)),
    "rare counts": lambda f, rng: rng.poisson(0.05 * np.exp(f)),
    "shares": lambda f, rng: np.round(expit(rng.normal(2 * f)), 1),
    "zero or one": lambda f, rng: (rng.normal(f) > 0).astype(float),
    "tied": lambda f, rng: np.where(rng.random(len(f)) < 0.8, -3.0, rng.normal(f)),
    "constant": lambda f, rng: np.full(len(f), pick(rng, [0.0, 1.0, -2.5])),
    "two targets": lambda f, rng: np.column_stack([rng.poisson(np.exp(f)), with_gaps(rng.normal(f), rng)]),
}
LABELS = {
    "numbers": lambda codes: codes,
    "text": lambda codes: np.char.add("class ", codes.astype(str)),
    "ordered": lambda codes: pd.Series(pd.Categorical(codes, ordered=True)),
}
EXTRAS = {
    "sample_weight": {
        "mild": lambda n, rng: rng.uniform(0.5, 2.0, n),
        "wide": lambda n, rng: np.exp(3 * rng.normal(size=n)),
        "with zeros": lambda n, rng: rng.integers(0, 4, n),
    },
    "groups": {
        "of four": lambda n, rng: np.arange(n) // 4,
        "two": lambda n, rng: rng.choice(["a", "b"], n),
        "of one": lambda n, rng: np.arange(n),
    },
    "exposure": {"trials": lambda n, rng: rng.integers(20, 60, n), "times": lambda n, rng: np.exp(rng.normal(size=n))},
    "censored": {
        "right": lambda n, rng: rng.random(n) < 0.4,
        "nearly all": lambda n, rng: rng.random(n) < 0.9,
        "both sides": lambda n, rng: rng.integers(-1, 2, n),
    },
}
FOR_AMOUNTS = ["lognormal", "box-cox", "gamma", "hurdle", "logit-normal", "poisson", "negative-binomial", "binomial"]


class Case(NamedTuple):
    model: Any
    X: Any
    y: Any
    extras: dict[str, Any]
    X_new: Any
    story: str
    table: pd.DataFrame
    """X, before it went into its container."""


def drawn_model(rng, is_signed):
    kind = pick(rng, [*REGRESSORS, *REGRESSORS[1:] * 3, *CLASSIFIERS, *CLASSIFIERS[1:]])
    model = kind(pick(rng, [None, 8]), random_state=0)
    for_numbers = ["gaussian", "student-t", *FOR_AMOUNTS * (not is_signed)]
    for name, chance, choices in (
        ("likelihood", 0.4, ["categorical", "ordinal", "gaussian"] if kind in CLASSIFIERS else for_numbers),
        ("approximation", 0.2, ["exact", "neighbors", "inducing"]),
        ("varying_noise", 0.15, [True, False]),
        ("relevance", 0.2, [False]),
        ("monotonic_cst", 0.12, [{0: 1}, {0: -1}]),
    ):
        if name in model.get_params() and rng.random() < chance:
            model.set_params(**{name: pick(rng, choices)})
    return model


def drawn_case(seed):
    rng = np.random.default_rng(seed)
    n, container, target = pick(rng, [2, 3, 5, 9, 19, 20, 35, 35, 60]), pick(rng, CONTAINERS), pick(rng, TARGETS)
    known = NUMBERS if container in ("array", "lists", "sparse") else COLUMNS
    columns = [pick(rng, known) for _ in range(pick(rng, [1, 2, 3, 5, 12]))]
    x = rng.normal(size=(len(columns), n + N_NEW))
    x[:, -1] *= 5.0
    table = pd.DataFrame({f"x{j}": known[name](x[j], rng) for j, name in enumerate(columns)})
    y = TARGETS[target](x[0, :n], rng)
    model = drawn_model(rng, is_signed=(y < 0).any())
    chances = {"sample_weight": 0.3, "groups": 0.3, "exposure": 0.25, "censored": 0.2}
    if type(model) in CLASSIFIERS:
        n_classes, labels = pick(rng, [2, 2, 2, 3, 3, 5, 13]), pick(rng, LABELS)
        ranks = (x[0, :n] + pick(rng, [0.0, 1.0]) * rng.normal(size=n)).argsort().argsort() / n
        y, target = LABELS[labels]((n_classes * ranks ** pick(rng, [1, 4])).astype(int)), f"{n_classes} {labels}"
        chances |= {"exposure": 0.02, "censored": 0.02}
    elif (y < 0).any():
        chances["exposure"] = 0.02
    chosen = {name: pick(rng, EXTRAS[name]) for name, chance in chances.items() if rng.random() < chance}
    extras = {name: EXTRAS[name][each](n, rng) for name, each in chosen.items()}
    X, X_new = map(CONTAINERS[container], (table[:n], table[n:]))
    story = f"{model!r}: {n} rows of {columns} in {container}; y {target}; {chosen}"
    return Case(model, X, y, extras, X_new, story, table[:n])


def is_possible(likelihood, y, trials):
    is_count = (y >= 0) & (y % 1 == 0)
    allowed = dict.fromkeys(["lognormal", "gamma"], y > 0) | dict.fromkeys(["poisson", "negative-binomial"], is_count)
    allowed |= {"logit-normal": (y >= 0) & (y <= 1), "binomial": is_count & (y <= trials) & (trials % 1 == 0)}
    return (allowed.get(likelihood, y >= 0) | np.isnan(y)).all()


def faults(case):
    """What is truly wrong with a case, as the words of the refusals that it may get."""
    model, extras, kept = case.model, case.extras, case.extras.get("sample_weight", np.ones(len(case.y))) > 0
    y, given = pd.DataFrame(case.y)[kept], {name: values[kept] for name, values in extras.items()}
    has_classes, likelihood = type(model) in CLASSIFIERS, getattr(model, "likelihood", None)
    is_useless = [
        column.nunique(dropna=False) < 2 or (column.dtype.kind == "O" and column.is_unique)
        for _, column in case.table[kept].items()
    ]
    has_direction, has_exposure = getattr(model, "monotonic_cst", None) is not None, "exposure" in extras
    for_counts = ["poisson", "negative-binomial", "binomial"]
    found = {
        "needs at least two|fewer than two rows|zero in every row": y.count().min() < 2,
        "No input column is usable": all(is_useless),
        "only one class": has_classes and y[0].nunique() < 2,
        "a single group": "groups" in given and len(set(given["groups"])) < 2,
        "Every row is censored": "censored" in given and given["censored"].all(),
        "censored (needs|is for)": "censored" in given and (has_classes or likelihood is None or y.shape[1] > 1),
        "exposure (needs|is for)": has_exposure
        and (has_classes or likelihood not in ("auto", "hurdle", "gamma", *for_counts)),
        "monotonic_cst names": has_direction and is_useless[0],
        "monotonic_cst needs": has_direction
        and ((has_classes and y[0].nunique() > 2) or case.table["x0"].dtype == "O"),
        "varying_noise=True needs": getattr(model, "varying_noise", None) is True
        and (has_classes or has_exposure or likelihood in for_counts),
        "y must be": not has_classes
        and (likelihood in FOR_AMOUNTS or has_exposure)
        and not is_possible(likelihood, y.to_numpy(float), np.c_[given.get("exposure", np.ones(len(y)))]),
    }
    return [words for words, holds in found.items() if holds]


@pytest.mark.filterwarnings("ignore::bayeselm.DataWarning", "ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(seed, marks=slow) for seed in range(10, 70))])
def test_a_table_gets_finite_predictions_unless_it_has_the_fault_that_is_named(seed):
    model, X, y, extras, X_new, story, _ = case = drawn_case(seed)
    print(story)
    try:
        model.fit(X, y, **extras)
    except be.InputError as error:
        assert any(re.search(words, str(error)) for words in faults(case)), error
        return
    given = {"exposure": 30} if "exposure" in extras else {}
    if "groups" in extras and hasattr(model, "likelihood") and seed % 2:
        given["groups"] = extras["groups"][0]
    predictive = model.predictive(X_new, **given)
    if type(model) in CLASSIFIERS:
        assert predictive.proba.min() >= 0.0 and np.allclose(predictive.proba.sum(axis=1), 1.0)
        return
    low, high = predictive.interval(0.9)
    assert np.isfinite([model.predict(X_new, **given), predictive.std, low, high]).all() and (low <= high).all()
    assert np.isfinite(predictive.sample(3, random_state=0)).all()


SHAPES = {
    "skewed": lambda f, rng: np.exp(rng.normal(f)),
    "tied": lambda f, rng: np.where(rng.random(len(f)) < 0.7, 40.0, rng.normal(40 + 10 * f, 8)),
    "two-peaked": lambda f, rng: rng.normal(5 + 20 * (rng.random(len(f)) < expit(f - 1.5))),
    "bounded": lambda f, rng: np.clip(rng.normal(0.6 + 0.3 * f, 0.25), 0.0, 1.0),
    "zero or one": lambda f, rng: (rng.random(len(f)) < expit(2 * f - 1)).astype(float),
}


@pytest.mark.parametrize(
    ("shape", "stray"),
    [
        pytest.param(shape, stray, marks=() if (shape, stray) == ("two-peaked", "none") else slow)
        for shape in SHAPES
        for stray in ("none", "negative", "huge")
    ],
)
def test_the_defaults_means_add_up_and_its_intervals_cover(shape, stray):
    rng = np.random.default_rng([*shape.encode(), *stray.encode()])
    X = rng.normal(size=(1_200, 3))
    y = SHAPES[shape](0.6 * X[:, 0] + 0.5 * np.sin(2 * X[:, 1]), rng)
    first = {"none": y[0], "negative": -0.5 * y.mean(), "huge": 1_000 * y.mean()}[stray]
    model = be.KernelMachineRegressor(random_state=0).fit(X[:200], np.r_[first, y[1:200]])
    assert model.predict(X[1:200]).sum() == pytest.approx(y[1:200].sum(), rel=0.1)
    low, high = model.predict_interval(X[200:])
    # An interval that ends on a value which many rows share must hold more than was asked.
    most = 0.96 if len(np.unique(y)) == len(y) else 1.0
    assert 0.84 <= np.mean((low <= y[200:]) & (y[200:] <= high)) <= most
    assert np.median(high - low) <= 1.5 * np.ptp(np.quantile(y, [0.05, 0.95]))


def study(kind, rng, n=120):
    """Twice n rows, and their groups. A confounded study asks what the second half would total if all were treated."""
    X, groups, noise = rng.normal(size=(2 * n, 3)), None, rng.normal(size=2 * n)
    X[:, 2] = rng.random(2 * n) < expit(0.8 * X[:, 0] * (kind == "confounded"))
    if kind == "confounded":
        X[n:, 2] = 1.0
    if kind == "grouped":
        groups = np.arange(2 * n) // 4
        noise += rng.normal(size=n)[groups]
    if kind == "skewed":
        return X, np.exp(0.5 * X[:, 0] + 0.4 * X[:, 2] + 0.8 * noise), groups
    return X, X[:, 0] + np.sin(X[:, 1]) + X[:, 2] + noise, groups


@slow
@pytest.mark.parametrize("kind", ["randomised", "confounded", "grouped", "skewed"])
def test_ninety_percent_intervals_for_totals_hold(kind):
    likelihood, held = "lognormal" if kind == "skewed" else "gaussian", []
    # The skewed share lies near 87%, which 200 tables cannot tell from 85%.
    for seed in range(800 if kind == "skewed" else 200):
        X, y, groups = study(kind, np.random.default_rng(seed))
        old, new = (None, None) if groups is None else np.split(groups, 2)
        model = be.BayesianELMRegressor(20, likelihood=likelihood, varying_noise=False, relevance=False)
        model.set_params(random_state=seed).fit(X[:120], y[:120], groups=old)
        totals = model.predictive(X[120:], groups=new).sample(300, random_state=seed).sum(axis=1)
        held.append(np.quantile(totals, 0.05) <= y[120:].sum() <= np.quantile(totals, 0.95))
    print(f"{kind}: {np.mean(held):.1%}")
    assert 0.85 <= np.mean(held) <= 0.95
