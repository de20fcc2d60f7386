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
    errors = model.predict(X[:2_000], exposure=1) - rate[:2_000]
    # A line in the log rate leaves 0.46 of the deviation.
    assert errors.std() < 0.44 * rate.std()
