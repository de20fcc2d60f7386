"""Which of a pilot's candidates go on to a large table."""

import numpy as np
import pytest

import bayeselm as be


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_without_trees_a_large_table_learns_a_shape_that_its_pilot_could_not_see(seed):
    """Claims are rare, so a pilot holds few, and a line fits it best."""
    rng = np.random.default_rng(seed)
    X, years = rng.uniform(size=(25_000, 5)), rng.uniform(0.1, 1.0, 25_000)
    rate = 0.05 * np.exp(X[:, 0] + (X[:, 1] > 0.5))
    model = be.KernelMachineRegressor(progress=False, random_state=0).fit(X, rng.poisson(rate * years), exposure=years)
    below, above = (model.predict(np.where(np.arange(5) == 1, at, X[:200]), exposure=1) for at in (0.35, 0.65))
    # The true step in the log rate is 1, of which the best line puts 0.45 between these two values.
    assert np.log(above / below).mean() > 0.6
