"""The converter from format 3, and from what formats 1 and 2 share with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..budget import Budget
from ..fitted import Fitted
from ..gp.gp import GP
from ..gp.neighbours import NeighbourPosterior
from ..gp.posterior import Posterior
from ..gp.process import Process
from ..hidden.units import HiddenMap
from ..kernels.base import Kernel
from ..kernels.covariance import Covariance, Part
from ..kernels.leaves import GivenGroups, Leaf
from ..likelihoods.heteroscedastic import NoiseFunction
from ..linalg.arrays import Array, subset
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..members.ridge import Ridge
from ..members.shocks import Shocks
from ..priors import Point
from ..stack.stack import Stack
from ..table.columns import PooledNames, TextColumn
from ..table.register import keys_of
from ..table.rows import EncodedRows
from .earlier import ConstantUnit, EarlierGeneral, EarlierPapers, EarlierRegister, EarlierStack

Bayesian = TypeVar("Bayesian", bound=BayesianMember)


def _text_column(pooled: tuple[str, ...] | None, **fields: Any) -> TextColumn:
    """With whole hashes, so that it tells new categories from pooled ones just as it did by their names."""
    return TextColumn(**fields, pooled=PooledNames.of(pooled, 2**62) if pooled else None)


def _part(leaf: Leaf, share: float, is_within_groups: bool) -> Part:
    """A flag stood for the product with the rows' groups, and a constant unit for those alone."""
    if not is_within_groups:
        return Part((leaf,), share)
    if isinstance(leaf.hidden.units, ConstantUnit):
        return Part((GivenGroups.beside(leaf.hidden.owners, "group"),), share)
    return Part((leaf, GivenGroups.beside(leaf.hidden.owners, "")), share)


def term(hidden: HiddenMap, kernel: Kernel, share: float = 1.0, is_within_groups: bool = False, **scales: Any) -> Part:
    return _part(Leaf("term", kernel, hidden, **scales), share, is_within_groups)


def covariance(terms: Sequence[Part]) -> Covariance:
    """Its terms had no names."""
    parts = (
        replace(part, leaves=(replace(part.leaves[0], name=f"term_{p}"), *part.leaves[1:]))
        for p, part in enumerate(terms)
    )
    return Covariance(tuple(parts))


def unfitted_part(
    name: str, hidden: HiddenMap, kernel: Kernel, distance: float, is_within_groups: bool = False
) -> Part:
    is_centred = not (is_within_groups and kernel.is_linear)
    return _part(Leaf(name, kernel, hidden, distance, is_centred), 1.0, is_within_groups)


def sum_of_parts(
    parts: tuple[Part, ...],
    centre: Array,
    spread: Array | float,
    reference: Array,
    has_groups: bool = False,
    has_level: bool = True,
    trend: HiddenMap | None = None,
    **for_the_priors: object,
) -> Process:
    if has_groups:
        parts = *parts, Part((GivenGroups.beside(parts[0].leaves[0].hidden.owners, "group"),))
    prior = Process.of(Covariance(parts), centre, np.asarray(spread), reference, trend)
    return replace(prior, level=prior.level * has_level)


def process(
    covariance: Covariance,
    centre: Array,
    amplitude: Array,
    level: Array,
    trend_weights: Array | None = None,
    **trend: Part,
) -> Process:
    """What it shares with the prior is left for `bayesian` to fill in."""
    return Process(covariance, centre, amplitude, amplitude, level, np.empty((0, 0)), None, trend_weights)


def bayesian(
    kind: type[Bayesian],
    model: dict[str, Any],
    point: Point,
    rows: EncodedRows,
    posterior: Posterior | NeighbourPosterior,
    noise: NoiseFunction | None = None,
    precisions: Array | None = None,
    **fields: Any,
) -> Bayesian:
    gp = GP(**model, point=point, rows=rows, noise=noise, precisions=precisions)
    whole = replace(posterior.process, spread=gp.prior.spread, reference=gp.prior.reference, trend=gp.prior.trend)
    return kind(gp=gp, posterior=replace(posterior, process=whole), **fields)


def ridge(point: Point, **fields: Any) -> Ridge:
    return Ridge(ridge=np.atleast_1d(point["ridge"]), noise=np.atleast_1d(point["noise"]), **fields)


def _stack(
    kind: type[Stack],
    names: tuple[str, ...],
    bayesian: tuple[Member, ...],
    trees: tuple[Member, ...],
    shocks: Shocks | None,
    **fields: Any,
) -> Stack:
    members: dict[str, Member] = {}
    for name, member in zip(names, (*bayesian, *trees), strict=False):
        members[f"plain {name}" if name in members else name] = member
    return kind(members=members, shocks=(shocks,) if shocks else (), **fields)


def fit(fingerprint: Array, extras: dict[str, np.ndarray], **fields: Any) -> Fitted:
    """The register has keys for as many of the rows as the file holds."""
    extras = {"positions": subset(np.arange(fields["count"]), Budget.sample_rows)} | extras
    nothing, keys = np.empty((len(extras["positions"]), 0)), np.zeros(len(extras["positions"]), dtype=np.uint64)
    for rows in (fields["reservoir"], getattr(fields["readout"].lead, "rows", None), fields["readout"].known_rows()):
        if rows:
            _, entries, places = np.intersect1d(extras["positions"], rows.positions, return_indices=True)
            keys[entries] = keys_of(rows[places])
    listed = EncodedRows(nothing, nothing, **extras)
    register = EarlierRegister(keys, listed, fingerprint=fingerprint, n_summed=len(listed))
    return Fitted(register=register, **fields)


def with_positions(settings: dict[str, Any], fitted: Fitted) -> dict[str, Any]:
    """A direction that was given by a column's position was saved under that number as text."""
    if not isinstance(directions := settings.get("monotonic_cst"), dict):
        return settings
    names = fitted.encoder.names
    restored = {key if key in names or not key.isdigit() else int(key): each for key, each in directions.items()}
    return settings | {"monotonic_cst": restored}


CONVERTERS: dict[str, Callable[..., Any]] = {
    "fit": fit,
    "text column": _text_column,
    "term": term,
    "covariance": covariance,
    "part": unfitted_part,
    "sum of parts": sum_of_parts,
    "process": process,
    "model": dict,
    "ridge readout": ridge,
    "bayesian readout": partial(bayesian, BayesianMember),
    "earlier general readout": partial(bayesian, EarlierGeneral),
    "earlier papers readout": partial(bayesian, EarlierPapers),
    "stack": partial(_stack, Stack),
    "earlier stack": partial(_stack, EarlierStack),
}
