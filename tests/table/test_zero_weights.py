"""Dask partitions in which every weight is zero."""

import numpy as np
import pandas as pd
import pytest

import bayeselm as be

dd = pytest.importorskip("dask.dataframe")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RNG.normal(size=90), "w": RNG.uniform(1, 2, 90)})
TABLE["y"] = (TABLE["a"] + RNG.normal(size=90) > 0).astype(int)


def fit(kind, table):
    return kind(10, random_state=0).fit(table[["a"]], table["y"], sample_weight=table["w"])


@pytest.mark.parametrize("kind", [be.ELMRegressor, be.ELMClassifier])
@pytest.mark.parametrize("empty", [[0], [1], [0, 2]])
def test_they_are_left_out(kind, empty):
    table = TABLE.assign(w=TABLE["w"] * ~np.isin(np.arange(90) // 30, empty))
    found = fit(kind, dd.from_pandas(table, npartitions=3))
    np.testing.assert_allclose(found.predict(TABLE), fit(kind, table).predict(TABLE), atol=1e-6)


@pytest.mark.parametrize(("last", "message"), [(0.0, "zero in every row"), (np.nan, "row 89 has nan")])
def test_a_table_without_a_positive_weight_is_refused(last, message):
    with pytest.raises(be.InputError, match=message):
        fit(be.ELMRegressor, dd.from_pandas(TABLE.assign(w=np.r_[np.zeros(89), last]), npartitions=3))
