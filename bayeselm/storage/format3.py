"""The converter from format 3, and from what formats 1 and 2 share with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..budget import Budget
from ..fitted import Fitted
from ..linalg.arrays import Array, subset
from ..members.shocks import Shocks
from ..stack.stack import Stack
from ..table.columns import PooledNames, TextColumn
from ..table.register import keys_of
from ..table.rows import EncodedRows
from .earlier import EarlierRegister, EarlierStack


def _text_column(pooled: tuple[str, ...] | None, **fields: Any) -> TextColumn:
    """With whole hashes, so that it tells new categories from pooled ones just as it did by their names."""
    return TextColumn(**fields, pooled=PooledNames.of(pooled, 2**62) if pooled else None)


def _stack(kind: type[Stack], shocks: Shocks | None, **fields: Any) -> Stack:
    return kind(shocks=(shocks,) if shocks else (), **fields)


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
    names = fitted.layer._encoder.names
    restored = {key if key in names or not key.isdigit() else int(key): each for key, each in directions.items()}
    return settings | {"monotonic_cst": restored}


CONVERTERS: dict[str, Callable[..., Any]] = {
    "fit": fit,
    "text column": _text_column,
    "stack": partial(_stack, Stack),
    "earlier stack": partial(_stack, EarlierStack),
}
