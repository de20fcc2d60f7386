"""How good a result each way of choosing experiments finds: from 12 random ones, in 20 more, over 20 seeds.

Concrete is a pool of mixes, each measured at 28 days. The two standard functions are searched within their bounds, with
noise of 5% of their deviation, and a run is scored by the best true value among its experiments.

Usage: python benchmarks/optimisation.py [problem ...]
"""

import sys
import warnings
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.stats import norm
from shared import journal, show, uci
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

import bayeselm as be

N_FIRST, N_MORE, N_SEEDS, NOISE = 12, 20, 20, 0.05
METHODS = ("maximize", "scikit-learn GP", "random")


def branin(U):
    a, b = 15 * U[:, 0] - 5, 15 * U[:, 1]
    valley = (b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6) ** 2
    return -(valley + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)


def hartmann3(U):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return np.exp(-(widths * (U[:, None] - centres) ** 2).sum(axis=2)) @ [1.0, 1.2, 3.0, 3.2]


FUNCTIONS = {"branin": (branin, 2, -0.397887), "hartmann3": (hartmann3, 3, 3.86278)}
"""On the unit cube, each with its number of inputs and its greatest value."""


def mixes():
    """A mix that was measured more than once gets its mean."""
    X, y = uci("concrete")
    is_kept = X[:, -1] == 28
    pool, which = np.unique(X[is_kept, :-1], axis=0, return_inverse=True)
    return pool, np.bincount(which, y[is_kept]) / np.bincount(which)


def peers_improvement(U, y):
    """A Matérn 5/2 process with a length for each input and learned noise, against its best fitted value."""
    kernel = ConstantKernel() * Matern(np.ones(U.shape[1]), (1e-2, 1e2), nu=2.5) + WhiteKernel(1e-2, (1e-6, 1.0))
    gp = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=1, random_state=0).fit(U, y)
    best, noise = gp.predict(U).max(), gp.kernel_.k2.noise_level * y.var()

    def improvement(points):
        mean, deviation = gp.predict(points, return_std=True)
        deviation = np.sqrt(np.maximum(deviation**2 - noise, 1e-18))
        z = (mean - best) / deviation
        return deviation * (z * norm.cdf(z) + norm.pdf(z))

    return improvement


def peers_point(U, y, rng):
    improvement, points = peers_improvement(U, y), rng.random((2_000, U.shape[1]))
    gains = improvement(points)
    unit, bounds = gains.max() + 1e-300, [(0, 1)] * U.shape[1]
    return minimize(lambda u: -improvement(u[None])[0] / unit, points[gains.argmax()], bounds=bounds).x[None]


def learner_for(method, seed):
    model = be.KernelMachineRegressor(random_state=seed)
    return method == "maximize" and be.ActiveLearner(model, goal="maximize", random_state=seed)


def pool_shortfall(method, seed):
    (pool, y), rng = mixes(), np.random.default_rng(seed)
    order, U = rng.permutation(len(pool)), (pool - pool.min(axis=0)) / np.ptp(pool, axis=0)
    if method == "random":
        return y.max() - y[order[: N_FIRST + N_MORE]].max()
    done, learner = list(order[:N_FIRST]), learner_for(method, seed)
    for step in range(N_MORE):
        left, new = np.setdiff1d(order, done), done[-1:] if step else done
        if learner:
            done.append(left[learner.tell(pool[new], y[new]).ask(pool[left])[0]])
        else:
            done.append(left[peers_improvement(U[done], y[done])(U[left]).argmax()])
    return y.max() - y[done].max()


def function_shortfall(name, method, seed):
    (function, n_inputs, top), rng = FUNCTIONS[name], np.random.default_rng(seed)
    noise = NOISE * function(rng.random((10_000, n_inputs))).std() * rng.normal(size=N_FIRST + N_MORE)
    U, learner = rng.random((N_FIRST, n_inputs)), learner_for(method, seed)
    for step in range(N_MORE):
        y, new = function(U) + noise[: len(U)], slice(-1 if step else 0, None)
        if learner:
            point = learner.tell(U[new], y[new]).ask(bounds=dict.fromkeys(range(n_inputs), (0.0, 1.0))).to_numpy()
        else:
            point = rng.random((1, n_inputs)) if method == "random" else peers_point(U, y, rng)
        U = np.vstack([U, point])
    return top - function(U).max()


def shortfall(name, method, seed):
    return float(pool_shortfall(method, seed) if name == "concrete" else function_shortfall(name, method, seed))


def main(names):
    warnings.simplefilter("ignore", ConvergenceWarning)
    results, rows = journal("optimisation"), []
    for name in names or ("concrete", *FUNCTIONS):
        runs = [partial(shortfall, name, method, seed) for seed in range(N_SEEDS) for method in METHODS]
        found = np.reshape([results.result(str(run.args), run) for run in runs], (N_SEEDS, len(METHODS)))
        columns = [*found.T, found[:, 0] - found[:, 1]]
        rows.append([name, *(f"{each.mean():.3g} ± {each.std(ddof=1) / np.sqrt(N_SEEDS):.2g}" for each in columns)])
    show("Shortfall from the best possible: mean ± standard error", ["Problem", *METHODS, "maximize − GP"], rows)
    results.close()


if __name__ == "__main__":
    main(sys.argv[1:])
