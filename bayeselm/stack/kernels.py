"""From an estimator's `hidden`, `kernel` and `monotonic_cst` to the parts of its model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..gp.process import Part
from ..hidden.base import HiddenLayer
from ..hidden.linear import BlendedUnits, PivotedUnits, PrincipalUnits, RawUnits
from ..hidden.random import IdentityLayer
from ..hidden.steps import StepLayer, StepUnits
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel, Linear
from ..kernels.stationary import KERNELS, RBF, Matern12, Matern32, Matern52, Season
from ..linalg.arrays import Array
from ..table.columns import NumericColumn
from ..table.encoding import TableEncoder
from ..table.frames import listing
from ..training import Training
from .plan import Design

_NAMED: dict[str, Kernel] = KERNELS | {"linear": Linear()}
_CYCLES = {"year": 365.2425, "week": 7.0, "day": 1.0}
"""In days."""
_TREND_STEPS, _ROWS_FOR_AXES = 8, 2_000


def default_companions() -> list[HiddenLayer]:
    """The layers that stand beside the random one in a default model."""
    return [IdentityLayer(), StepLayer()]


def default_parts(layers: Sequence[HiddenMap], raw: HiddenMap, is_linear: bool) -> list[Part]:
    random, _, steps = layers
    parts = [
        Part("smooth", random, Linear() if is_linear else Matern52()),
        Part("linear", raw, Linear()),
        Part("additive", steps, Linear()),
    ]
    return parts if is_linear else [*parts, Part("rough", steps, RBF())]


def default_design(training: Training, is_linear: bool, directions: Array) -> Design:
    encoder, Z = training.encoder, training.sample.Z
    units, raw = RawUnits.standardised(encoder, Z), HiddenMap(BlendedUnits.standardised(encoder, Z), encoder.owners)
    parts, seasons = default_parts(training.layers, raw, is_linear), _seasons(encoder, Z, directions, is_linear)
    own = _group_slopes(training)
    if own and not is_linear:
        own += (Part("group_curves", training.layers[1], Matern52(), is_within_groups=True),)
    minor = PrincipalUnits.of(units, training.subset(_ROWS_FOR_AXES).Z, (directions == 0).astype(float))
    components = [Part("components", HiddenMap(minor, encoder.owners), Linear())] if minor.size else []
    simpler = {
        "linear": (Part("linear", raw, Linear()), *components, *seasons, *own[:1]),
        "smooth": (Part("smooth", HiddenMap(units, encoder.owners), Matern52()), *seasons, *own),
    }
    design = Design(
        (*parts, *seasons, *own), simpler_parts=None if is_linear else simpler, is_default=True, has_trees=not is_linear
    )
    return _directed(design, training, directions)


def _group_slopes(training: Training) -> tuple[Part, ...]:
    if training.sample.groups is None:
        return ()
    units = PivotedUnits.standardised(training.encoder, training.sample.Z)
    return (Part("group_slopes", HiddenMap(units, training.encoder.owners), Linear(), is_within_groups=True),)


def _seasons(encoder: TableEncoder, Z: Array, directions: Array, is_linear: bool) -> list[Part]:
    """For each date, the cycles that it spans twice, and that its rows meet at four phases or more."""
    parts: list[Part] = []
    for column, start in zip(encoder.used, encoder.starts, strict=True):
        if isinstance(column, NumericColumn) and column.is_date and not directions[start]:
            days = RawUnits.of(encoder, np.array([start]))
            for name, period in _CYCLES.items():
                values = np.unique(days.values(Z).round(6))
                phases = np.unique(np.round(24 * values / period) % 24)
                if np.ptp(values) >= 1.9 * period and len(phases) >= 4 and np.diff(values).min() <= period / 3.5:
                    hidden = HiddenMap(days, encoder.owners)
                    parts.append(
                        Part(
                            f"{name}_{len(parts)}" if any(part.name == name for part in parts) else name,
                            hidden,
                            Season(period),
                        )
                    )
    return [] if is_linear else parts


def named_parts(layers: Sequence[HiddenMap], kernel: Any, encoder: TableEncoder) -> tuple[Part, ...]:
    """One part for each layer or each kernel. A single one of either serves every part."""
    kernels = list(kernel) if isinstance(kernel, list | tuple) else [kernel] * len(layers)
    if len(layers) not in (1, len(kernels)) or not kernels:
        raise InputError(f"hidden lists {len(layers)} layers but kernel lists {len(kernels)}; give one for each.")
    return tuple(
        Part(
            "main" if len(kernels) == 1 else f"{each.name}_{p}",
            _on_columns(layers[p % len(layers)], each, encoder),
            each,
        )
        for p, each in enumerate(map(_kernel, kernels))
    )


def named_design(training: Training, kernel: Any, directions: Array) -> Design:
    parts = named_parts(training.layers, kernel, training.encoder)
    is_open = len(parts) == 1 and np.all(np.array(kernel, dtype=object) == "auto")
    design = Design(parts + _group_slopes(training), other_kernels=(Matern32(), Matern12(), RBF()) if is_open else ())
    return _directed(design, training, directions)


def _kernel(kernel: Any) -> Kernel:
    if isinstance(kernel, Kernel):
        return kernel
    if not isinstance(kernel, str) or kernel not in ("auto", *_NAMED):
        names = ("auto", *_NAMED)
        raise InputError(f"kernel must be one of {listing(names, most=len(names))}, or a Kernel; got {kernel!r}.")
    return _NAMED.get(kernel, Matern52())


def _on_columns(hidden: HiddenMap, kernel: Kernel, encoder: TableEncoder) -> HiddenMap:
    owner, columns = f"The kernel {kernel.name}", kernel.columns
    if columns is not None and not len(columns := [columns] if isinstance(columns, str | int) else list(columns)):
        raise InputError(f"{owner} has an empty list of columns; name one, or leave columns out.")
    if kernel.reads_columns:
        positions = encoder.numeric_starts(columns or [column.name for column in encoder.used], owner)
        return HiddenMap(RawUnits.of(encoder, positions), encoder.owners)
    return (
        hidden
        if columns is None
        else hidden.reading(np.isin(encoder.owners, [encoder.find(each, owner) for each in columns]))
    )


def known_directions(constraints: Any, training: Training) -> Array:
    """For each encoded input, 1 if the target must rise with it, −1 if it must fall, and otherwise 0."""
    encoder, directions = training.encoder, np.zeros(len(training.encoder.owners))
    if constraints is None:
        return directions
    if not isinstance(constraints, Mapping):
        if np.shape(constraints) != (len(encoder.columns),):
            raise InputError(
                f'monotonic_cst must be a dict by column, such as {{"dose": 1}}, or have an entry for each of '
                f"the {len(encoder.columns)} columns."
            )
        constraints = dict(enumerate(constraints))
    if wrong := [value for value in constraints.values() if value not in (-1, 0, 1)]:
        raise InputError(f"monotonic_cst takes 1 (rising), -1 (falling) or 0 (free); got {wrong[0]!r}.")
    chosen = {label: value for label, value in constraints.items() if value}
    if chosen and training.are_classes and (n_classes := training.sample.Y.shape[1] + 1) > 2:
        raise InputError(f"monotonic_cst needs a number or two classes, but y has {n_classes} classes.")
    directions[encoder.numeric_starts(list(chosen), "monotonic_cst")] = list(chosen.values())
    return directions


def _directed(design: Design, training: Training, directions: Array) -> Design:
    """An input with a known direction acts only through steps and a line, whose weights have one sign."""
    if not directions.any():
        return design
    Z, found = training.sample.Z, []
    for position in np.flatnonzero(directions):
        knots = np.unique(np.quantile(Z[:, position], np.linspace(0.0, 1.0, _TREND_STEPS + 1)))
        # The last step is far longer than the rows' range, so that it is a line.
        span = np.ptp(knots) or 1.0
        starts, runs = np.r_[knots[:-1], knots[0] - 100.0 * span], np.r_[np.diff(knots), 201.0 * span]
        heights = np.r_[np.ones(len(knots) - 1), 201.0 * 3.0] * directions[position]
        found.append((np.full(len(starts), position), starts, runs, heights))
    trend = HiddenMap(StepUnits(*map(np.concatenate, zip(*found, strict=True))), training.encoder.owners)

    def without(parts: tuple[Part, ...]) -> tuple[Part, ...]:
        return tuple(replace(part, hidden=part.hidden.reading(directions == 0)) for part in parts)

    simpler = design.simpler_parts and {name: without(parts) for name, parts in design.simpler_parts.items()}
    return replace(design, parts=without(design.parts), simpler_parts=simpler, trend=trend)
