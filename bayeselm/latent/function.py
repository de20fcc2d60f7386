"""A flexible function of a raw table, as an ingredient of the user's own PyMC model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..errors import DataWarning, InputError, warn
from ..estimators.base import Hidden
from ..estimators.families import Bayesian
from ..graphs.backend import pm, pt, pytensor
from ..hidden.base import Seed, positive_integer
from ..kernels.base import Kernel
from ..linalg.arrays import Array
from ..table.encoding import TableEncoder
from ..table.frames import as_frame, is_named, listing
from .designs import LatentDesign, fitted_design, new_design
from .expansion import Expansion
from .variables import BasisOf, add_dimension, add_weights, scale_variable, typical_size

_SCALES = ("amplitude", "length_scale", "part_weight", "relevance", "curvature")
Dims = str | Sequence[str | None] | None


@dataclass(frozen=True, eq=False)
class _Function:
    model: Any
    design: LatentDesign
    weights: Any
    is_in_container: bool
    """Whether its rows came as a pm.Data."""


class Latent:
    """A flexible function of a raw table, to use inside your own `pm.Model` as you would `pm.gp.HSGP`.

    The function is a weighted sum of fixed basis functions: the leading eigenfunctions of kernels over hidden
    layers. A gradient costs time linear in the rows, for any number of inputs, and any PyMC sampler can run it.
    It averages zero over the rows given to `prior`, so add an intercept of your own.

    Parameters
    ----------
    hidden : None, int, layer or list of layers
        As for `KernelMachineRegressor`. With neither this nor `kernel` named, the function is the sum of a line
        and a curve in each input, and of smooth and rough interactions.
    kernel : str, Kernel or list of them
        As for `KernelMachineRegressor`. Over a named layer, "auto" is "matern52".
    rank : int
        The most basis functions for the named kernels, or for the default's interactions. Raise it for a function
        with fine detail and little noise.
    priors : dict, optional
        For each name, a `Prior`, a fixed number, or a variable of your model.

        - "amplitude": the function's standard deviation over the rows. The default, Gamma(2, 2), suits a
          standardised target, a log rate or log odds.
        - "length_scale": for each kernel that has one, as a multiple of the typical distance between two rows.
        - "part_weight": the parts' shares of the variance are the softmax of twice these.
        - "relevance" and "curvature": for the default function, the relative size of each input's own effect, and a
          further factor on its curve.
    random_state : int, RandomState or None
        For the hidden layers.

    Attributes
    ----------
    notes_ : list of str
        After `prior`: what was done to the columns.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pymc as pm, bayeselm as be
    >>> X = pd.DataFrame({"age": np.arange(20.0, 60.0), "region": ["north", "south"] * 20})
    >>> visits = np.arange(40) // 8
    >>> with pm.Model() as model:
    ...     latent = be.Latent(random_state=0)
    ...     f = latent.prior("f", X)
    ...     y = pm.Poisson("y", pm.math.exp(pm.Normal("intercept") + f), observed=visits)
    ...     f_new = latent.conditional("f_new", X[:3])
    >>> f.type.shape, f_new.type.shape
    ((40,), (3,))
    """

    def __init__(
        self,
        hidden: Hidden = None,
        kernel: str | Kernel | Sequence[str | Kernel] = "auto",
        *,
        rank: int = 60,
        priors: Mapping[str, Any] | None = None,
        random_state: Seed = None,
    ) -> None:
        if not isinstance(priors, Mapping | None):
            raise InputError(f"priors must be a dict by name, or None; got {priors!r}.")
        if unknown := [name for name in priors or () if name not in _SCALES]:
            raise InputError(f"priors has no parameter {unknown[0]!r}; the names are {listing(_SCALES, 9)}.")
        self.hidden, self.kernel, self.rank = hidden, kernel, positive_integer("rank", rank)
        self.priors, self.random_state = dict(priors or {}), random_state
        self._guide: Any = None
        self._function: _Function | None = None

    @classmethod
    def from_estimator(cls, estimator: Any, *, rank: int = 150, priors: Mapping[str, Any] | None = None) -> Self:
        """A function with the layers, kernels, relevances and length scales that a fit has learned.

        Only the amplitude and the weights are left to sample. The amplitude's prior is centred on the size of the
        fitted function: in the units of y, or in log counts, or in probits. Give your own for any other scale.

        Parameters
        ----------
        estimator : estimator
            A fitted kernel machine or Bayesian ELM.
        rank : int
            The most basis functions.
        priors : dict, optional
            It may hold "amplitude".

        Returns
        -------
        Latent

        Examples
        --------
        >>> import numpy as np, pymc as pm, bayeselm as be
        >>> X = np.linspace(0.0, 6.0, 30)[:, None]
        >>> fitted = be.KernelMachineRegressor(kernel="rbf", random_state=0).fit(X, np.sin(X[:, 0]))
        >>> with pm.Model() as model:
        ...     f = be.Latent.from_estimator(fitted).prior("f", X)
        >>> model.free_RVs
        [f_amplitude, f_weights]
        """
        if not isinstance(estimator, Bayesian) or not hasattr(estimator, "n_features_in_"):
            raise InputError(f"from_estimator needs a fitted kernel machine or Bayesian ELM; got {estimator!r}.")
        latent = cls(rank=rank, priors=priors)
        latent._guide = estimator._fitted
        return latent

    def prior(self, name: str, X: Any, dims: Dims = None, *, n_outputs: int | None = None, noise: Any = None) -> Any:
        """Add the function at the rows of X to the model in context.

        Parameters
        ----------
        name : str
            Of the function. Its weights and scales are named `name`_weights, `name`_amplitude and so on.
        X : DataFrame, array or pm.Data
            The inputs: numbers, text, dates and empty cells. The columns of a pm.Data are named by the coordinates
            of its second dimension.
        dims : str or pair of str, optional
            The model's dimension for the rows, and a second for several outputs.
        n_outputs : int, optional
            For several outputs without a dimension. Each has its own weights and amplitude.
        noise : float or variable, optional
            Roughly how far one observation scatters about the function, on its scale. This changes how the sampler
            sees the weights, and never the model. It is taken to be 1, or the typical amplitude if that is more.
            For precise measurements, pass their standard deviation. A variable stands for its median under the
            prior, so the function does not depend on it.

        Returns
        -------
        A deterministic variable of shape (rows,), or (rows, outputs).
        """
        model = _model_in_context("prior")
        if self._function is not None and self._function.model is model.root:
            raise InputError("This Latent is in the model already; make another be.Latent for a second function.")
        table = as_frame(_values(model, X))
        outputs = _outputs(model, name, _dims(dims), n_outputs)
        if self._guide is None:
            design = new_design(self.hidden, self.kernel, table, self.rank, self.random_state)
        else:
            design = fitted_design(self._guide, table, self.rank)
            if isinstance(X, pt.TensorVariable) and design.encoder.named:
                _warn_if_matched_by_position(design.encoder, table)
        basis = _basis(design.encoder, design.expansion, table)
        _check_rows(model, _dims(dims), len(basis))
        scales = self._scales(name, design, outputs)
        if noise is None:
            noise = max(1.0, typical_size(scales["amplitude"])) if "amplitude" in self.priors else design.noise
        elif isinstance(noise, pt.TensorVariable):
            # As part of the graph, it would rescale the sampled weights whenever pm.do or pm.set_data changed it.
            noise = typical_size(noise)
        if not (isinstance(noise, int | float) and noise > 0):
            raise InputError(f"noise must be a positive number or a PyMC variable; got {noise!r}.")
        by_output = (slice(None), *[None] * len(outputs))
        weights = add_weights(
            f"{name}_weights",
            design.variances(scales, pt)[by_output] * scales["amplitude"] ** 2,
            design.expansion.information(basis)[by_output] / noise**2,
            (basis.shape[1], *outputs.values()),
            (add_dimension(f"{name}_basis", range(basis.shape[1])), *outputs),
        )
        self._function = _Function(model.root, design, weights, isinstance(X, pt.TensorVariable))
        self.notes_ = design.encoder.notes
        return self._at(name, X, basis, _dims(dims))

    def conditional(self, name: str, X_new: Any, dims: Dims = None) -> Any:
        """Add the same function at other rows. Draw it with `pm.sample_posterior_predictive(var_names=[name])`.

        Parameters
        ----------
        name : str
            Of the new variable.
        X_new : DataFrame, array or pm.Data
            With the columns given to `prior`.
        dims : str or pair of str, optional
            The model's dimension for the new rows, and a second for several outputs.

        Returns
        -------
        A deterministic variable of shape (rows,), or (rows, outputs).
        """
        model = _model_in_context("conditional")
        if self._function is None or self._function.model is not model.root:
            raise InputError("conditional extends the function that prior added; call prior first, in this model.")
        design, table = self._function.design, _values(model, X_new)
        basis = _basis(design.encoder, design.expansion, table)
        may_have_lost_names = (
            isinstance(X_new, pt.TensorVariable) if design.encoder.named else self._function.is_in_container
        )
        if may_have_lost_names:
            _warn_if_matched_by_position(design.encoder, as_frame(table))
        _check_rows(model, _dims(dims), len(basis))
        return self._at(name, X_new, basis, _dims(dims))

    def _scales(self, name: str, design: LatentDesign, outputs: dict[str, int]) -> dict[str, Any]:
        parameters, coords = design.parameters(), design.coords
        if unused := [key for key in self.priors if key not in parameters]:
            raise InputError(f"This function has no {unused[0]}; its priors are on {listing(list(parameters), 9)}.")
        amplitude, scales = parameters.pop("amplitude"), {}
        amplitude = replace(amplitude, start=np.ones(tuple(outputs.values())), dims=tuple(outputs))
        scales["amplitude"] = scale_variable(f"{name}_amplitude", amplitude, self.priors.get("amplitude"), {})
        own = {f"{name}_{dim}": labels for dim, labels in coords.items()}
        for key, parameter in parameters.items():
            named = replace(parameter, dims=tuple(f"{name}_{dim}" for dim in parameter.dims))
            scales[key] = scale_variable(f"{name}_{key}", named, self.priors.get(key), own)
        return scales

    def _at(self, name: str, X: Any, basis: Array, dims: tuple[str | None, ...]) -> Any:
        assert self._function is not None
        design, weights = self._function.design, self._function.weights
        if isinstance(X, pt.TensorVariable):
            names = _column_names(pm.modelcontext(None), X)
            basis = BasisOf(partial(_basis_of_cells, design.encoder, design.expansion, names), basis.shape[1])(X)
        if len(dims) > weights.ndim:
            raise InputError(f"{name} has {weights.ndim} dimension(s), but dims names {len(dims)}.")
        padded = (*dims, *[None] * (weights.ndim - len(dims)))
        return pm.Deterministic(name, pt.dot(basis, weights), dims=padded if dims else None)


def _model_in_context(method: str) -> Any:
    if (model := pm.Model.get_context(error_if_none=False)) is None:
        raise InputError(f"Latent.{method} adds variables to a model; call it inside `with pm.Model():`.")
    return model


def _column_names(model: Any, X: Any) -> list[str] | None:
    """A pm.Data keeps only the cells of a DataFrame, so its columns' names are in the model's coordinates."""
    dims = model.root.named_vars_to_dims.get(X.name, ())
    labels = model.coords.get(dims[1]) if len(dims) == 2 else None
    if labels is None or not all(isinstance(label, str) for label in labels):
        return None
    if len(labels) != (n_columns := X.get_value(borrow=True).shape[1]):
        raise InputError(f"{X.name} has {n_columns:,} columns, but the dimension {dims[1]!r} has {len(labels):,}.")
    return list(labels)


def _with_names(cells: Array, names: list[str] | None) -> Any:
    return cells if names is None else pd.DataFrame(cells, columns=names)


def _warn_if_matched_by_position(encoder: TableEncoder, table: pd.DataFrame) -> None:
    if encoder.named != is_named(table) and table.shape[1] > 1:
        warn(
            "pm.Data drops the names of columns, so they were matched by position. To match them by name, give it "
            'dims=("row", "column"), and the model coords={"column": list(X)}.',
            DataWarning,
        )


def _values(model: Any, X: Any) -> Any:
    if isinstance(X, pytensor.compile.SharedVariable):
        return _with_names(X.get_value(), _column_names(model, X))
    if isinstance(X, pt.TensorVariable):
        raise InputError("X must be a table or a pm.Data, since the basis is fixed; got a variable of the model.")
    return X


def _basis(encoder: TableEncoder, expansion: Expansion, X: Any) -> Array:
    return expansion(encoder.encode(X, "Latent").announced().Z)


def _basis_of_cells(encoder: TableEncoder, expansion: Expansion, names: list[str] | None, cells: Array) -> Array:
    return _basis(encoder, expansion, _with_names(cells, names))


def _dims(dims: Dims) -> tuple[str | None, ...]:
    return (dims,) if isinstance(dims, str) else tuple(dims or ())


def _length(model: Any, dim: str) -> int:
    if dim not in model.dim_lengths:
        raise InputError(f"The model has no dimension {dim!r}; add it to the model's coords.")
    length = model.dim_lengths[dim]
    return int(length.get_value() if hasattr(length, "get_value") else length.eval())


def _check_rows(model: Any, dims: tuple[str | None, ...], n_rows: int) -> None:
    if dims and dims[0] is not None and (length := _length(model, dims[0])) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but the dimension {dims[0]!r} has {length:,}.")


def _outputs(model: Any, name: str, dims: tuple[str | None, ...], n_outputs: int | None) -> dict[str, int]:
    """The outputs' dimension and its length, or nothing for a single output."""
    if len(dims) > 2:
        raise InputError(f"dims names the rows and at most the outputs; got {dims!r}.")
    if len(dims) == 2 and dims[1] is not None:
        if n_outputs not in (None, length := _length(model, dims[1])):
            raise InputError(f"n_outputs is {n_outputs}, but the dimension {dims[1]!r} has {length}.")
        return {dims[1]: length}
    if n_outputs is None:
        return {}
    return {add_dimension(f"{name}_output", range(positive_integer("n_outputs", n_outputs))): n_outputs}
