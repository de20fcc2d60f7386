"""The kernels that a plan asks for, bound to a table's layers and columns."""

import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from ..budget import Budget
from ..errors import InputError
from ..hidden.base import HiddenLayer
from ..hidden.linear import BlendedUnits, ChosenInputs, PivotedUnits, PrincipalUnits, RawUnits
from ..hidden.random import IdentityLayer
from ..hidden.steps import StepLayer
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..kernels.covariance import Covariance
from ..kernels.leaves import GivenGroups, Leaf
from ..kernels.linear import Group, Linear
from ..kernels.stationary import RBF, Matern52
from ..linalg.arrays import Mask
from ..table.clock import CYCLES, Clock
from ..table.columns import LabelColumn, TextColumn
from ..table.encoding import TableEncoder
from ..table.groups import ONE_FACTOR
from ..table.rows import CELL
from ..training import Training
from .dates import date_parts
from .plan import Plan
from .priors import known_directions

_PART_NAMES = (
    "main",
    "smooth",
    "linear",
    "additive",
    "rough",
    "components",
    "level",
    "trend",
    "spell",
    "weekend",
    *CYCLES,
)


def main_kernel(plan: Plan, training: Training) -> Covariance:
    """That of every member but the stack's two simpler ones."""
    encoder = training.encoder
    if not training.encoder.has_inputs:
        kernel = _part("linear", Linear(), _blended_inputs(training))
    elif plan.has_default_kernel:
        kernel = _default_kernel(plan, training)
    else:
        kernel = bound(plan.kernels, training.layers, encoder, plan.label_columns)
    if has_first_factor := training.encoder.has_inputs and any(each.column is None for each in plan.group_kernels):
        _check_given_groups(kernel, training)
    groups = _of_groups(training, plan.has_default_kernel and not plan.is_linear, not has_first_factor)
    return _undirected(sum(groups, kernel), plan, training)


def simpler_kernels(plan: Plan, training: Training) -> tuple[Covariance, Covariance]:
    """A plane, and one smooth function of the raw inputs. Few rows may support no more."""
    encoder, Z = training.encoder, training.sample.Z
    inputs, dates = RawUnits.standardised(encoder, Z), _of_dates(plan, training)
    is_free = known_directions(plan.monotonic_cst, training) == 0
    minor = PrincipalUnits.of(inputs, training.subset(Budget.learning_rows).Z, is_free.astype(float))
    linear = _part("linear", Linear(), _blended_inputs(training))
    if minor.size:
        linear += _part("components", Linear(), HiddenMap(minor, encoder.owners))
    smooth = _part("smooth", Matern52(), HiddenMap(inputs, encoder.owners))
    linear, smooth = sum(dates, linear), sum(dates, smooth)
    linear = sum(_of_groups(training, has_curves=False), linear)
    smooth = sum(_of_groups(training, has_curves=True), smooth)
    return _undirected(linear, plan, training), _undirected(smooth, plan, training)


# The default


def default_companions() -> list[HiddenLayer]:
    """The layers that stand beside the random one in a default model."""
    return [IdentityLayer(), StepLayer()]


def _part(name: str, kernel: Kernel, hidden: HiddenMap) -> Covariance:
    return Covariance.of(Leaf(name, kernel, hidden))


def _blended_inputs(training: Training) -> HiddenMap:
    return HiddenMap(BlendedUnits.standardised(training.encoder, training.sample.Z), training.encoder.owners)


def _default_kernel(plan: Plan, training: Training) -> Covariance:
    """In a series the date acts only through a line and its own parts, since the others are too sure of the future."""
    (random, _, steps), clock, owners = training.layers, clock_of(plan, training), training.encoder.owners
    kernel = _part("linear", Linear(), _blended_inputs(training))
    if clock is not None and clock.is_series:
        random, steps = (layer.reading(owners != clock.column) for layer in (random, steps))
    if not is_one_series(plan, training):
        kernel = _part("smooth", Linear() if plan.is_linear else Matern52(), random) + kernel
        kernel += _part("additive", Linear(), steps)
        kernel = kernel if plan.is_linear else kernel + _part("rough", RBF(), steps)
    return sum(_of_dates(plan, training), kernel)


def clock_of(plan: Plan, training: Training) -> Clock | None:
    return Clock.of(training.encoder, training.sample, known_directions(plan.monotonic_cst, training) == 0)


def is_one_series(plan: Plan, training: Training) -> bool:
    """Whether the only input is the date of a series."""
    return len(training.encoder.used) == 1 and (clock := clock_of(plan, training)) is not None and clock.is_series


def _of_dates(plan: Plan, training: Training) -> list[Covariance]:
    is_free = known_directions(plan.monotonic_cst, training) == 0
    return date_parts(training, clock_of(plan, training), is_free, plan.is_linear)


def _of_groups(training: Training, has_curves: bool, has_first: bool = True) -> list[Covariance]:
    """What each group has of its own: a level and slopes; and in the first factor and the finest, perhaps curves."""
    if (rows := training.sample.inputs).groups is None:
        return []
    encoder, names, found = training.encoder, _factor_names(training), []
    sizes = {k: len(np.unique(np.asarray(rows.labels(k)))) for k in names}
    # Crossed factors interact, which only rows that share all their labels can show.
    if CELL in sizes and not max(sizes[k] for k in sizes if k != CELL) < sizes[CELL] <= len(rows) / 2:
        del sizes[CELL]
    pivoted = HiddenMap(PivotedUnits.standardised(encoder, rows.Z), encoder.owners, encoder.are_measured)
    for k in list(sizes)[0 if has_first else 1 :]:
        name, shown_as = names[k]
        within, level = (Covariance.of(GivenGroups.beside(encoder.owners, each, k, shown_as)) for each in ("", name))
        if training.encoder.has_inputs:
            found.append(Covariance.of(Leaf(f"{name}_slopes", Linear(), pivoted, is_centred=False)) * within)
        if training.encoder.has_inputs and has_curves and k in (0, max(sizes, key=sizes.__getitem__)):
            found.append(_part(f"{name}_curves", Matern52(), training.layers[1]) * within)
        found.append(level)
    return found


def _factor_names(training: Training) -> dict[int, tuple[str, str | None]]:
    """What the hyperparameters call each factor, and what a printed kernel does."""
    if len(training.factors) == 1:
        return {0: (ONE_FACTOR, None)}
    taken = [*_PART_NAMES, *(each.name for each in training.encoder.used if isinstance(each, LabelColumn))]
    names: dict[int, tuple[str, str | None]] = {}
    for k, factor in (*enumerate(training.factors), (CELL, " and ".join(training.factors))):
        names[k] = _new_name(factor, [*taken, *(name for name, _ in names.values())]), factor
    return names


def _new_name(wanted: str, taken: Collection[str]) -> str:
    """As near to it as PyMC allows."""
    name = re.sub(r"\W+", "_", wanted)
    while not name or name in taken:
        name += "_"
    return name


def _undirected(kernel: Covariance, plan: Plan, training: Training) -> Covariance:
    """An input with a known direction acts only through the trend."""
    is_free = known_directions(plan.monotonic_cst, training) == 0
    if is_free.all():
        return kernel
    labels = [training.encoder.find(column, "Group") for column in plan.label_columns]
    if np.isin(training.encoder.owners[~is_free], labels).any():
        raise InputError("A column cannot both have a direction in monotonic_cst and hold the labels of a Group.")
    return kernel.mapped(lambda leaf: replace(leaf, hidden=leaf.hidden.reading(is_free)))


# A user's


def bound(
    kernels: Sequence[Kernel], layers: Sequence[HiddenMap], encoder: TableEncoder, label_columns: Sequence[str | int]
) -> Covariance:
    """The sum of some trees of kernels, each over its own layer, or all over one."""
    groups = _group_leaves(encoder, label_columns)
    is_unlabelled = ~np.isin(encoder.owners, list(groups))
    n_measuring = sum(not isinstance(leaf, Group) for tree in kernels for leaf in tree.leaves)
    numbers = iter(range(n_measuring))

    def leaf(kernel: Kernel, layer: HiddenMap) -> Leaf:
        if not isinstance(kernel, Group):
            name = "main" if n_measuring == 1 else f"{kernel.name}_{next(numbers)}"
            return Leaf(name, kernel, _on_columns(layer, kernel, encoder, is_unlabelled))
        if kernel.column is None:
            return GivenGroups.beside(encoder.owners, "group")
        return groups[encoder.find(kernel.column, "Group")]

    trees = (
        tree.combined(Covariance.of(leaf(each, layers[p % len(layers)])) for each in tree.leaves)
        for p, tree in enumerate(kernels)
    )
    return reduce(operator.add, trees)


def _group_leaves(encoder: TableEncoder, label_columns: Sequence[str | int]) -> dict[int, Leaf]:
    """By the column's position among those in use. Each is named after its column, as far as PyMC allows."""
    leaves: dict[int, Leaf] = {}
    for position in dict.fromkeys(encoder.find(each, "Group") for each in label_columns):
        column = encoder.used[position]
        if isinstance(column, TextColumn) and column.pools_rare:
            raise InputError(
                f"The layer was fitted already, and pools the rare labels of {column.name!r}, which Group must tell "
                "apart; pass a layer that is not fitted."
            )
        name = _new_name(column.name, ["main", ONE_FACTOR, *(leaf.name for leaf in leaves.values())])
        labels = HiddenMap(ChosenInputs(np.flatnonzero(encoder.owners == position)), encoder.owners)
        leaves[position] = Leaf(name, Group(column.name), labels)
    return leaves


def _on_columns(layer: HiddenMap, kernel: Kernel, encoder: TableEncoder, is_unlabelled: Mask) -> HiddenMap:
    owner, columns = f"The kernel {kernel.name}", kernel.columns
    if columns is None:
        if not kernel.reads_columns:
            return layer if is_unlabelled.all() else layer.reading(is_unlabelled)
        columns = [encoder.used[position].name for position in np.unique(encoder.owners[is_unlabelled])]
    if not len(columns := [columns] if isinstance(columns, str | int) else list(columns)):
        raise InputError(f"{owner} has an empty list of columns; name one, or leave columns out.")
    if kernel.reads_columns:
        return HiddenMap(RawUnits.of(encoder, encoder.numeric_starts(columns, owner)), encoder.owners)
    positions = [encoder.find(each, owner) for each in columns]
    if labelled := [encoder.used[each].name for each in positions if isinstance(encoder.used[each], LabelColumn)]:
        raise InputError(f"{owner} names {labelled[0]!r}, whose labels only Group can read; multiply the two kernels.")
    return layer.reading(np.isin(encoder.owners, positions))


def _check_given_groups(kernel: Covariance, training: Training) -> None:
    if training.sample.groups is None:
        raise InputError(
            "Group() reads the groups that fit is given, and there are none; pass groups, or name a column."
        )
    if not kernel.parts[0].is_shared:
        raise InputError("The first part of the kernel must be one that all groups share, as in RBF() + Group().")
