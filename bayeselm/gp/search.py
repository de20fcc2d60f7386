"""The search for a GP's hyperparameters: its starts, its main kernel, and whether its noise varies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..kernels.base import Kernel
from ..linalg.arrays import Array
from ..priors import Point
from .gp import GP

CLEAR_GAIN = 3.0
"""In nats: what a departure from a simpler model must earn. Chance gives that about once in seventy tables."""
_SERIAL_SIGNIFICANCE, _HEAD_START = 4.0, 1.5


class Effort(NamedTuple):
    tolerance: float
    """In nats."""
    is_brief: bool = False
    """Whether a search may stop short."""


def _more_probable(*gps: GP) -> GP:
    return max(gps, key=lambda gp: gp.log_posterior)


def from_best_start(gp: GP, effort: Effort) -> GP:
    """The optimum nearest to its point or, if it is higher, that nearest to the best of the kernels' starts."""
    gp = gp.optimised(*effort)
    others = (replace(gp, point=gp.start | point) for point in _other_starts(gp))
    best = max(others, key=lambda each: each.log_posterior, default=None)
    return gp if best is None else _more_probable(gp, best.optimised(*effort))


def from_guide(gp: GP, guide: GP, effort: Effort) -> GP:
    """The optimum nearest to another model's, unless even its own start is more probable than that.

    Heavy tails may take tied targets for the truth, and so leave a noise that no other likelihood could live with.
    """
    guided = gp.starting_from(guide).optimised(*effort)
    return gp.optimised(*effort) if gp.log_posterior > guided.log_posterior else guided


def _other_starts(gp: GP) -> Iterator[Point]:
    """Each with a head start for the part that it concerns."""
    covariance, start, Z = gp.prior.covariance, gp.start, gp.rows.Z
    observations = gp.observations(gp.rows).with_precisions(gp.precisions)
    errors = observations.tilted(gp.point, gp.state.solution.cavities).slope[:, 0]
    errors = (errors - errors.mean()) / (errors.std() or 1.0)

    def favouring_part(p: int) -> Point:
        return {"part_weight": _HEAD_START * np.eye(len(start["part_weight"]))[p]} if "part_weight" in start else {}

    for p, part in enumerate(covariance.weighted_parts):
        for leaf in filter(lambda leaf: leaf.kernel.parameters(), part.leaves):
            for own in leaf.kernel.starts(leaf.hidden.states(Z), errors):
                names = covariance.names(leaf.name)
                yield favouring_part(p) | {names[name]: np.asarray(value, dtype=float) for name, value in own.items()}
    fast = _input_with_autocorrelated_errors(Z, errors)
    if fast is None:
        return
    is_fast = np.arange(covariance.main.hidden.n_inputs) == covariance.main.hidden.owners[fast]
    for factor in covariance.main.kernel.length_scale_starts:
        relevance = {"relevance": np.where(is_fast, 1.0, factor)} if "relevance" in start else {}
        yield favouring_part(0) | relevance | {"length_scale": np.asarray(start["length_scale"] * factor)}


def _input_with_autocorrelated_errors(Z: Array, errors: Array) -> int | None:
    """The encoded input along which neighbouring rows have clearly similar errors: a sign of fast variation."""
    order = np.argsort(Z, axis=0, kind="stable")
    are_apart = np.diff(np.take_along_axis(Z, order, axis=0), axis=0) > 0.0
    alike = (errors[order[1:]] * errors[order[:-1]] * are_apart).sum(axis=0) / np.sqrt(are_apart.sum(axis=0) + 1.0)
    return int(alike.argmax()) if alike.max() > _SERIAL_SIGNIFICANCE else None


def with_best_kernel(gp: GP, rivals: Sequence[Kernel], effort: Effort) -> GP:
    """For the main leaf. A rival must clearly raise the evidence."""
    best, margin = gp, CLEAR_GAIN / 3.0
    for kernel in rivals:
        prior = replace(gp.prior, covariance=gp.prior.covariance.with_main_kernel(kernel))
        if (found := replace(gp, prior=prior).optimised(*effort)).log_posterior > best.log_posterior + margin:
            best, margin = found, 0.0
    return best


def has_width_of_noise(gp: GP) -> bool:
    return gp.likelihood.scale is not None and gp.rows.Y.shape[1] == 1


def require_width_of_noise(gp: GP) -> None:
    if not has_width_of_noise(gp):
        raise InputError(
            f"varying_noise=True needs a likelihood with a width of noise, which {gp.likelihood.name!r} lacks."
        )


def with_varying_noise(gp: GP, is_asked_for: bool | None, effort: Effort) -> GP:
    """With heteroscedastic noise, if that is asked for or, where the choice is open, clearly predicts better."""
    if is_asked_for is False or not has_width_of_noise(gp) or gp.noise is not None:
        return gp
    found = gp.noise_fitted_to(gp.rows, gp.state.solution.cavities)
    if not (is_asked_for or found.gain > CLEAR_GAIN):
        return gp
    varying = replace(gp, noise=found.function, precisions=found.precisions)
    return varying.optimised(2.0 * effort.tolerance, effort.is_brief).with_noise_fitted()
