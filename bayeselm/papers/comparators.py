"""The models of the 1HNBKM paper's tables, by name."""

import warnings
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from ..estimators import models
from ..hidden.random import RandomLayer
from ..linalg.arrays import subset
from ..priors import Prior

PUBLISHED, DEFAULT = "1HNBKM as published", "1HNBKM, our default"
COMPARATORS = ("ELM", "BELM", "GP", "SVM", "BP")

_PAPER_PRIORS: dict[str, Prior | str] = {
    "amplitude": Prior("LogNormal", mu=0.0, sigma=0.001),
    "noise": "flat",
    "length_scale": "flat",
}

SET_UP = (
    "*1HNBKM as published*, ELM and BELM use the paper's layer: sigmoids with N(0, 1) weights and no bias, on inputs "
    "scaled to [0, 1]. The kernel is the RBF with amplitude 1, fitted by type-II maximum likelihood, and the ELM is "
    "the pseudo-inverse. Unlike the paper's, all three centre the targets, and turn scores into classes through a link "
    "fitted on leave-one-out scores.",
    "*1HNBKM, our default* is the kernel machine with no arguments: a stack of Gaussian processes and tree "
    "ensembles. It is not the paper's model, and has its own number of units.",
    "GP is a Gaussian process, SVM a support vector machine, and BP a neural network trained by back-propagation. "
    "They are scikit-learn's, on standardised inputs. Their settings are tuned on a subset of the training "
    "rows (500 for GP classification, 1,000 otherwise), and they are then fitted on all. The SVM and BP are tuned by "
    "3-fold cross-validation. BP uses L-BFGS with weight decay, not Levenberg-Marquardt.",
)
ONE_AGAINST_REST = (
    "GP classification is one-against-rest with the Laplace approximation, where the paper uses a softmax."
)


class _TunedOnSubset(BaseEstimator):
    """Searches `model`'s settings on some of the rows, and fits the winner on all."""

    def __init__(self, model: BaseEstimator, n_rows: int) -> None:
        self.model, self.n_rows = model, n_rows

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        rows = subset(np.arange(len(X)), self.n_rows)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # A cap on iterations is part of BP's regularisation.
            tuned = clone(self.model).fit(X[rows], y[rows])
            if isinstance(tuned, GridSearchCV):
                winner = clone(tuned.estimator).set_params(**tuned.best_params_)
            else:
                winner = clone(tuned).set_params(kernel=tuned.kernel_, optimizer=None)
            self.fitted_ = winner.fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.fitted_.predict(X)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.fitted_.predict_proba(X)


def paper_model(name: str, has_classes: bool, n_units: int, n_inputs: int, seed: int) -> BaseEstimator:
    layer = RandomLayer(n_units, weight_scale=1.0, bias=False, scaling="unit", random_state=seed)
    kernel_machine = models.KernelMachineClassifier if has_classes else models.KernelMachineRegressor
    if name == DEFAULT:
        return kernel_machine(random_state=seed)
    if name == PUBLISHED:
        return kernel_machine(layer, kernel="rbf", likelihood="gaussian", relevance=False, priors=_PAPER_PRIORS)
    if name == "ELM":
        return (models.ELMClassifier if has_classes else models.ELMRegressor)(layer, ridge=0)
    if name == "BELM":
        return (models.BayesianELMClassifier if has_classes else models.BayesianELMRegressor)(
            layer, likelihood="gaussian", relevance=False, priors="flat"
        )
    return make_pipeline(StandardScaler(), _peer(name, has_classes, n_units, n_inputs, seed))


def _peer(name: str, has_classes: bool, n_units: int, n_inputs: int, seed: int) -> BaseEstimator:
    if name == "GP":
        kernel = ConstantKernel() * RBF(np.sqrt(n_inputs))
        if has_classes:
            return OneVsRestClassifier(_TunedOnSubset(GaussianProcessClassifier(kernel), 500))
        return _TunedOnSubset(GaussianProcessRegressor(kernel + WhiteKernel(0.1), normalize_y=True), 1_000)
    if name == "SVM":
        model = SVC() if has_classes else SVR(epsilon=0.05)
        grid = {"C": [0.3, 1.0, 3.0, 10.0, 30.0], "gamma": np.array([0.1, 0.3, 1.0, 3.0]) / n_inputs}
    else:
        network = MLPClassifier if has_classes else MLPRegressor
        model = network(
            hidden_layer_sizes=(n_units,),
            activation="logistic",
            solver="lbfgs",
            max_iter=100 if has_classes else 1_000,
            tol=1e-6,
            random_state=seed,
        )
        grid = {"alpha": [0.3, 1.0, 3.0] if has_classes else [0.001, 0.01, 0.1]}
    return _TunedOnSubset(GridSearchCV(model, grid, cv=KFold(3, shuffle=True, random_state=seed), refit=False), 1_000)
