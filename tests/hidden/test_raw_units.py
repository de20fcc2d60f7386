"""Units that give back the table's own values."""

import numpy as np
import pandas as pd
import pytest

from bayeselm.hidden.linear import RawUnits
from bayeselm.table.columns import Scaling
from bayeselm.table.encoding import TableEncoder


def table(n, reach):
    z = reach * np.random.default_rng(n).normal(size=n)
    numbers = {"plain": 5.0 + z, "skewed": np.exp(2.0 * z), "left": -1e6 * np.exp(2.0 * z), "heavy": 1e-6 * z**5}
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.round(200 * z), unit="D")
    return pd.DataFrame({"site": np.resize(list("abc"), n), **numbers, "flag": 1.0 * (z > 1.0), "day": days})


@pytest.mark.parametrize("scaling", Scaling.__args__)
def test_raw_units_undo_the_encoding_within_and_beyond_the_training_range(scaling):
    encoder, new = TableEncoder.learn(table(300, 1.0), scaling), table(40, 2.0)
    names = list(new)[1:]
    found = RawUnits.of(encoder, encoder.numeric_starts(names, "The test")).values(encoder.encode(new).Z)
    expected = new[names].assign(day=(new["day"] - pd.Timestamp(0)).dt.days).to_numpy()
    np.testing.assert_allclose(found / expected.std(axis=0), expected / expected.std(axis=0), atol=1e-9)
