"""A stack's weights, against a search of a grid."""

import numpy as np
import pytest

from bayeselm.stack.weights import PRIOR_ROWS, best_weights


@pytest.mark.parametrize(("excess", "is_dropped"), [(1.0, False), (1_000.0, True)])
def test_a_sharp_member_is_dropped_if_its_mean_runs_away(excess, is_dropped):
    """The loss falls as the first member gains weight, but for a narrow, deeper dip where it has none."""

    def loss(w):
        square = 1.0 + (excess * w[0]) ** 2
        return 400.0 * (0.05 * np.log(square) - 0.4 * w[0]), 400.0 * np.array(
            [0.1 * excess**2 * w[0] / square - 0.4, 0]
        )

    shares = 1.0 / (1.0 + np.exp(np.linspace(-15.0, 15.0, 3_001)))
    best = min(shares, key=lambda w: loss([w])[0] - PRIOR_ROWS / 2 * np.log(w * (1.0 - w)))
    assert best_weights(loss, 2)[0] == pytest.approx(best, abs=1e-3) and (best < 0.01) == is_dropped
