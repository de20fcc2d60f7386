"""What a model remembers of its training rows, so that it knows them again in any order or subset."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..linalg.arrays import Indices
from .copies import Copies
from .rows import EncodedRows, row_keys

EXTRAS = ("weights", "exposure", "groups", "censored", "entry")
_DECIMALS = 5


def keys_of(rows: EncodedRows) -> np.ndarray:
    """Of the inputs and targets, rounded so that single precision or a text file's six digits change few of them."""
    mantissas, exponents = np.frexp(rows.Y)
    return row_keys(np.round(rows.Z, _DECIMALS), np.ldexp(np.round(mantissas, _DECIMALS), exponents))


@dataclass(frozen=True, eq=False)
class Register:
    """A hash of each training row, or of a sample of a large table, with what was said of it besides X and y."""

    keys: np.ndarray
    rows: EncodedRows
    """In order, and without their inputs and targets."""
    copies: Copies | None = None

    @classmethod
    def of(cls, rows: EncodedRows) -> "Register":
        nothing = np.empty((len(rows), 0))
        return cls(keys_of(rows), replace(rows, Z=nothing, Y=nothing, counts=None))

    @property
    def extras(self) -> list[str]:
        """The names of those that the fit was given."""
        return [name for name in EXTRAS if getattr(self.rows, name) is not None]

    def followed_by(self, other: "Register") -> "Register":
        return replace(self, keys=np.r_[self.keys, other.keys], rows=self.rows.followed_by(other.rows))

    def as_units(self, rows: EncodedRows) -> EncodedRows:
        """Training rows as the readout knows them: each copy under the position of its original."""
        return rows if self.copies is None else self.copies.as_originals(rows)

    def holds_in_order(self, rows: EncodedRows) -> bool:
        return np.array_equal(keys_of(rows), self.keys)

    def entries_of(self, keys: np.ndarray) -> Indices:
        """Each row's entry, or -1. Of equal rows, the first takes the first entry, the second the second, and so on."""
        return _numbered(self.keys).get_indexer(_numbered(keys))

    def is_sure_of(self, name: str, entries: Indices) -> bool:
        """Whether these rows' weights, say, are beyond doubt: equal rows must agree on them, or all be present."""
        if getattr(self.rows, name) is None:
            return True
        values = pd.Series(np.ravel(getattr(self.rows, name)))
        is_disputed = values.groupby(self.keys).transform("nunique").to_numpy() > 1
        is_absent = ~np.isin(np.arange(len(self.keys)), entries)
        return not np.isin(self.keys[entries], self.keys[is_disputed & is_absent]).any()


def _numbered(keys: np.ndarray) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([keys, pd.Series(keys).groupby(keys).cumcount()])
