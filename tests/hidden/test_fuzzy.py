import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_iris

from bayeselm.hidden.clustering.fuzzy import (
    divisive_start,
    fuzzy_c_means,
    fuzzy_variances,
    memberships,
    random_start,
    safe_fuzziness,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
seeds = st.integers(0, 2**31)


def in_order(rows):
    return rows[np.lexsort(rows.round(6).T)]


def cost(Z, centres, fuzziness, context):
    """The objective with the memberships optimised out (Hathaway and Bezdek's reformulation)."""
    harmonic = (cdist(centres, Z, "sqeuclidean") ** (1 / (1 - fuzziness))).sum(axis=0) ** (1 - fuzziness)
    return context**fuzziness @ harmonic


@given(seeds, st.floats(1.1, 3.0))
def test_memberships_follow_pedryczs_formula(seed, fuzziness):
    rng = np.random.default_rng(seed)
    Z, centres, context = rng.normal(size=(7, 3)), rng.normal(size=(4, 3)), rng.uniform(size=7)
    distances = cdist(centres, Z)
    expected = [
        [context[n] / ((distances[j, n] / distances[:, n]) ** (2 / (fuzziness - 1))).sum() for n in range(7)]
        for j in range(4)
    ]
    np.testing.assert_allclose(memberships(Z, centres, fuzziness, context), expected, atol=1e-10)


@pytest.mark.parametrize("fuzziness", [1.002, 2.0])
def test_a_row_on_centres_is_shared_among_them(fuzziness):
    centres = np.array([[0.1, 0.7], [0.1, 0.7], [3.0, 1.0]])
    np.testing.assert_allclose(memberships(centres[1:], centres, fuzziness), [[0.5, 0], [0.5, 0], [0, 1]], atol=1e-12)


def test_iris_has_its_well_known_centres():
    Z = load_iris().data
    centres = fuzzy_c_means(Z, divisive_start(Z, 3), tolerance=1e-8)
    known = [[5.004, 3.414, 1.483, 0.254], [5.889, 2.761, 4.364, 1.397], [6.775, 3.052, 5.647, 2.054]]
    np.testing.assert_allclose(in_order(centres), known, atol=1e-3)


@pytest.mark.parametrize("fuzziness", [1.5, 2.0])
def test_conditional_centres_minimise_the_objective(fuzziness):
    rng = np.random.default_rng(0)
    Z, context = rng.normal(size=(60, 2)) + 4 * (np.arange(60) % 3)[:, None], rng.uniform(size=60)
    start = Z[:3] + 0.1
    best = minimize(lambda flat: cost(Z, flat.reshape(3, 2), fuzziness, context), start.ravel())
    np.testing.assert_allclose(fuzzy_c_means(Z, start, fuzziness, context, 1e-9).ravel(), best.x, atol=1e-4)


@given(seeds)
def test_a_step_never_raises_the_objective(seed):
    rng = np.random.default_rng(seed)
    Z, centres, context = rng.normal(size=(20, 2)), rng.normal(size=(3, 2)), rng.uniform(size=20)
    assert cost(Z, fuzzy_c_means(Z, centres, 2.0, context, max_steps=1), 2.0, context) <= cost(Z, centres, 2.0, context)


def test_an_emptied_cluster_stays_where_it_is():
    Z, start = np.array([[0.0], [0.0], [1.0]]), np.array([[0.0], [1.0], [5.0]])
    np.testing.assert_allclose(fuzzy_c_means(Z, start), start, atol=1e-12)
    np.testing.assert_array_equal(fuzzy_c_means(Z, start, context=np.zeros(3)), start)
    assert np.isfinite(fuzzy_variances(Z, start, 2.0)).all()


def test_centres_stay_apart_in_many_dimensions():
    Z = np.random.default_rng(0).normal(size=(300, 30))
    usual, safe = (fuzzy_c_means(Z, divisive_start(Z, 4), m, tolerance=1e-5) for m in (2.0, safe_fuzziness(30)))
    assert pdist(usual).max() < 0.01
    assert pdist(safe).min() > 0.5


@given(seeds, st.integers(1, 8))
def test_divisive_start_ignores_the_order_of_rows(seed, n_centres):
    rng = np.random.default_rng(seed)
    Z, weights, order = rng.normal(size=(40, 3)), rng.uniform(0.1, 1, 40), rng.permutation(40)
    np.testing.assert_allclose(
        in_order(divisive_start(Z[order], n_centres, weights[order])), in_order(divisive_start(Z, n_centres, weights))
    )


def test_starts_cover_too_few_distinct_rows():
    distinct = np.array([[0.1, 0.3], [1.7, 0.3], [0.1, 2.9]])
    divided = divisive_start(np.repeat(distinct, 7, axis=0), 8)
    drawn = random_start(distinct, 8, np.random.RandomState(0))
    for centres in (divided, drawn):
        assert len(centres) == 8
        np.testing.assert_allclose(in_order(np.unique(centres, axis=0)), in_order(distinct))


def test_random_start_follows_the_weights():
    rng = np.random.RandomState(0)
    picks = [random_start(np.array([[0.0], [1.0]]), 1, rng, np.array([1.0, 4.0]))[0, 0] for _ in range(2000)]
    assert np.mean(picks) == pytest.approx(0.8, abs=0.03)
