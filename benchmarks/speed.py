"""Fits beside their peers, in one run. Run it on an otherwise idle machine."""

import logging
import warnings

import numpy as np
from bayeselm.solvers.hyperparameters import Spread
from bayeselm.solvers.kernel_evidence import KernelEvidence
from scipy.linalg import lapack
from shared import in_fresh_process, show, timed, uci
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import bayeselm as be
from bayeselm.kernels.stationary import KERNELS
from bayeselm.model.backend import pm

X_ALL, Y_ALL = uci("kin8nm")
Y_ALL = scale(Y_ALL)
X, Y = X_ALL[:2_000], Y_ALL[:2_000]


def row(work, peer, ours, theirs, target, remark):
    print(f"{work}, {peer}: {ours:.2f} s against {theirs:.2f} s; {remark}", flush=True)
    return [work, peer, f"{theirs / ours:.1f}× faster", target, remark]


def marginal_gp(H):
    with pm.Model() as model:
        amplitude, noise = pm.HalfNormal("amplitude", 10.0), pm.HalfNormal("noise", 1.0)
        length_scale = pm.HalfNormal("length_scale", 10.0)
        covariance = amplitude**2 * pm.gp.cov.ExpQuad(H.shape[1], ls=length_scale)
        pm.gp.Marginal(cov_func=covariance).marginal_likelihood(
            "y", X=H, y=Y[: len(H)] - Y[: len(H)].mean(), sigma=noise
        )
    return model


def one_length_scale():
    model = be.KernelMachineRegressor(50, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0)
    ours, _ = timed(lambda: model.fit(X, Y), repeats=3)
    H, work = model.hidden_.transform(X), "1HNBKM, 2,000 rows, 50 units, one length scale"
    gp = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1))
    theirs, _ = timed(lambda: gp.fit(H, Y - Y.mean()), repeats=2)
    gap = model.log_evidence_ - gp.log_marginal_likelihood_value_
    yield row(work, "scikit-learn's GP on the same states", ours, theirs, "8×", f"log evidence {gap:+.2f}")

    graph, start = marginal_gp(H), {"amplitude": 1.0, "noise": 0.3, "length_scale": 1.0}
    pm.find_MAP(start, model=graph, maxeval=1, progressbar=False)  # Fills the compiler's cache.
    theirs, found = timed(lambda: pm.find_MAP(start, model=graph, progressbar=False))
    theta = np.log([found["amplitude"] ** 2, found["length_scale"], found["noise"] ** 2])
    gap = model.log_evidence_ - gp.log_marginal_likelihood(theta)
    yield row("the same", "`pm.gp.Marginal` with `find_MAP`, warm", ours, theirs, "15×", f"log evidence {gap:+.2f}")


def one_evaluation(n_rows):
    layer = be.RandomLayer(50, random_state=0).fit(X_ALL[:n_rows])
    Z, H = layer._encoder.encode(X_ALL[:n_rows]).Z, layer.transform(X_ALL[:n_rows])
    evidence = KernelEvidence(
        layer._map, Z, Y_ALL[:n_rows, None], Spread.of(np.ones(1), np.zeros(1), False), KERNELS["rbf"]
    )
    point = {"amplitude": np.array(1.0), "noise": np.array(0.3), "length_scale": np.array(1.0)}
    covariance = np.asfortranarray(KERNELS["rbf"].matrix(H, H) + 0.09 * np.eye(n_rows))

    def bare():
        copy = covariance.copy(order="F")
        return timed(lambda: lapack.dpotri(lapack.dpotrf(copy, 1, 0, 1)[0], 1, 1))[0]

    ours, theirs = timed(lambda: evidence(point), repeats=9)[0], min(bare() for _ in range(9))
    work = f"one evidence and gradient, {n_rows:,} rows"
    return [work, "bare `potrf` + `potri`", f"{ours / theirs:.2f}× the time", "at most 1.5×", ""]


def gpytorch_fit():
    """Matérn 5/2 with a scale for each input, by exact Cholesky factors and L-BFGS. Returns the log evidence."""
    import gpytorch
    import torch

    inputs, targets = torch.tensor(scale(X)), torch.tensor(Y - Y.mean())

    class Process(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(inputs, targets, gpytorch.likelihoods.GaussianLikelihood())
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel(2.5, ard_num_dims=X.shape[1]))

        def forward(self, rows):
            return gpytorch.distributions.MultivariateNormal(torch.zeros_like(rows[:, 0]), self.kernel(rows))

    model = Process().double()
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    # Its evidence is for each row, so this stops at a step of 0.005 nats, as ours does.
    search = torch.optim.LBFGS(
        model.parameters(), max_iter=200, tolerance_change=0.005 / len(X), line_search_fn="strong_wolfe"
    )

    def loss():
        search.zero_grad()
        (value := -evidence(model(inputs), targets)).backward()
        return value

    with gpytorch.settings.fast_computations(False, False, False):
        search.step(loss)
        return -loss().item() * len(X)


def with_relevance():
    model = be.KernelMachineRegressor(kernel="matern52", likelihood="gaussian", relevance=True, random_state=0)
    ours, _ = timed(lambda: model.fit(X, Y), repeats=2)
    import gpytorch  # noqa: F401  Loading it is not charged.

    theirs, evidence = timed(gpytorch_fit)
    work, remark = "2,000 rows, 8 inputs, relevance", f"log evidence {model.log_evidence_ - evidence:+.1f}"
    return row(work, "GPyTorch with L-BFGS", ours, theirs, "6×", remark + ", of a different model")


def linear_fit(name):
    """The seconds and the test RMSE. Each is timed after a small fit has loaded its libraries."""
    X, y = make_friedman1(110_000, noise=1.0, random_state=0)
    X = scale(X)
    if name == "BELM":
        model = be.BayesianELMRegressor(1_000, likelihood="gaussian", relevance=False, random_state=0)
    elif name == "scikit-elm":
        from skelm import ELMRegressor

        model = ELMRegressor(n_neurons=1_000, ufunc="sigm", alpha=1e-4, batch_size=10_000, random_state=0)
    else:
        model = make_pipeline(be.RandomLayer(1_000, random_state=0), BayesianRidge(copy_X=False))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model.fit(X[:4_000], y[:4_000])
        seconds, _ = timed(lambda: model.fit(X[:100_000], y[:100_000]), repeats=1 if name == "ridge" else 3)
        return seconds, np.sqrt(np.mean((model.predict(X[100_000:]) - y[100_000:]) ** 2))


def many_rows():
    (ours, error), memory = in_fresh_process(linear_fit, "BELM")
    for name, work, peer, target in (
        ("scikit-elm", "BELM, 100,000 rows, 1,000 units", "scikit-elm's point estimate", "1.5×"),
        ("ridge", "the same", "the same features + `BayesianRidge`", "6×, in 25% of the memory"),
    ):
        (theirs, their_error), their_memory = in_fresh_process(linear_fit, name)
        remark = f"RMSE {error:.3f} against {their_error:.3f}; {memory / their_memory:.0%} of the peak memory"
        yield row(work, peer, ours, theirs, target, remark)


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    rows = [*one_length_scale(), one_evaluation(2_000), with_relevance(), *many_rows()]
    show("Speed", ["Work", "Against", "Result", "Target", "Quality, ours against theirs"], rows, text_columns=5)


if __name__ == "__main__":
    main()
