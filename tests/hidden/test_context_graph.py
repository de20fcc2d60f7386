"""The mixture's PyMC graph against EM, SciPy's densities and PyMC's own distributions; and its sampler."""

import arviz as az
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from pytensor.compile.mode import Mode
from scipy import stats

from bayeselm.errors import InputError, SamplingWarning
from bayeselm.graphs.mixture import PositiveDefinite, mixture_model
from bayeselm.graphs.mixture_sampling import aligned
from bayeselm.hidden.clustering.mixture import Mixture, MixturePrior, WeightedRows
from bayeselm.hidden.context import ContextRBF

KINDS = ["full", "diag", "spherical"]
PYTHON = Mode("py", "fast_compile")


@pytest.fixture(autouse=True)
def no_compiler(request):
    """PyMC compiles small functions of its own along the way, which takes longer than running them in Python."""
    flags = {} if request.node.get_closest_marker("slow") else {"mode": PYTHON, "cxx": ""}
    with pytensor.config.change_flags(**flags):
        yield


def blobs(n=40):
    """Four blobs in two dimensions; y tells the left pair from the right."""
    rng = np.random.default_rng(0)
    corners = np.array([[-3, -3], [-3, 3], [3, -3], [3, 3]])[np.arange(n) % 4]
    X = corners + rng.normal(size=(n, 2)) @ [[0.6, 0.3], [0.0, 0.5]]
    return X, X[:, 0] + 0.1 * rng.normal(size=n)


def evaluate(model, outputs):
    point = model.initial_point()
    function = pytensor.function(model.value_vars, outputs, mode=PYTHON, on_unused_input="ignore")
    return function(*(point[variable.name] for variable in model.value_vars))


def log_density_and_slope(model):
    density = model.logp(jacobian=False)
    value, *slopes = evaluate(model, [density, *pytensor.grad(density, model.value_vars)])
    return float(value), max(np.abs(slope).max() for slope in slopes)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_em_climbs_the_graphs_density_to_a_stationary_point(kind):
    Z, _ = blobs()
    rng = np.random.default_rng(1)
    memberships = rng.dirichlet([1, 1], len(Z)).T
    priors = [MixturePrior.for_context(Z, context, 3, kind) for context in memberships]
    problems = [WeightedRows(Z, context, prior) for context, prior in zip(memberships, priors, strict=True)]
    starts = [rows.maximise(rng.dirichlet([0.2] * 3, len(Z)).T) for rows in problems]
    ends = [rows.climb(start, -np.inf, 1000) for rows, start in zip(problems, starts, strict=True)]

    first, first_slope = log_density_and_slope(mixture_model(Z, memberships, priors, starts))
    last, last_slope = log_density_and_slope(mixture_model(Z, memberships, priors, ends))

    assert first_slope > 0.1
    assert last_slope < 1e-6
    gains = [
        rows.expect(end)[1] - rows.expect(start)[1] for rows, start, end in zip(problems, starts, ends, strict=True)
    ]
    assert last - first == pytest.approx(sum(gains), abs=1e-6)


def test_full_graph_is_scipys_normal_wishart_mixture():
    X, y = blobs()
    layer = ContextRBF(2, 2, covariance="full", width=1, scaling="standard").fit(X, y)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = 0.0
    for context, mixture in zip(layer._memberships(y, len(y)), layer._fitted_mixtures(), strict=True):
        prior = MixturePrior.for_context(Z, context, 2, "full")
        wishart = stats.wishart(2 + prior.strength, np.eye(2) / (prior.strength * prior.variance))
        expected += stats.dirichlet([1 + prior.strength] * 2).logpdf(mixture.weights)
        density = 0.0
        for weight, mean, covariance in zip(mixture.weights, mixture.means, mixture.covariances, strict=True):
            expected += wishart.logpdf(np.linalg.inv(covariance))
            expected += stats.multivariate_normal(prior.mean, covariance / prior.mean_strength).logpdf(mean)
            density += weight * stats.multivariate_normal(mean, covariance).pdf(Z)
        expected += context @ np.log(density)
    model = layer.pymc_model(X, y)
    assert evaluate(model, model.logp(jacobian=False)) == pytest.approx(expected)


@pytest.mark.parametrize(("kind", "n_clusters"), [("full", 2), ("diag", 3), ("spherical", 1)])
def test_native_graph_has_the_same_density(kind, n_clusters):
    X, y = blobs(16)
    layer = ContextRBF(2, n_clusters, covariance=kind, width=1)
    fast, native = layer.pymc_model(X, y), layer.pymc_model(X, y, native=True)
    assert evaluate(fast, fast.logp()) == pytest.approx(evaluate(native, native.logp()))
    assert not hasattr(layer, "means_")


def test_positive_definite_transform_inverts_and_has_the_right_jacobian():
    transform, free = PositiveDefinite(3), pt.vector()
    matrix = transform.backward(free)
    function = pytensor.function([free], [matrix, transform.forward(matrix), transform.log_jac_det(free)], mode=PYTHON)
    point = np.random.default_rng(0).normal(size=6)
    _, returned, log_jacobian = function(point)
    slopes = [(function(point + h)[0] - function(point - h)[0])[np.tril_indices(3)] / 2e-6 for h in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(returned, point)
    assert log_jacobian == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_alignment_undoes_swapped_labels(kind):
    rng = np.random.default_rng(0)
    centres, lead = 10.0 * rng.normal(size=(2, 3, 2)), ("chain", "draw", "context", "cluster")
    scales = rng.uniform(0.8, 1.2, (2, 20, 2, 3))
    precisions = {
        "spherical": (lead, scales),
        "diag": ((*lead, "input"), scales[..., None] * np.ones(2)),
        "full": ((*lead, "input", "input_"), scales[..., None, None] * np.eye(2)),
    }
    ordered = xr.Dataset(
        {
            "weights": (lead, rng.dirichlet([50] * 3, (2, 20, 2))),
            "means": ((*lead, "input"), centres + 0.1 * rng.normal(size=(2, 20, 2, 3, 2))),
            "precisions": precisions[kind],
        }
    )
    orders = rng.permuted(np.broadcast_to(np.arange(3), scales.shape), axis=-1)
    swapped = ordered.isel(cluster=xr.DataArray(orders, dims=lead))
    covariances = np.array([np.eye(2)] * 3) if kind == "full" else np.ones((3, 2))
    modes = [Mixture(np.full(3, 1 / 3), means, covariances) for means in centres]

    assert not swapped.equals(ordered)
    xr.testing.assert_equal(aligned(swapped, modes), ordered)


def test_a_map_fit_has_no_draws_to_give():
    with pytest.raises(InputError, match="nuts"):
        ContextRBF(2, 2, width=1).fit(*blobs()).to_arviz()


@pytest.mark.slow
@pytest.mark.filterwarnings("error::bayeselm.errors.SamplingWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_chains_started_with_swapped_labels_agree(kind):
    X, y = blobs(200)
    mode = ContextRBF(2, 2, covariance=kind, width=4).fit(X, y)
    starts = [{"means": mode.means_}, {"means": mode.means_[:, ::-1]}]
    options = {"chains": 2, "cores": 1, "draws": 1000, "tune": 300, "initvals": starts}
    layer = ContextRBF(2, 2, covariance=kind, width=4, inference="nuts", sampler_kwargs=options, random_state=0)
    layer.fit(X, y)

    assert az.summary(layer.to_arviz(), var_names=["means", "weights"])["r_hat"].astype(float).max() < 1.03
    np.testing.assert_allclose(layer.transform(X), mode.transform(X), atol=0.05)


@pytest.mark.slow
def test_unsettled_chains_warn():
    options = {"chains": 2, "cores": 1, "draws": 8, "tune": 3}
    with pytest.warns(SamplingWarning, match="doubtful"):
        ContextRBF(2, 2, width=4, inference="nuts", sampler_kwargs=options, random_state=0).fit(*blobs(200))
