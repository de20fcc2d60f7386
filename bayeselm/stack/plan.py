"""A Bayesian estimator's arguments, checked, and the kind of model that they ask for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..hidden.base import positive_integer
from ..kernels.base import Kernel
from ..kernels.linear import Group, Linear
from ..kernels.stationary import KERNELS, RBF, Matern12, Matern32, Matern52
from ..likelihoods.base import Likelihood
from ..priors import Prior, Priors, chosen_priors
from ..table.frames import listing

KernelArgument = str | Kernel | Sequence[str | Kernel]

_NAMED_KERNELS: dict[str, Kernel] = KERNELS | {"linear": Linear()}


@dataclass(frozen=True)
class Plan:
    """Every later step of a fit reads the arguments from here."""

    kernels: tuple[Kernel, ...]
    """To be added up, each over its layer. With none, the kernel is the default's sum of parts."""
    rival_kernels: tuple[Kernel, ...]
    """To try in place of a single kernel."""
    is_linear: bool
    """Whether every kernel is linear, as in BELM, whose default has no trees."""
    likelihood: str | Likelihood
    is_papers: bool
    """Whether it names the papers' Gaussian model, whose noise has one width and whose targets share a kernel."""
    varying_noise: bool | None
    """None if the rows decide."""
    learns_relevance: bool
    priors: dict[str, Prior]
    monotonic_cst: object
    approximation: str
    approximation_size: int | None
    is_sampled: bool
    sampler_kwargs: dict[str, object] | None
    progress: bool

    @classmethod
    def of(
        cls,
        *,
        are_classes: bool,
        is_belm: bool,
        hidden: object,
        likelihood: str | Likelihood,
        varying_noise: bool | str,
        relevance: bool | str,
        priors: Priors,
        inference: str,
        sampler_kwargs: dict[str, object] | None,
        progress: bool,
        monotonic_cst: object,
        kernel: KernelArgument = "auto",
        approximation: str = "auto",
        approximation_size: int | None = None,
    ) -> "Plan":
        _check_methods(inference, sampler_kwargs, approximation, approximation_size)
        is_maximum_likelihood = priors == "flat"
        if is_maximum_likelihood and likelihood == "auto":
            likelihood = "gaussian"
        is_gaussian = likelihood.is_gaussian if isinstance(likelihood, Likelihood) else likelihood == "gaussian"
        names_structure = hidden is not None or kernel != "auto"
        kernels: tuple[Kernel, ...] = ()
        if names_structure or is_maximum_likelihood or (is_gaussian and (are_classes or is_belm)):
            kernels = _one_for_each_layer("linear" if is_belm else kernel, hidden)
        has_one_kernel = len(kernels) == 1 and len(kernels[0].leaves) == 1
        is_papers = is_gaussian and (are_classes or has_one_kernel)
        is_kernel_open = has_one_kernel and not is_belm and _listed(kernel) == ["auto"]
        varies = _switch("varying_noise", varying_noise)
        return cls(
            kernels=kernels,
            rival_kernels=(Matern32(), Matern12(), RBF()) if is_kernel_open else (),
            is_linear=all(each.is_linear for each in kernels) if kernels else is_belm,
            likelihood=likelihood,
            is_papers=is_papers,
            varying_noise=bool(varies) if is_papers else varies,
            learns_relevance=_switch("relevance", relevance) is not False,
            priors=chosen_priors(priors),
            monotonic_cst=monotonic_cst,
            approximation=approximation,
            approximation_size=approximation_size,
            is_sampled=inference == "nuts",
            sampler_kwargs=sampler_kwargs,
            progress=progress,
        )

    @property
    def has_default_kernel(self) -> bool:
        return not self.kernels

    @property
    def is_stacked(self) -> bool:
        """Whether it asks for a stack. The rows may still leave all the weight on one member."""
        return self.has_default_kernel and self.likelihood == "auto" and not self.is_sampled

    @property
    def group_kernels(self) -> list[Group]:
        return [leaf for each in self.kernels for leaf in each.leaves if isinstance(leaf, Group)]

    @property
    def label_columns(self) -> list[str | int]:
        """The columns of X that hold the labels of groups."""
        return [each.column for each in self.group_kernels if each.column is not None]

    @property
    def measured_columns(self) -> list[str | int]:
        """Those that the likelihood, or any kernel but `Group`, names."""
        readers = [self.likelihood, *(leaf for each in self.kernels for leaf in each.leaves)]
        named = (each.columns for each in readers if isinstance(each, Kernel | Likelihood) and each.columns is not None)
        return [column for columns in named for column in np.ravel(np.array(columns, dtype=object))]


def _check_methods(inference: str, sampler_kwargs: object, approximation: str, size: int | None) -> None:
    if inference not in ("map", "nuts"):
        raise InputError(f'inference must be "map" or "nuts"; got {inference!r}.')
    if not isinstance(sampler_kwargs, dict | None):
        raise InputError(f"sampler_kwargs must be a dict or None; got {sampler_kwargs!r}.")
    if approximation not in (known := ("auto", "exact", "neighbors", "inducing")):
        raise InputError(f"approximation must be one of {listing(known)}; got {approximation!r}.")
    if size is not None:
        positive_integer("approximation_size", size)
        if approximation in ("auto", "exact"):
            raise InputError('approximation_size needs approximation="neighbors" or "inducing".')


def _switch(name: str, value: object) -> bool | None:
    """None for "auto"."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str) and value == "auto":
        return None
    raise InputError(f'{name} must be "auto", True or False; got {value!r}.')


def _listed(argument: object) -> list[object]:
    return list(argument) if isinstance(argument, list | tuple) else [argument]


def _one_for_each_layer(kernel: KernelArgument, hidden: object) -> tuple[Kernel, ...]:
    """A single kernel serves every layer, and a single layer every kernel."""
    n_layers = max(len(_listed(hidden)), 1)
    kernels = _listed(kernel) if isinstance(kernel, list | tuple) else [kernel] * n_layers
    if n_layers not in (1, len(kernels)) or not kernels:
        raise InputError(f"hidden lists {n_layers} layers but kernel lists {len(kernels)}; give one for each.")
    return tuple(map(_kernel, kernels))


def _kernel(kernel: object) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if not isinstance(kernel, str) or kernel not in ("auto", *_NAMED_KERNELS):
        names = ("auto", *_NAMED_KERNELS)
        raise InputError(f"kernel must be one of {listing(names, most=len(names))}, or a Kernel; got {kernel!r}.")
    return _NAMED_KERNELS.get(kernel, Matern52())
