"""The layer of CGMM-ELM: radial units on Gaussian mixtures, one mixture for each context of the output."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..errors import InputError
from ..linalg.arrays import Array
from ..table.columns import Scaling
from ..table.frames import as_targets
from .base import HiddenLayer, Seed, positive_integer
from .clustering.contexts import Outputs, context_memberships, find_contexts, fit_context, mixture_units
from .clustering.mixture import CovarianceType, Mixture, MixturePrior
from .clustering.structure import (
    Bumps,
    ScoredWidth,
    choose_structure,
    choose_width,
    held_out_error,
    make_folds,
    usual_width,
    widened,
)
from .outputs import OutputCoding
from .radial import check_choice, fixed_width, start_generator

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

_CONTEXTS = (2, 4, 8)
_CLUSTERS = (2, 4, 8, 16, 32, 64)


class ContextRBF(HiddenLayer):
    """Bell-shaped units on clusters of the inputs, found within contexts of the output: the layer of CGMM-ELM.

    A context is a fuzzy range of the target, or a class. A Gaussian mixture is fitted to the inputs in each.

    Parameters
    ----------
    n_contexts : "auto" or int, default="auto"
        The number of contexts; never more than the output has distinct values. For classes, "auto" is one for each.
    n_clusters : "auto" or int, default="auto"
        Mixture components in each context. Each becomes a unit.
    covariance : {"diag", "full", "spherical"}, default="diag"
        The shape of a component. The cost of "full" grows with the square of the inputs.
    width : "auto" or float, default="auto"
        The factor from a component's covariance to its unit's. Whatever is "auto" is chosen by cross-validation, with
        the contexts and mixtures refitted in every fold.
    init : {"divisive", "random"}, default="divisive"
        Start from cuts across principal axes, which needs no seed, or from random rows, as the paper does.
    inference : {"map", "nuts"}, default="map"
        Place the units at the posterior's mode, found by EM, or at its mean, found by sampling.
    sampler_kwargs : dict or None, default=None
        Arguments of `pymc.sample`.
    scaling : {"robust", "standard", "unit"}, default="robust"
        How numeric columns are scaled: standardised with skew and outliers tamed, plainly standardised, or mapped to
        [0, 1].
    random_state : int, RandomState or None, default=None
        Used only by the random start and the sampler.

    Attributes
    ----------
    n_contexts_ : int
        The number of contexts in use.
    n_clusters_ : int
        The number of components in each.
    width_ : float
        The factor in use.
    contexts_ : ndarray of shape (contexts, outputs) or (contexts, classes)
        The contexts' centres in the units of y, or each class's membership of each context.
    weights_ : ndarray of shape (contexts, clusters)
        Each component's share of its context.
    means_ : ndarray of shape (contexts, clusters, encoded inputs)
        The components' centres.
    covariances_ : ndarray
        Shaped like `means_`, with one more axis if full. They do not include the width factor.
    output_classes_ : list of str
        The classes; empty for a numeric target.
    output_mean_ : ndarray
        What was subtracted from each output before the contexts were found.
    output_scale_ : ndarray
        What it was then divided by.
    n_units_ : int
        The number of units placed.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> X = np.linspace(0.0, 6.0, 60)[:, None]
    >>> ContextRBF(3, 2).fit_transform(X, np.sin(X[:, 0])).shape
    (60, 6)
    """

    _draws: "DataTree | None" = None

    def __init__(
        self,
        n_contexts: int | str = "auto",
        n_clusters: int | str = "auto",
        *,
        covariance: CovarianceType = "diag",
        width: float | str = "auto",
        init: str = "divisive",
        inference: str = "map",
        sampler_kwargs: dict[str, Any] | None = None,
        scaling: Scaling = "robust",
        random_state: Seed = None,
    ) -> None:
        self.n_contexts = n_contexts
        self.n_clusters = n_clusters
        self.covariance = covariance
        self.width = width
        self.init = init
        self.inference = inference
        self.sampler_kwargs = sampler_kwargs
        self.scaling = scaling
        self.random_state = random_state

    def _targets(self, y: Any, n_rows: int) -> pd.DataFrame:
        return as_targets(y, n_rows)

    def _build(self, Z: Array, targets: pd.DataFrame | None) -> Bumps:
        assert targets is not None
        check_choice("covariance", self.covariance, get_args(CovarianceType))
        check_choice("inference", self.inference, ("map", "nuts"))
        if not isinstance(self.sampler_kwargs, Mapping | None):
            raise InputError(f"sampler_kwargs must be a dict or None; got {self.sampler_kwargs!r}.")
        rng = start_generator(self.init, self.random_state)
        coding = OutputCoding.learn(targets)
        outputs = coding.encode(targets)
        n_contexts, n_clusters, self.width_ = self._choose(Z, outputs, rng)
        contexts = find_contexts(Z, outputs, n_contexts, rng)
        memberships = context_memberships(outputs, contexts)
        mixtures = self._mixtures(Z, memberships, n_clusters, rng)
        self._draws = None
        if self.inference == "nuts":
            from ..graphs.mixture_sampling import sample_mixtures

            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            mixtures, self._draws = sample_mixtures(
                self._graph(Z, memberships, mixtures), mixtures, {"random_seed": seed, **(self.sampler_kwargs or {})}
            )

        self.n_contexts_, self.n_clusters_ = len(contexts), n_clusters
        self.contexts_ = contexts * coding.scale + coding.mean
        self.output_classes_, self.output_mean_, self.output_scale_ = coding
        self.weights_ = np.array([mixture.weights for mixture in mixtures])
        self.means_ = np.array([mixture.means for mixture in mixtures])
        self.covariances_ = np.array([mixture.covariances for mixture in mixtures])
        return widened(mixture_units(mixtures), self.width_)

    def _mixtures(
        self, Z: Array, memberships: Array, n_clusters: int, rng: np.random.RandomState | None
    ) -> list[Mixture]:
        return [fit_context(Z, context, n_clusters, self.covariance, rng) for context in memberships]

    def _choose(self, Z: Array, outputs: Outputs, rng: np.random.RandomState | None) -> tuple[int, int, float]:
        """The numbers of contexts and clusters, and the width factor."""
        most = outputs.n_distinct()
        usual = [most] if outputs.are_classes else sorted({min(count, most) for count in _CONTEXTS})
        contexts = _candidates("n_contexts", self.n_contexts, usual)
        clusters = _candidates("n_clusters", self.n_clusters, _CLUSTERS)
        width = fixed_width(self.width)
        if width and len(contexts) == len(clusters) == 1:
            return contexts[0], clusters[0], width
        folds = make_folds(Z, outputs)

        @cache
        def fold_memberships(n_contexts: int) -> list[Array]:
            seen = [(Z[fold.train], outputs.take(fold.train)) for fold in folds]
            return [context_memberships(part, find_contexts(rows, part, n_contexts, rng)) for rows, part in seen]

        def assess(n_contexts: int, n_clusters: int, start: float) -> ScoredWidth:
            # A layer that had seen the held-out outputs would flatter narrow and numerous units.
            layers = [
                mixture_units(self._mixtures(Z[fold.train], memberships, n_clusters, rng))
                for fold, memberships in zip(folds, fold_memberships(n_contexts), strict=True)
            ]
            if width:
                return ScoredWidth(
                    width, held_out_error(Z, outputs.Y, folds, [widened(units, width) for units in layers])
                )
            return choose_width(Z, outputs.Y, folds, layers, start)

        return choose_structure(assess, contexts, clusters, len(folds[0].train), usual_width(Z.shape[1]))

    @property
    def _coding(self) -> OutputCoding:
        return OutputCoding(list(self.output_classes_), self.output_mean_, self.output_scale_)

    def _memberships(self, y: Any, n_rows: int) -> Array:
        """The membership (contexts, rows) of each target in the fitted contexts."""
        coding = self._coding
        targets = as_targets(y, n_rows)
        expected = 1 if coding.classes else len(coding.mean)
        if targets.shape[1] != expected:
            raise InputError(f"y has {targets.shape[1]} columns, but the layer was fitted to {expected}.")
        return context_memberships(coding.encode(targets), (self.contexts_ - coding.mean) / coding.scale)

    def _fitted_mixtures(self) -> list[Mixture]:
        return [Mixture(*parts) for parts in zip(self.weights_, self.means_, self.covariances_, strict=True)]

    def _graph(self, Z: Array, memberships: Array, start: list[Mixture], native: bool = False) -> "pm.Model":
        from ..graphs.mixture import mixture_model

        n_clusters = len(start[0].weights)
        priors = [MixturePrior.for_context(Z, context, n_clusters, self.covariance) for context in memberships]
        return mixture_model(Z, memberships, priors, start, native)

    def pymc_model(self, X: Any, y: Any, *, native: bool = False) -> "pm.Model":
        """The mixtures' posterior given these rows, as a PyMC model that starts at the fitted values.

        The contexts and the structure are those of the fit; an unfitted layer fits a copy of itself first.

        Parameters
        ----------
        X : DataFrame or array
            The inputs.
        y : array or DataFrame
            The target, which gives each row's membership of the contexts.
        native : bool, default=False
            Whether to write the likelihood with `pm.Mixture`, which is easier to extend and slower to compile.

        Returns
        -------
        pymc.Model
            With the variables `weights`, `means` and `precisions`.
        """
        layer = self if hasattr(self, "means_") else clone(self).set_params(inference="map").fit(X, y)
        Z = layer._encoder.encode(X, type(self).__name__).Z
        return layer._graph(Z, layer._memberships(y, len(Z)), layer._fitted_mixtures(), native)

    def to_arviz(self) -> Any:
        """The draws of `inference="nuts"` for ArviZ, with the components in the same order in every draw."""
        check_is_fitted(self, "means_")
        if self._draws is None:
            raise InputError('This layer holds no draws; fit it with inference="nuts".')
        from ..versions import to_user_format

        return to_user_format(self._draws.copy())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _candidates(name: str, setting: object, usual: Sequence[int]) -> Sequence[int]:
    if not isinstance(setting, str):
        return [positive_integer(name, setting)]
    if setting != "auto":
        raise InputError(f'{name} must be "auto" or a positive whole number; got {setting!r}.')
    return usual
