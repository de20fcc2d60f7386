"""The six estimators: each is a task on a family."""

from .families import BayesianLinear, KernelMachine, LeastSquares
from .tasks import Classifier, Regressor


class ELMRegressor(Regressor, LeastSquares):
    """An extreme learning machine (ELM): ridge regression on a hidden layer that is never trained.

    It is the quickest model, and needs no PyMC. Its intervals are Gaussian, and as wide as its leave-one-out errors.

    Parameters
    ----------
    hidden : int, layer or None, default=None
        A number of random sigmoid units, or a layer such as `ContextRBF`. None chooses the number from the size of the
        table. A layer that is already fitted is used as it is.
    ridge : "auto" or float, default="auto"
        The penalty on the squared weights. "auto" minimises the leave-one-out error, and 0 is the papers'
        pseudo-inverse.
    random_state : int, RandomState or None, default=None
        Seeds the layer, unless that has a seed of its own.

    Attributes
    ----------
    members_ : dict
        One entry of weight 1, since an ELM is never a stack.
    hyperparameters_ : dict
        The `ridge` in use, and the `noise`, which is the leave-one-out error.
    hidden_ : layer
        The fitted hidden layer; of several, the first.
    notes_ : list of str
        What was chosen, what was done to the columns, and what was approximated.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> X = [[x / 10] for x in range(60)]
    >>> model = ELMRegressor(random_state=0).fit(X, [x * x for (x,) in X])
    >>> model.predict([[2.0]]).round(1)
    array([4.])
    """


class ELMClassifier(Classifier, LeastSquares):
    """An extreme learning machine (ELM) for classes: ridge regression on a hidden layer that is never trained.

    It fits an indicator of each class, and calibrates its probabilities on the leave-one-out scores.

    Parameters
    ----------
    hidden : int, layer or None, default=None
        A number of random sigmoid units, or a layer such as `ContextRBF`. None chooses the number from the size of the
        table. A layer that is already fitted is used as it is.
    ridge : "auto" or float, default="auto"
        The penalty on the squared weights. "auto" minimises the leave-one-out error, and 0 is the papers'
        pseudo-inverse.
    random_state : int, RandomState or None, default=None
        Seeds the layer, unless that has a seed of its own.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    members_ : dict
        One entry of weight 1, since an ELM is never a stack.
    hyperparameters_ : dict
        The `ridge` in use, and the `noise`, which is the leave-one-out error.
    hidden_ : layer
        The fitted hidden layer; of several, the first.
    notes_ : list of str
        What was chosen, what was done to the columns, and what was approximated.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> X, y = [[x] for x in range(30)], ["low"] * 15 + ["high"] * 15
    >>> model = ELMClassifier(random_state=0).fit(X, y)
    >>> model.predict([[2], [27]]).tolist()
    ['low', 'high']
    """


class BayesianELMRegressor(Regressor, BayesianLinear):
    """BELM: Bayesian linear regression on hidden layers that are never trained.

    Its time grows linearly with the rows, and `partial_fit` takes them in chunks. By default it is a stack of
    likelihoods, weighted by how they predict rows that they have not seen. `likelihood="gaussian"` gives the papers'
    model, with one layer of random units and one width of noise.

    Parameters
    ----------
    hidden : int, layer, list of them or None, default=None
        A number of random sigmoid units, a layer, or several layers to set side by side. None takes random units, the
        inputs themselves and a `StepLayer`.
    likelihood : str or Likelihood, default="auto"
        How y scatters about the fitted function: "gaussian", "student-t" (resists outliers), "lognormal", "box-cox" or
        "gamma" (positive amounts), "hurdle" (amounts with zeros), "logit-normal" (shares), "poisson" or
        "negative-binomial" (counts), "binomial" (successes, with the trials as `exposure`), or a
        `bayeselm.likelihoods.Likelihood`. "auto" stacks those that the training rows allow or, for a single model,
        chooses one.
    varying_noise : "auto" or bool, default="auto"
        Whether the width of the noise may depend on the inputs and on the predicted level. "auto" allows it where that
        clearly predicts better, but never in the papers' Gaussian model.
    relevance : "auto" or bool, default="auto"
        Whether to learn a scale for each input, so that useless ones are turned down (automatic relevance
        determination). "auto" does, however many inputs there are.
    priors : dict, "flat" or None, default=None
        A `Prior`, or "flat", for any of the hyperparameters, by name. It changes that prior and nothing else.
        "flat" in place of the dict gives the paper's maximum likelihood, under its Gaussian model.
    inference : {"map", "nuts"}, default="map"
        "map" finds the most probable hyperparameters, which takes seconds. "nuts" samples them by MCMC, and averages
        predictions over the draws.
    sampler_kwargs : dict or None, default=None
        Arguments of `pymc.sample`, such as `draws`, `tune`, `chains`, `cores` and `target_accept`.
    progress : bool, default=True
        Whether long work shows its progress.
    random_state : int, RandomState or None, default=None
        Seeds the layer, unless that has a seed of its own, and every other random step.
    monotonic_cst : dict, array or None, default=None
        Known directions, by column, such as `{"dose": 1, "price": -1}`: 1 if the mean can only rise with an input,
        and -1 if it can only fall. An array has an entry for each column, with 0 for a free one. It holds for every
        row, beyond the training range too.

    Attributes
    ----------
    members_ : dict
        The weight of each model in the stack, by name, greatest first. A single model is the only entry. On a stack,
        `likelihood_`, `hidden_`, `hyperparameters_`, `relevance_`, `widening_`, `log_evidence_` and `pymc_model`
        describe the Bayesian member of greatest weight.
    likelihood_ : str or list of str
        The name of the likelihood in use; a list if several targets have different ones.
    outliers_ : ndarray of int
        The positions of the training rows whose targets the model doubts.
    relevance_ : Series
        Each column's learned scale: 1 if none was learned, and 0 for a column that was left out. To rank the inputs,
        `bayeselm.importance` is the better guide.
    hyperparameters_ : dict
        The most probable hyperparameters. `amplitude` is the size of the function and `noise` that of the scatter about
        it, both as typical deviations in the units of y.
    log_evidence_ : float
        The log marginal likelihood, at those hyperparameters, of the rows that they were learned on.
    widening_ : float or ndarray
        The factor on every predictive variance that allows for fitted hyperparameters, or for an approximation.
    hidden_ : layer
        The fitted hidden layer; of several, the first.
    notes_ : list of str
        What was chosen, what was done to the columns, and what was approximated.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> X = [[x / 10] for x in range(40)]
    >>> model = BayesianELMRegressor(likelihood="poisson", random_state=0).fit(X, [x // 4 for x in range(40)])
    >>> low, high = model.predict_interval([[2.0]], prob=0.9)
    >>> bool(low[0] <= 5 <= high[0])
    True
    """


class BayesianELMClassifier(Classifier, BayesianLinear):
    """BELM for classes: a Bayesian linear model on hidden layers that are never trained.

    Its time grows linearly with the rows, and `partial_fit` takes them in chunks.

    Parameters
    ----------
    hidden : int, layer, list of them or None, default=None
        A number of random sigmoid units, a layer, or several layers to set side by side. None takes random units, the
        inputs themselves and a `StepLayer`.
    likelihood : {"auto", "categorical", "ordinal", "gaussian"}, default="auto"
        "ordinal" is for classes with an order: that of an ordered pandas categorical, or of numbers. Plain text has
        none, and is refused. "gaussian" is the paper's model, a regression on the classes' indicators. "auto" is
        "categorical" for any number of classes, and also tries "ordinal" on an ordered categorical.
    varying_noise : "auto" or bool, default="auto"
        As for a regressor. Classes have no width of noise, so leave it at its default.
    relevance : "auto" or bool, default="auto"
        Whether to learn a scale for each input, so that useless ones are turned down (automatic relevance
        determination). "auto" does, however many inputs there are.
    priors : dict, "flat" or None, default=None
        A `Prior`, or "flat", for any of the hyperparameters, by name. It changes that prior and nothing else.
        "flat" in place of the dict gives the paper's maximum likelihood, under its Gaussian model.
    inference : {"map", "nuts"}, default="map"
        "map" finds the most probable hyperparameters, which takes seconds. "nuts" samples them by MCMC, and averages
        predictions over the draws.
    sampler_kwargs : dict or None, default=None
        Arguments of `pymc.sample`, such as `draws`, `tune`, `chains`, `cores` and `target_accept`.
    progress : bool, default=True
        Whether long work shows its progress.
    random_state : int, RandomState or None, default=None
        Seeds the layer, unless that has a seed of its own, and every other random step.
    monotonic_cst : dict, array or None, default=None
        Known directions, by column, such as `{"dose": 1, "price": -1}`: 1 if the probability of the higher of two
        classes can only rise with an input, and -1 if it can only fall. The order is that of an ordered categorical,
        or else the labels' own. An array has an entry for each column, with 0 for a free one. It holds for every row,
        beyond the training range too.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    members_ : dict
        The weight of each model in the stack, by name, greatest first. A single model is the only entry. On a stack,
        `likelihood_`, `hidden_`, `hyperparameters_`, `relevance_`, `widening_`, `log_evidence_` and `pymc_model`
        describe the Bayesian member of greatest weight.
    likelihood_ : str
        The name of the likelihood in use.
    outliers_ : ndarray of int
        Empty, since a classifier doubts no label.
    relevance_ : Series
        Each column's learned scale: 1 if none was learned, and 0 for a column that was left out. To rank the inputs,
        `bayeselm.importance` is the better guide.
    hyperparameters_ : dict
        The most probable hyperparameters. `amplitude` is the size of the function, on the scale of the classes' scores.
    log_evidence_ : float
        The log marginal likelihood, at those hyperparameters, of the rows that they were learned on.
    widening_ : float
        The factor on every predictive variance that allows for fitted hyperparameters, or for an approximation.
    hidden_ : layer
        The fitted hidden layer; of several, the first.
    notes_ : list of str
        What was chosen, what was done to the columns, and what was approximated.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> X, y = [[x] for x in range(30)], ["low"] * 15 + ["high"] * 15
    >>> model = BayesianELMClassifier(random_state=0).fit(X, y)
    >>> model.predict([[2], [27]]).tolist()
    ['low', 'high']
    """


class KernelMachineRegressor(Regressor, KernelMachine):
    """A Gaussian process over hidden layers that are never trained. This is the model to try first.

    By default it is a stack: a few Bayesian models and tree ensembles, weighted by how they predict rows that they have
    not seen. Naming `hidden`, `kernel` or `likelihood`, or asking for NUTS, gives one Bayesian model. The paper's
    one-hidden-layer non-parametric Bayesian kernel machine (1HNBKM) is `kernel="rbf", likelihood="gaussian"`.

    Parameters
    ----------
    hidden : int, layer, list of them or None, default=None
        A number of random sigmoid units, a layer, or one layer for each part of a sum. With this and `kernel` at their
        defaults, the main members are sums of smooth, linear, additive and rough parts, and of a date's seasons.
    kernel : str, Kernel or list of them, default="auto"
        How alike two rows are, given their hidden states. From the smoothest to the roughest the names are "rbf",
        "matern52", "matern32" and "matern12"; "linear" gives BELM. Those in `bayeselm.kernels` add and multiply, and a
        list is a sum. With a single layer named in `hidden`, "auto" chooses among the first four.
    likelihood : str or Likelihood, default="auto"
        How y scatters about the fitted function: "gaussian", "student-t" (resists outliers), "lognormal", "box-cox" or
        "gamma" (positive amounts), "hurdle" (amounts with zeros), "logit-normal" (shares), "poisson" or
        "negative-binomial" (counts), "binomial" (successes, with the trials as `exposure`), or a
        `bayeselm.likelihoods.Likelihood`. "auto" stacks those that the training rows allow or, for a single model,
        chooses one.
    varying_noise : "auto" or bool, default="auto"
        Whether the width of the noise may depend on the inputs and on the predicted level. "auto" allows it where that
        clearly predicts better, but never in the papers' Gaussian model.
    approximation : {"auto", "exact", "neighbors", "inducing"}, default="auto"
        How a large table is handled: in full, by each prediction's nearest rows, or through a fixed number of
        representative rows (inducing points). "auto" is exact up to 5,000 rows, and then keeps rows in blocks of
        neighbours, which inducing points link. On a large table all but "exact" learn the hyperparameters on a sample.
    approximation_size : int or None, default=None
        The number of neighbours (64 by default) or of inducing points (2,000).
    relevance : "auto" or bool, default="auto"
        Whether to learn a scale for each input, so that useless ones are turned down (automatic relevance
        determination). "auto" does, however many inputs there are.
    priors : dict, "flat" or None, default=None
        A `Prior`, or "flat", for any of the hyperparameters, by name. It changes that prior and nothing else.
        "flat" in place of the dict gives the paper's maximum likelihood, under its Gaussian model.
    inference : {"map", "nuts"}, default="map"
        "map" finds the most probable hyperparameters, which takes seconds. "nuts" samples them by MCMC, and averages
        predictions over the draws.
    sampler_kwargs : dict or None, default=None
        Arguments of `pymc.sample`, such as `draws`, `tune`, `chains`, `cores` and `target_accept`.
    progress : bool, default=True
        Whether long work shows its progress.
    random_state : int, RandomState or None, default=None
        Seeds the layer, unless that has a seed of its own, and every other random step.
    monotonic_cst : dict, array or None, default=None
        Known directions, by column, such as `{"dose": 1, "price": -1}`: 1 if the mean can only rise with an input,
        and -1 if it can only fall. An array has an entry for each column, with 0 for a free one. It holds for every
        row, beyond the training range too.

    Attributes
    ----------
    members_ : dict
        The weight of each model in the stack, by name, greatest first. A single model is the only entry. On a stack,
        `likelihood_`, `kernel_`, `hidden_`, `hyperparameters_`, `relevance_`, `widening_`, `log_evidence_` and
        `pymc_model` describe the Bayesian member of greatest weight.
    likelihood_ : str or list of str
        The name of the likelihood in use; a list if several targets have different ones.
    outliers_ : ndarray of int
        The positions of the training rows whose targets the model doubts.
    relevance_ : Series
        Each column's learned scale: 1 if none was learned, and 0 for a column that was left out. To rank the inputs,
        `bayeselm.importance` is the better guide.
    hyperparameters_ : dict
        The most probable hyperparameters. `amplitude` is the size of the function and `noise` that of the scatter about
        it, both as typical deviations in the units of y.
    log_evidence_ : float
        The log marginal likelihood, at those hyperparameters, of the rows that they were learned on.
    widening_ : float or ndarray
        The factor on every predictive variance that allows for fitted hyperparameters, or for an approximation.
    kernel_ : str
        The kernel in use; of several parts, the first one's.
    kernel_expression_ : str
        The whole kernel, as a sum of products, with what each factor reads.
    approximation_ : str
        How the model is conditioned on its rows: "exact", "blocks", "neighbors" or "inducing". With "blocks", each row
        is kept exactly within a block of its neighbours, and inducing points link the blocks.
    hidden_ : layer
        The fitted hidden layer; of several, the first.
    notes_ : list of str
        What was chosen, what was done to the columns, and what was approximated.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(-3, 3, (100, 2))
    >>> y = np.sin(X[:, 0]) + rng.normal(0, 0.1, 100)
    >>> model = KernelMachineRegressor(random_state=0).fit(X, y)
    >>> model.predict([[1.57, 0.0]], return_std=True)[1].round(1)
    array([0.1])
    >>> round(sum(model.members_.values()), 6), model.relevance_.idxmax()
    (1.0, 'x0')
    """


class KernelMachineClassifier(Classifier, KernelMachine):
    """A Gaussian process classifier over hidden layers that are never trained. This is the model to try first.

    By default it is a stack: a few Bayesian models and tree ensembles, weighted by how they predict rows that they have
    not seen. Naming `hidden`, `kernel` or `likelihood`, or asking for NUTS, gives one Bayesian model. The paper's
    one-hidden-layer non-parametric Bayesian kernel machine (1HNBKM) is `kernel="rbf", likelihood="gaussian"`.

    Parameters
    ----------
    hidden : int, layer, list of them or None, default=None
        A number of random sigmoid units, a layer, or one layer for each part of a sum. With this and `kernel` at their
        defaults, the main members are sums of smooth, linear, additive and rough parts, and of a date's seasons.
    kernel : str, Kernel or list of them, default="auto"
        How alike two rows are, given their hidden states. From the smoothest to the roughest the names are "rbf",
        "matern52", "matern32" and "matern12"; "linear" gives BELM. Those in `bayeselm.kernels` add and multiply, and a
        list is a sum. With a single layer named in `hidden`, "auto" chooses among the first four.
    likelihood : {"auto", "categorical", "ordinal", "gaussian"}, default="auto"
        "ordinal" is for classes with an order: that of an ordered pandas categorical, or of numbers. Plain text has
        none, and is refused. "gaussian" is the paper's model, a regression on the classes' indicators. "auto" is
        "categorical" for any number of classes, and also tries "ordinal" on an ordered categorical.
    varying_noise : "auto" or bool, default="auto"
        As for a regressor. Classes have no width of noise, so leave it at its default.
    approximation : {"auto", "exact", "neighbors", "inducing"}, default="auto"
        How a large table is handled: in full, by each prediction's nearest rows, or through a fixed number of
        representative rows (inducing points). "auto" is exact up to 5,000 rows, and then keeps rows in blocks of
        neighbours, which inducing points link. On a large table all but "exact" learn the hyperparameters on a sample.
    approximation_size : int or None, default=None
        The number of neighbours (64 by default) or of inducing points (2,000).
    relevance : "auto" or bool, default="auto"
        Whether to learn a scale for each input, so that useless ones are turned down (automatic relevance
        determination). "auto" does, however many inputs there are.
    priors : dict, "flat" or None, default=None
        A `Prior`, or "flat", for any of the hyperparameters, by name. It changes that prior and nothing else.
        "flat" in place of the dict gives the paper's maximum likelihood, under its Gaussian model.
    inference : {"map", "nuts"}, default="map"
        "map" finds the most probable hyperparameters, which takes seconds. "nuts" samples them by MCMC, and averages
        predictions over the draws.
    sampler_kwargs : dict or None, default=None
        Arguments of `pymc.sample`, such as `draws`, `tune`, `chains`, `cores` and `target_accept`.
    progress : bool, default=True
        Whether long work shows its progress.
    random_state : int, RandomState or None, default=None
        Seeds the layer, unless that has a seed of its own, and every other random step.
    monotonic_cst : dict, array or None, default=None
        Known directions, by column, such as `{"dose": 1, "price": -1}`: 1 if the probability of the higher of two
        classes can only rise with an input, and -1 if it can only fall. The order is that of an ordered categorical,
        or else the labels' own. An array has an entry for each column, with 0 for a free one. It holds for every row,
        beyond the training range too.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    members_ : dict
        The weight of each model in the stack, by name, greatest first. A single model is the only entry. On a stack,
        `likelihood_`, `kernel_`, `hidden_`, `hyperparameters_`, `relevance_`, `widening_`, `log_evidence_` and
        `pymc_model` describe the Bayesian member of greatest weight.
    likelihood_ : str
        The name of the likelihood in use.
    outliers_ : ndarray of int
        Empty, since a classifier doubts no label.
    relevance_ : Series
        Each column's learned scale: 1 if none was learned, and 0 for a column that was left out. To rank the inputs,
        `bayeselm.importance` is the better guide.
    hyperparameters_ : dict
        The most probable hyperparameters. `amplitude` is the size of the function, on the scale of the classes' scores.
    log_evidence_ : float
        The log marginal likelihood, at those hyperparameters, of the rows that they were learned on.
    widening_ : float
        The factor on every predictive variance that allows for fitted hyperparameters, or for an approximation.
    kernel_ : str
        The kernel in use; of several parts, the first one's.
    kernel_expression_ : str
        The whole kernel, as a sum of products, with what each factor reads.
    approximation_ : str
        How the model is conditioned on its rows: "exact", "blocks", "neighbors" or "inducing". With "blocks", each row
        is kept exactly within a block of its neighbours, and inducing points link the blocks.
    hidden_ : layer
        The fitted hidden layer; of several, the first.
    notes_ : list of str
        What was chosen, what was done to the columns, and what was approximated.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> X, y = [[x] for x in range(30)], ["low"] * 15 + ["high"] * 15
    >>> model = KernelMachineClassifier(random_state=0).fit(X, y)
    >>> model.predict([[2], [27]]).tolist()
    ['low', 'high']
    """
