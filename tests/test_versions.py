"""ArviZ's packages are versioned apart, so each is asked what it offers. `make test-mixed` installs real mixes."""

import arviz_stats
import numpy as np
import pytest
from arviz_stats import utils
from samples import waves
from sklearn.linear_model import LinearRegression

import bayeselm as be
from bayeselm import versions

X, Y = waves(60)


def test_compare_is_unrounded_on_the_installed_stack():
    models = {"ELM": be.ELMRegressor(10, random_state=0), "line": LinearRegression()}
    table = be.compare(models, X, Y)
    assert table["weight"].sum() == pytest.approx(1.0) and table["dse"].iloc[1] != round(table["dse"].iloc[1], 3)


@pytest.mark.parametrize("has_subclass", [False, True])
def test_scores_go_in_whichever_container_arviz_stats_has(monkeypatch, has_subclass):
    monkeypatch.setattr(utils, "ELPDData", lambda kind, elpd: (kind, elpd))
    monkeypatch.setattr(utils, "ELPDDataLOO", lambda elpd: ("subclass", elpd), raising=False)
    if not has_subclass:
        monkeypatch.delattr(utils, "ELPDDataLOO")
    assert versions.elpd_data(elpd=1.0) == ("subclass" if has_subclass else "loo", 1.0)


@pytest.mark.parametrize(
    "compare",
    [lambda scores: scores, lambda scores, round_to="auto": scores if round_to == "none" else np.round(scores)],
)
def test_rounding_is_turned_off_only_where_it_exists(monkeypatch, compare):
    monkeypatch.setattr(arviz_stats, "compare", compare)
    assert versions.compare(0.25) == 0.25
