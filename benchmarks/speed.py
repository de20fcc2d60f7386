"""Fits beside their peers, in one run. Run it on an otherwise idle machine.

python benchmarks/speed.py [gp | evaluation | relevance | belm | prediction ...]
"""

import logging
import sys
import warnings
from functools import partial

import numpy as np
from scipy.linalg import lapack
from shared import in_fresh_process, show, timed, uci
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.linear_model import BayesianRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

import bayeselm as be
from bayeselm.graphs.backend import pm
from bayeselm.kernels.stationary import KERNELS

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
    model = be.KernelMachineRegressor(50, kernel="rbf", likelihood="gaussian", relevance=False, random_state=0)
    readout, H = model.fit(X_ALL[:n_rows], Y_ALL[:n_rows])._fitted.readout, model.hidden_.transform(X_ALL[:n_rows])
    covariance = np.asfortranarray(KERNELS["rbf"].matrix(H, H) + 0.09 * np.eye(n_rows))

    def bare():
        copy = covariance.copy(order="F")
        return timed(lambda: lapack.dpotri(lapack.dpotrf(copy, 1, 0, 1)[0], 1, 1))[0]

    ours = timed(lambda: readout.gp.evidence_within(0.0)(readout.point), repeats=9)[0]
    theirs = min(bare() for _ in range(9))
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


def linear_fit(name, batch_size=None):
    """The seconds and the test RMSE. Each is timed after a small fit has loaded its libraries."""
    X, y = make_friedman1(110_000, 20, noise=1.0, random_state=0)
    X = scale(X)
    if name == "BELM":
        model = be.BayesianELMRegressor(1_000, likelihood="gaussian", relevance=False, random_state=0)
    elif name == "scikit-elm":
        from skelm import ELMRegressor

        model = ELMRegressor(n_neurons=1_000, ufunc="tanh", batch_size=batch_size, random_state=0)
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
        sizes = (None, 10_000) if name == "scikit-elm" else (None,)  # The quicker counts.
        (theirs, their_error), their_memory = min(in_fresh_process(linear_fit, name, size) for size in sizes)
        remark = f"RMSE {error:.3f} against {their_error:.3f}; {memory / their_memory:.0%} of the peak memory"
        yield row(work, peer, ours, theirs, target, remark)


def prediction():
    """The default on 400 rows of a table with normal noise, and of one with skewed amounts."""
    X_new = np.random.default_rng(0).permuted(np.resize(X_ALL, (100_000, X_ALL.shape[1])), axis=0)
    for name, y in (("kin8nm", Y[:400]), ("exp(kin8nm)", np.exp(Y[:400]))):
        model = be.KernelMachineRegressor(random_state=0).fit(X[:400], y)
        gp = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel(0.1)).fit(scale(X[:400]), y)
        theirs = timed(partial(gp.predict, X_new, return_std=True), repeats=2)[0]
        for method, target in (("predict", "at most 3×"), ("predict_interval", "at most 6×")):
            ours = timed(partial(getattr(model, method), X_new))[0]
            result = f"{ours / theirs:.1f}× the time"
            remark = f"{len(model.members_)} members; {ours:.1f} s against {theirs:.1f} s"
            yield [f"`{method}`, 100,000 rows, {name}", "scikit-learn's GP, with deviations", result, target, remark]
        one = timed(partial(model.predict, X_new[:1]), repeats=50)[0]
        yield [f"`predict`, one row, {name}", "", f"{1e3 * one:.1f} ms", "5 ms", ""]


PARTS = {
    "gp": one_length_scale,
    "evaluation": lambda: [one_evaluation(2_000)],
    "relevance": lambda: [with_relevance()],
    "belm": many_rows,
    "prediction": prediction,
}


def main():
    logging.getLogger("pymc").setLevel(logging.ERROR)
    rows = [row for part in sys.argv[1:] or PARTS for row in PARTS[part]()]
    show("Speed", ["Work", "Against", "Result", "Target", "Quality, ours against theirs"], rows, text_columns=5)


if __name__ == "__main__":
    main()
