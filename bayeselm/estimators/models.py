"""The six estimators: each is a task on a family."""

from .families import BayesianLinear, KernelMachine, LeastSquares
from .tasks import Classifier, Regressor


class ELMRegressor(Regressor, LeastSquares):
    """An extreme learning machine: least squares on fixed hidden units.

    Its predictive distribution is a Gaussian as wide as its leave-one-out residuals.

    Parameters
    ----------
    hidden : None, int or layer
        A number of random sigmoid units, or a layer. None chooses the number. A layer that is already fitted
        is used as it is.
    ridge : "auto" or float
        "auto" minimises the leave-one-out error. 0 is the papers' pseudo-inverse.
    random_state : int, RandomState or None
        Seeds the layer, unless that has a seed of its own.

    Examples
    --------
    >>> X = [[x / 10] for x in range(60)]
    >>> model = ELMRegressor(random_state=0).fit(X, [x * x for (x,) in X])
    >>> model.predict([[2.0]]).round(1)
    array([4.])
    """


class ELMClassifier(Classifier, LeastSquares):
    """An extreme learning machine on one-hot targets, calibrated on its leave-one-out scores.

    The parameters are those of `ELMRegressor`.
    """


class BayesianELMRegressor(Regressor, BayesianLinear):
    """BELM: Bayesian linear regression on fixed hidden units. Its time grows linearly with the rows.

    Parameters
    ----------
    hidden : None, int or layer
        As for `ELMRegressor`.
    relevance : "auto", True or False
        Whether to learn a scale for each input, ahead of the layer. "auto" does where the evidence pays for it.
    priors : None, "flat" or dict
        A `Prior` (or "flat") for any of "amplitude", "noise", "length_scale" and "relevance". "flat" throughout
        gives the paper's type-II maximum likelihood.
    inference : {"map", "nuts"}
        Take the most probable hyperparameters, or sample them and average predictions over the draws.
    sampler_kwargs : dict or None
        For `pm.sample`, such as `draws`, `tune`, `chains`, `cores` and `target_accept`.
    progress : bool
        Whether the sampler shows a progress bar.
    random_state : int, RandomState or None
        Seeds the layer and the sampler.
    """


class BayesianELMClassifier(Classifier, BayesianLinear):
    """BELM on one-hot targets, with probabilities that flatten where the scores are uncertain.

    The parameters are those of `BayesianELMRegressor`.
    """


class KernelMachineRegressor(Regressor, KernelMachine):
    """1HNBKM: a Gaussian process over the states of fixed hidden units.

    Parameters
    ----------
    kernel : {"auto", "rbf", "matern52", "matern32", "matern12", "linear"}
        "auto" chooses among the first four by the evidence. "linear" is BELM.
    approximation : {"auto", "exact", "neighbors", "inducing"}
        "auto" is exact up to 5,000 rows, and beyond that takes whichever approximation validates better. All
        but "exact" learn the hyperparameters on at most 2,000 rows.
    approximation_size : int or None
        The number of neighbours (64 by default) or of inducing points (2,000).
    hidden, relevance, priors, inference, sampler_kwargs, progress, random_state
        As for `BayesianELMRegressor`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, (200, 2))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.1, 200)
    >>> model = KernelMachineRegressor(random_state=0).fit(X, y)
    >>> model.predict([[1.57, 0.0]], return_std=True)[1].round(1)
    array([0.1])
    >>> model.relevance_.idxmax()
    'x0'
    """


class KernelMachineClassifier(Classifier, KernelMachine):
    """1HNBKM on one-hot targets, with probabilities that flatten where the scores are uncertain.

    The parameters are those of `KernelMachineRegressor`.
    """
