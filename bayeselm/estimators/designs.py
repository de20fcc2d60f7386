"""From an estimator's `hidden` and `kernel` to the parts of its model."""

from collections.abc import Sequence
from typing import Any

from ..data.frames import listing
from ..errors import InputError
from ..hidden.base import HiddenLayer
from ..hidden.random import IdentityLayer
from ..hidden.steps import StepLayer
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel, Linear
from ..kernels.stationary import KERNELS, RBF, Matern12, Matern32, Matern52
from ..solvers.covariance import Design, Part

_NAMED: dict[str, Kernel] = KERNELS | {"linear": Linear()}


def default_companions() -> list[HiddenLayer]:
    """The layers that stand beside the random one in a default model."""
    return [IdentityLayer(), StepLayer()]


def default_design(layers: Sequence[HiddenMap], is_linear: bool) -> Design:
    random, identity, steps = layers
    parts = [
        Part("smooth", random, Linear() if is_linear else Matern52()),
        Part("linear", identity, Linear()),
        Part("additive", steps, Linear()),
    ]
    if is_linear:
        return Design(tuple(parts), smoothest_kernel=parts[0].kernel, may_drop_parts=True)
    return Design(
        (*parts, Part("rough", steps, RBF())),
        smoothest_kernel=RBF(),
        roughest_kernel=Matern12(),
        may_drop_parts=True,
        may_add_forest=True,
    )


def named_design(layers: Sequence[HiddenMap], kernel: Any) -> Design:
    """One part for each layer or each kernel. A single one of either serves every part."""
    kernels = list(kernel) if isinstance(kernel, list | tuple) else [kernel] * len(layers)
    if len(layers) not in (1, len(kernels)) or not kernels:
        raise InputError(f"hidden lists {len(layers)} layers but kernel lists {len(kernels)}; give one for each.")
    if len(kernels) == 1:
        rivals = ((Matern32(), Matern12()), (RBF(),)) if kernels[0] == "auto" else ()
        return Design((Part("main", layers[0], _kernel(kernels[0])),), rivals)
    found = map(_kernel, kernels)
    return Design(tuple(Part(f"{each.name}_{p}", layers[p % len(layers)], each) for p, each in enumerate(found)))


def _kernel(kernel: Any) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if not isinstance(kernel, str) or kernel not in (names := ("auto", *_NAMED)):
        names = ("auto", *_NAMED)
        raise InputError(f"kernel must be one of {listing(names, most=len(names))}, or a Kernel; got {kernel!r}.")
    return _NAMED.get(kernel, Matern52())
