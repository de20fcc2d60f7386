"""The readouts against scikit-learn, dense formulas and brute force."""

import numpy as np
import pytest
from samples import waves
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel
from sklearn.linear_model import LinearRegression, Ridge

import bayeselm as be

(X, Y), (X_NEW, _) = waves(60), waves(9, seed=1)
KERNELS = {"rbf": RBF, **{f"matern{k}2": lambda scale, k=k: Matern(scale, nu=k / 2) for k in (1, 3, 5)}}


def scikit_learn_gp(model, kernel, **options):
    found = model.hyperparameters_
    covariance = ConstantKernel(found["amplitude"] ** 2) * KERNELS[kernel](found["length_scale"])
    return GaussianProcessRegressor(covariance + WhiteKernel(found["noise"] ** 2), **options)


@pytest.mark.parametrize("kernel", KERNELS)
def test_predictions_equal_scikit_learns_gp(kernel):
    model = be.KernelMachineRegressor(15, kernel=kernel, relevance=False, random_state=0).fit(X, Y)
    gp = scikit_learn_gp(model, kernel, optimizer=None).fit(model.hidden_.transform(X), Y - Y.mean())
    mean, covariance = gp.predict(model.hidden_.transform(X_NEW), return_cov=True)
    predictive = model.predictive(X_NEW)
    np.testing.assert_allclose(predictive.mean, mean + Y.mean(), atol=1e-6)
    np.testing.assert_allclose(predictive.std**2, covariance.diagonal() * model.widening_, rtol=1e-5)
    assert model.log_evidence_ == pytest.approx(gp.log_marginal_likelihood_value_, abs=1e-4)
    draws = predictive.sample(20_000, random_state=0)
    np.testing.assert_allclose(np.cov(draws.T), covariance * model.widening_, atol=0.04 * covariance.max())


@pytest.mark.parametrize("n", [60, 400])
def test_flat_priors_reach_scikit_learns_maximum_likelihood(n):
    X, y = waves(n)
    model = be.KernelMachineRegressor(15, kernel="rbf", relevance=False, priors="flat", random_state=0).fit(X, y)
    gp = scikit_learn_gp(model, "rbf").fit(model.hidden_.transform(X), y - y.mean())
    assert model.log_evidence_ == pytest.approx(gp.log_marginal_likelihood_value_, abs=0.01)
    assert model.widening_ == 1.0


def belm_covariance(model, H, origin):
    return model.hyperparameters_["amplitude"] ** 2 * (H - origin) @ (H - origin).T + Y.var()


def test_belm_is_the_linear_kernel_machine_and_the_dense_gp():
    belm = be.BayesianELMRegressor(15, relevance=False, random_state=0).fit(X, Y)
    linear = be.KernelMachineRegressor(15, kernel="linear", relevance=False, random_state=0).fit(X, Y)
    np.testing.assert_allclose(linear.predict(X_NEW, return_std=True), belm.predict(X_NEW, return_std=True))
    H, n = belm.hidden_.transform(np.vstack([X, X_NEW])), len(X)
    K = belm_covariance(belm, H, H[:n].mean(axis=0))
    gain = np.linalg.solve(K[:n, :n] + belm.hyperparameters_["noise"] ** 2 * np.eye(n), K[:n, n:]).T
    predictive = belm.predictive(X_NEW)
    np.testing.assert_allclose(predictive.mean, Y.mean() + gain @ (Y - Y.mean()), atol=1e-4)
    np.testing.assert_allclose(
        predictive.latent_std**2 / belm.widening_, (K[n:, n:] - gain @ K[:n, n:]).diagonal(), rtol=1e-3
    )


def held_out(model, y):
    """Each row's log density given the others, at the best hyperparameters."""
    rows = model._fitted.training_rows(X, y)
    return model._fitted.readout.leave_one_out(rows).log_densities(rows.Y)[0]


@pytest.mark.parametrize("kernel", ["matern32", "linear"])
def test_closed_form_leave_one_out_equals_refitting(kernel):
    model = be.KernelMachineRegressor(15, kernel=kernel, relevance=False, random_state=0).fit(X, Y)
    H, y = model.hidden_.transform(X), Y - Y.mean()
    if kernel == "linear":
        C = belm_covariance(model, H, H.mean(axis=0)) + model.hyperparameters_["noise"] ** 2 * np.eye(len(y))
    else:
        C = scikit_learn_gp(model, kernel).kernel(H)
    expected = []
    for row in range(len(y)):
        rest = np.arange(len(y)) != row
        gain = np.linalg.solve(C[rest][:, rest], C[rest, row])
        variance = (C[row, row] - gain @ C[rest, row]) * model.widening_
        expected.append(-0.5 * ((y[row] - gain @ y[rest]) ** 2 / variance + np.log(2 * np.pi * variance)))
    np.testing.assert_allclose(held_out(model, Y)[:, 0], expected, atol=1e-3)


@pytest.mark.parametrize(("ridge", "peer"), [(0, LinearRegression()), (0.01, Ridge(0.01))])
def test_the_elm_is_least_squares_with_its_leave_one_out_error_as_noise(ridge, peer):
    model = be.ELMRegressor(12, ridge=ridge, random_state=0).fit(X, Y)
    H = model.hidden_.transform(X)
    np.testing.assert_allclose(model.predict(X_NEW), peer.fit(H, Y).predict(model.hidden_.transform(X_NEW)), atol=1e-6)
    errors = [Y[row] - peer.fit(np.delete(H, row, 0), np.delete(Y, row)).predict(H[[row]])[0] for row in range(len(Y))]
    np.testing.assert_allclose(model.predict(X_NEW, return_std=True)[1], np.sqrt(np.mean(np.square(errors))), rtol=1e-5)


@pytest.mark.parametrize("approximation", ["neighbors", "inducing"])
@pytest.mark.parametrize("y", [Y, np.column_stack([Y, 100 * Y**2])], ids=["one output", "two"])
def test_approximations_collapse_to_the_exact_model(approximation, y):
    exact = be.KernelMachineRegressor(15, kernel="matern32", likelihood="gaussian", relevance=True, random_state=0)
    other = be.KernelMachineRegressor(
        **exact.get_params() | {"approximation": approximation, "approximation_size": len(X)}
    )
    exact.fit(X, y), other.fit(X, y)
    assert other.approximation_ == approximation
    np.testing.assert_allclose(other.predict(X_NEW, return_std=True), exact.predict(X_NEW, return_std=True), rtol=1e-4)
    np.testing.assert_allclose(*(held_out(model, y) for model in (other, exact)), atol=1e-3)
    draws = [model.predictive(X_NEW).sample(3, random_state=0).std() for model in (other, exact)]
    assert draws[0] == pytest.approx(draws[1], rel=0.1)
