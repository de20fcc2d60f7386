"""Pareto k is judged by the number of draws."""

from types import SimpleNamespace

import arviz_base
import arviz_stats
import numpy as np
import pandas as pd
import pytest

from bayeselm.export.leave_one_out import pareto_k_limit
from bayeselm.reporting.posterior import influence


@pytest.mark.parametrize("n_draws", [120, 1_000, 2_400])
def test_the_limit_is_that_of_arviz(n_draws):
    draws = 0.1 * np.random.default_rng(0).normal(size=(1, n_draws, 3))
    tree = arviz_base.from_dict({"posterior": {"a": draws}, "log_likelihood": {"y": draws}})
    assert pareto_k_limit(n_draws) == pytest.approx(arviz_stats.loo(tree).good_k)


@pytest.mark.parametrize(("n_draws", "status"), [(120, "fail"), (2_400, "pass")])
def test_a_middling_k_needs_many_draws(n_draws, status):
    found = SimpleNamespace(pareto_k=pd.Series([0.1, 0.6]), k_limit=pareto_k_limit(n_draws))
    assert influence(found).status == status
