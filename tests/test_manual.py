"""The manual's examples run and do what their pages say, and its links lead somewhere."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from samples import waves
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold

import bayeselm as be

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("reports/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a page's blocks in order, and gives the names that they define."""
    monkeypatch.chdir(tmp_path)

    def run(page, blocks=slice(None), **given):
        names = {"__name__": "manual", **given}
        for code in examples(page)[blocks]:
            exec(compile(code, page, "exec"), names)
        return SimpleNamespace(**names)

    return run


def test_readme(run):
    page = run("README.md")
    np.testing.assert_allclose(be.load("penguins.belm").predict_interval(page.X.head()), (page.low, page.high))
    assert set(page.ranking.index) == {"kernel machine", "ELM"} and "noise" in page.graph.named_vars
    held = []
    for train, test in KFold(3, shuffle=True, random_state=0).split(page.X):
        model = clone(page.model).fit(page.X.iloc[train], page.y.iloc[train])
        held.append(page.y.iloc[test].between(*model.predict_interval(page.X.iloc[test])))
    assert 0.8 < np.concatenate(held).mean() < 0.98


@pytest.mark.slow
def test_numbers(run):
    page = run("docs/numbers.md")
    assert page.coverage.between(0.75, 0.99).all() and page.low.min() >= 0.0
    assert ((page.risk > 0.5) == (page.typical > 30.0)).all()
    assert page.totals.mean() == pytest.approx(page.fares.mean.sum(), rel=0.05)
    assert page.least < page.y_new.sum() < page.most
    assert np.abs(np.log(page.rate / page.true_rate)).mean() < 0.2
    assert page.spares[0] in range(8, 13)  # The true quantile is 9.
    assert page.chance[0] == pytest.approx(0.6, abs=0.06)
    ages = pd.DataFrame({"age": np.linspace(-10, 40, 30), "fluid": "water"})
    assert (np.diff(page.ageing.predict(ages, exposure=1)) >= 0).all()
    assert 40 in page.careful.outliers_ and (page.y.loc[page.doubted.index] > 0).sum() == 1  # The rest were free.


@pytest.mark.slow
def test_trials(run):
    page = run("docs/trials.md")
    truth = norm.sf(np.log(page.times), 1.7, 0.7)
    np.testing.assert_allclose(page.survival, truth, atol=0.08)
    assert np.mean((page.band[0] <= truth) & (truth <= page.band[1])) > 0.7 and np.ptp(page.band, axis=0).max() < 0.25
    control, drug = (norm.sf(np.log(3), level - 0.03 * (page.X["age"] - 60), 0.7).mean() for level in (1.2, 1.7))
    assert 0.0 < page.effect["lower"].item() < drug - control < page.effect["upper"].item() and len(page.by_age) == 4


@pytest.mark.slow
def test_your_own_pymc_model(run, monkeypatch):
    """The notebook samples such a model in earnest, so here draws from the prior stand in for the posterior."""
    from bayeselm.graphs.backend import interpreted, pm
    from bayeselm.versions import as_tree, to_user_format

    def from_the_prior(**_):
        tree = as_tree(pm.sample_prior_predictive(5, random_seed=0))
        return to_user_format(type(tree).from_dict({"posterior": tree["prior"].to_dataset()}))

    monkeypatch.setattr(pm, "sample", from_the_prior)
    with interpreted():
        page = run("docs/your-own-pymc-model.md")
    assert page.rates.shape == (1, 5, 2) and (page.rates > 0).all() and page.imagined.shape == (1, 20, 200)


def test_your_own_likelihood_or_kernel(run):
    page = run("docs/your-own-likelihood-or-kernel.md")
    assert 3.5 < page.shape < 7.0 and 0.8 < np.mean((page.low < page.wait) & (page.wait < page.high)) < 0.98
    for model in page.curve, page.summed, page.spline:
        assert np.corrcoef(model.predict(page.X), np.sin(page.X[:, 0]))[0, 1] > 0.95
    assert page.period == pytest.approx(7.4, abs=0.1) and page.measured.hyperparameters_["scatter"] < 0.25
    np.testing.assert_allclose(page.measured.predictive(page.table).std, page.table["error"], atol=0.2)


def test_the_papers_models_have_one_part_and_normal_noise(run):
    page, (X, y) = run("docs/papers.md", slice(1)), waves(40)
    for model in page.kernel_machine, page.belm:
        model.fit(X, np.exp(y))
        assert model.likelihood_ == "gaussian" and "part_weight" not in model.hyperparameters_


def test_a_stream(run):
    page = run("docs/large-data.md", slice(1))
    assert page.model.score(*make_friedman1(500, noise=1.0, random_state=99)) > 0.8


def test_a_cluster(run, tmp_path):
    from distributed import LocalCluster

    (tmp_path / "rows").mkdir()
    X, y = waves(120)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    for part in range(2):
        table[part::2].to_parquet(tmp_path / "rows" / f"{part}.parquet")
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        page = run("docs/large-data.md", slice(1, None), be=be, address=cluster.scheduler_address)
        with page.client:
            assert np.corrcoef(page.mean.compute(), page.y.compute())[0, 1] > 0.95


def test_context_clustering(run):
    page = run("docs/papers.md", slice(2))
    assert page.model.score(page.X, page.y) > 0.45 and page.figure.axes[1].get_xlabel() == "bmi"


@pytest.mark.slow
def test_sampling_the_contexts(run):
    assert run("docs/papers.md").layer.to_arviz().posterior["weights"].shape[2:] == (2, 2)


def test_audio(run, tmp_path):
    import soundfile

    rng = np.random.default_rng(0)
    for number, name in enumerate(["roof", "street", "field"]):
        bark = np.sin(np.arange(4_000) * (0.1 + 0.01 * number))
        for label, sound in ("rain", rng.uniform(-0.5, 0.5, 4_000)), ("dog", 0.5 * bark):
            (tmp_path / "clips" / label).mkdir(parents=True, exist_ok=True)
            soundfile.write(tmp_path / "clips" / label / f"{name}.ogg", sound, 16_000)
    page = run("docs/audio.md")
    assert page.problems == [] and page.model.score(page.table.iloc[:, 1:-1], page.table["label"]) == 1.0


def test_datasets(data_dir, run):
    page = run("docs/datasets.md")
    assert page.X.shape == (768, 8) and len(page.songs.X) == len(page.songs.year)


@pytest.mark.slow
def test_groups_and_time(run):
    page = run("docs/groups-and-time.md")
    truth = 180.0 + np.array([-1.645, 1.645]) * np.hypot(10.0, 2.0)
    np.testing.assert_allclose(np.ravel(page.any_chick), truth, atol=7.0)
    assert np.ptp(page.first_chick) < 0.6 * np.ptp(page.any_chick)
    assert np.abs(page.next_year - page.sales[60:]).mean() < 0.5 * np.abs(page.sales[59] - page.sales[60:]).mean()
    assert page.budget[0] < page.sales[60:].sum() < page.budget[1]
    np.testing.assert_allclose(page.spread["deviation"], [5.0, 3.0, 6.0, 2.0], rtol=0.35)
    assert page.its_mean.std() == pytest.approx(5.3, rel=0.35)
    assert page.period == pytest.approx(12.0, abs=0.2)


def test_rare_events(run):
    (X, y), (X_new, y_new) = waves(150), waves(200, seed=1)
    page = run("docs/rare-events.md", be=be, X=X, y=np.where(y > 1.7, "Yes", "No"), X_new=X_new)
    assert page.flagged[y_new > 1.7].mean() > 0.8 and page.flagged.mean() < 0.3 and (page.low <= page.high).all()


def test_comparing_and_explaining(run):
    page, explain = run("docs/diagnostics.md"), examples("docs/diagnostics.md")[1].strip().splitlines()[-1]
    assert set(page.ranking.index) == set(page.models) and page.ranking["coverage"].between(0.8, 0.97).all()
    np.testing.assert_allclose(eval(explain, vars(page)).sum(axis=1), page.model.predict(page.X[:5]))


def test_active_learning(run):
    X, y = waves(60)
    X, name = pd.DataFrame(X), "docs/active-learning.md"
    given = {"X_first": X[:20], "y_first": y[:20] > 0.5, "pool": X[20:], "their_labels": y[20:30] > 0.5, "X_new": X}
    assert len(set(run(name, slice(1), be=be, **given).rows)) == 10
    mixes = pd.DataFrame({"water": 175 + 20 * X[0], "kiln": np.where(X[1] > 0, "A", "B")})
    given = {
        "mixes": mixes[:20],
        "strength": y[:20],
        "pool": mixes[20:],
        "their_strength": y[20:24],
        "still_curing": mixes[30:32],
    }
    assert run(name, slice(1, None), be=be, **given).new["water"].between(150, 200).all()


def test_the_architecture_names_files_that_exist():
    paths = re.findall(r"`(\w+/(?:\w+\.py)?|\w+\.py)`", (ROOT / "docs/architecture.md").read_text(encoding="utf-8"))
    assert {path for path in paths if not (ROOT / "bayeselm" / path).exists()} == {"bayeselm/"}


def test_every_page_with_code_is_run_here():
    own = Path(__file__).read_text(encoding="utf-8")
    names = [page.relative_to(ROOT).as_posix() for page in PAGES]
    assert [name for name in names if examples(name) and f'"{name}"' not in own] == []


@pytest.mark.parametrize("notebook", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_has_its_outputs_and_no_warning_from_a_library(notebook):
    text = notebook.read_text(encoding="utf-8")
    assert '"execution_count": null' not in text and "site-packages" not in text


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
