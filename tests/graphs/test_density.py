"""The priors that are written out in NumPy, against PyMC's own."""

import numpy as np
import pytest

from bayeselm.graphs.backend import interpreted, pm

each_form = pytest.mark.parametrize("key", CLOSED_FORMS, ids=lambda key: key[0])
FREE = np.array([-6.0, -1.0, 0.0, 0.4, 3.0])


def arguments(names):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=5) if name == "mu" else np.exp(rng.normal(size=5)) for name in names}


@each_form
def test_the_density_is_pymcs(key):
    (distribution, names, is_positive), given = key, arguments(key[1])
    with interpreted():
        expected = pm.logp(getattr(pm, distribution).dist(**given), np.exp(FREE) if is_positive else FREE).eval()
    found = [CLOSED_FORMS[key](FREE[[k]], *(given[name][[k]] for name in names))[0] for k in range(5)]
    np.testing.assert_allclose(found, expected, rtol=1e-7)
    assert CLOSED_FORMS[key](FREE, *given.values())[0] == pytest.approx(expected.sum())


@each_form
def test_the_gradient_is_that_of_finite_differences(key):
    form, given = CLOSED_FORMS[key], arguments(key[1]).values()
    differences = [(form(FREE + step, *given)[0] - form(FREE - step, *given)[0]) / 2e-5 for step in 1e-5 * np.eye(5)]
    np.testing.assert_allclose(form(FREE, *given)[1], differences, rtol=1e-6, atol=1e-7)
