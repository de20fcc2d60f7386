"""The PyMC variables that make a random function of an `Expansion`."""

from collections.abc import Callable, Iterable, Mapping
from itertools import chain, count
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError
from ..graphs.backend import Apply, Op, interpreted, pm, pt
from ..graphs.model import add_prior
from ..linalg.arrays import Array
from ..priors import Parameter, Prior


def add_dimension(name: str, labels: Iterable[Any]) -> str:
    """Add a dimension to the model in context, under another name if this one stands for other labels already.

    PyMC prefixes a submodel's variables but not its dimensions, so functions of one name may meet here.
    """
    model, labels = pm.modelcontext(None), tuple(labels)
    names = chain([name, model.name_for(name)], (f"{name}_{number}" for number in count(2)))
    free = next(each for each in names if model.coords.get(each, labels) == labels)
    model.add_coord(free, labels)
    return free


def scale_variable(name: str, parameter: Parameter, given: Any, coords: Mapping[str, Any]) -> Any:
    """A new variable with the default prior or a `Prior`; or else the user's own number or variable."""
    shape = parameter.start.shape
    if given is None or isinstance(given, Prior):
        dims = tuple(add_dimension(dim, coords[dim]) if dim in coords else dim for dim in parameter.dims)
        chosen = Parameter(parameter.start, given or parameter.prior, parameter.is_positive)
        return add_prior(name, chosen, dims)
    if not isinstance(given, pt.TensorVariable):
        if not all(isinstance(each, Real) and np.isfinite(float(each)) for each in np.ravel(np.array(given, object))):
            raise InputError(f"The prior of {name} must be a Prior, a number or a PyMC variable; got {given!r}.")
        given = np.asarray(given, dtype=float)
        if parameter.is_positive and (given <= 0.0).any():
            raise InputError(f"{name} must be above zero; got {given}.")
    value = pt.as_tensor(given)
    known = zip(value.type.shape, shape, strict=False)
    if value.ndim and (value.ndim != len(shape) or any(size not in (None, needed) for size, needed in known)):
        raise InputError(f"{name} takes one value{f', or {shape[0]}' if shape else ''}; got shape {value.type.shape}.")
    return value * np.ones(shape)


def typical_size(variable: Any) -> float:
    """The median under the prior, or 1 for a prior that cannot be drawn from."""
    try:
        with interpreted():
            return float(np.median(pm.draw(variable, 51, random_seed=0)))
    except NotImplementedError:
        return 1.0


def add_weights(name: str, variances: Any, information: Any, shape: tuple[int, ...], dims: tuple[str, ...]) -> Any:
    """Independent normal weights with these variances, as multiples of a variable that NUTS finds easy.

    Each is divided by the deviation that it would have after rows of this `information`. So a weight that the data
    pin down is sampled as it is (centred), and one that they hardly touch in units of its prior (non-centred), and
    each passes smoothly from one form to the other as its variance moves. The distribution is the same throughout.
    """
    widths = pt.sqrt(1.0 + information * variances)
    return pm.Normal(name, 0.0, widths, shape=shape, dims=dims) * (pt.sqrt(variances) / widths)


class BasisOf(Op):
    """The basis functions at the rows of a `pm.Data`. They are computed again only when those rows change."""

    def __init__(self, basis: Callable[[Array], Array], size: int) -> None:
        self.basis, self.size = basis, size
        self._last: tuple[Array, Array] | None = None

    def make_node(self, X: Any) -> Apply:
        return Apply(self, [X], [pt.tensor(dtype="float64", shape=(None, self.size))])

    def infer_shape(self, *arguments: Any) -> list[tuple[Any, int]]:
        return [(arguments[-1][0][0], self.size)]

    def perform(self, node: Apply, inputs: list[Any], outputs: list[list[Any]]) -> None:
        last = self._last
        if last is None or not np.array_equal(last[0], inputs[0], equal_nan=True):
            last = self._last = inputs[0].copy(), self.basis(inputs[0])
        outputs[0][0] = last[1].copy()
