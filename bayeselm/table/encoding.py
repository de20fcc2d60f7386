"""Turning a whole table into the matrix Z that hidden units take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import linalg

from ..errors import DataWarning, InputError, warn
from ..linalg.arrays import Array, Indices, Mask, gram, matmul, row_norms
from .columns import Column, LabelColumn, NumericColumn, Scaling, TextColumn, UnusedColumn, learn_column
from .fillings import Donors
from .frames import NO_INPUT, as_frame, column_names, is_named, listing, require_inputs
from .series import holds_text

_MOST_NAMED = 5
"""Columns that get a sentence each for the same thing."""


class Encoded(NamedTuple):
    Z: Array
    outside: Mask
    """Rows beyond the training range of some column, or in a new category."""
    gaps: np.ndarray
    """(rows, inputs): the `Gap` of each cell."""
    notes: tuple[str, ...]
    surprises: tuple[str, ...]
    """The notes about things that training never saw."""
    strangers: tuple[Indices, ...] = ()
    """Those of each column that has any."""

    def announced(self) -> "Encoded":
        if self.surprises:
            n_more = len(self.surprises) - _MOST_NAMED
            rest = [f"So were cells in {n_more} more of the columns."] * (n_more > 0)
            warn(" ".join([*self.surprises[:_MOST_NAMED], *rest]), DataWarning)
        return self


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """A generous hull of the numeric training inputs, to catch new combinations of familiar values."""

    positions: Indices
    centre: Array
    whitener: Array

    @classmethod
    def around(cls, Z: Array, positions: Indices) -> "Ellipsoid | None":
        # With few rows for each input, every new row looks far from the rest.
        if not 2 <= len(positions) <= min(len(Z) // 10, 500):
            return None
        centre = Z[:, positions].mean(axis=0)
        offsets = Z[:, positions] - centre
        variances, axes = linalg.eigh(gram(offsets) / len(Z))
        whitener = axes / np.sqrt(variances + 0.01 * variances.mean() + 1e-12)
        radius = np.sqrt(row_norms(matmul(offsets, whitener)).max())
        return cls(positions, centre, whitener / (1.5 * radius + 1e-12))

    def excludes(self, Z: Array) -> Mask:
        return row_norms(matmul(Z[:, self.positions] - self.centre, self.whitener)) > 1.0


@dataclass(frozen=True, eq=False)
class TableEncoder:
    """The rules learned for each column of a training table."""

    columns: tuple[Column, ...]
    named: bool
    """Whether the training table had column names, by which later tables are then matched."""
    hull: Ellipsoid | None = None
    donors: Donors | None = None

    def __post_init__(self) -> None:
        if self.donors is not None and not self.donors.suits(len(self.owners), len(self.used)):
            raise ValueError("The donors do not match the columns.")

    @classmethod
    def learn(
        cls, X: Any, scaling: Scaling, labelled: Sequence[str | int] = (), measured: Sequence[str | int] = ()
    ) -> "TableEncoder":
        """The `labelled` columns hold the labels of groups. Numbers among them stay numbers only if `measured` too."""
        if scaling not in get_args(Scaling):
            raise InputError(f"scaling must be one of {listing(get_args(Scaling))}; got {scaling!r}.")
        frame = as_frame(X)
        if len(frame) < 2:
            raise InputError("X has one row (1 sample), and a fit needs at least two.")

        def learned(position: int, name: str) -> Column:
            cells, is_measured = frame.iloc[:, position], name in measured or position in measured
            if (name in labelled or position in labelled) and (not is_measured or holds_text(name, cells)):
                return LabelColumn.learn(name, cells, scaling)
            return learn_column(name, cells, scaling)

        encoder = cls(tuple(learned(*pair) for pair in enumerate(column_names(frame))), is_named(frame))
        if not encoder.used:
            raise InputError(f"No input column is usable. {' '.join(encoder.notes[:5])}")
        encoded = encoder.encode(frame)
        hull = Ellipsoid.around(encoded.Z, encoder.all_numeric_starts)
        return replace(encoder, hull=hull, donors=Donors.of(encoded.Z, encoded.gaps))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def has_inputs(self) -> bool:
        return self.names != [NO_INPUT]

    @property
    def used(self) -> list[NumericColumn | TextColumn]:
        return [column for column in self.columns if not isinstance(column, UnusedColumn)]

    @property
    def starts(self) -> Indices:
        """For each used column, where its encoding begins in Z."""
        return np.cumsum([0, *(column.width for column in self.used)])[:-1]

    def find(self, label: str | int, owner: str) -> int:
        """The position in `used` of a column that is given by its name, or by its position in the table."""
        is_position = isinstance(label, int | np.integer) and 0 <= label < len(self.columns)
        name = self.names[int(label)] if is_position else label
        if name not in self.names:
            raise InputError(f"{owner} names the column {label!r}, but X has only {listing(self.names)}.")
        if isinstance(column := self.columns[self.names.index(str(name))], UnusedColumn):
            raise InputError(f"{owner} names the column {name!r}, which was left out because {column.reason}.")
        return self.used.index(column)

    def numeric_starts(self, labels: Sequence[str | int], owner: str) -> Indices:
        """Where the numbers of some columns lie in Z."""
        found = [self.find(label, owner) for label in labels]
        if text := [self.used[j].name for j in found if not isinstance(self.used[j], NumericColumn)]:
            raise InputError(f"{owner} needs numbers or dates, but the column {text[0]!r} holds categories.")
        return self.starts[found]

    @property
    def owners(self) -> Indices:
        """For each column of Z, the position in `used` of the column that it encodes."""
        return np.repeat(np.arange(len(self.used)), [column.width for column in self.used])

    @property
    def are_measured(self) -> Mask | None:
        """Which columns of Z a layer may read, if not all: those whose numbers do more than tell groups apart."""
        are_labels = np.array([isinstance(column, LabelColumn) for column in self.used])
        return ~are_labels[self.owners] if are_labels.any() else None

    @property
    def all_numeric_starts(self) -> Indices:
        """Where the numbers and the dates lie in Z."""
        return self.starts[[isinstance(column, NumericColumn) for column in self.used]]

    @property
    def date_starts(self) -> Indices:
        """Where the dates lie in Z."""
        return self.starts[[isinstance(column, NumericColumn) and column.is_date for column in self.used]]

    @property
    def notes(self) -> list[str]:
        """What is done to each column, beyond rescaling. What is done to many is said once."""
        plain = [c for c in self.columns if type(c) is TextColumn and not c.pools_rare and "" not in c.levels]
        counted = {column.name: len(column.levels) for column in plain} if len(plain) > _MOST_NAMED else {}
        owners: dict[str, list[str]] = {}
        for column in self.columns:
            if column.name not in counted and (note := column.describe()):
                owners.setdefault(note.removeprefix(f"{column.name!r}: "), []).append(column.name)
        notes = [f"{listing(names, 2 * _MOST_NAMED)}: {note}" for note, names in owners.items()]
        counts = ", ".join(f"{name!r} ({count})" for name, count in counted.items())
        return notes + [f"Treated as categories, with the number of each: {counts}."] * bool(counted)

    def select(self, X: Any, owner: str = "the model") -> list[pd.Series]:
        """The cells of each used column: by name where both tables have names, else by position."""
        frame = as_frame(X)
        if not self.has_inputs:
            return [pd.Series(0.0, frame.index)]
        if not self.named:
            require_inputs(frame)
        names = column_names(frame)
        own = self.names if self.named else [str(position) for position in range(len(self.columns))]
        if isinstance(X, pd.DataFrame) and sorted(given := [str(label) for label in X.columns]) == sorted(own):
            # Numbered columns keep their numbers when they are reordered.
            names = tuple(map(dict(zip(own, self.names, strict=True)).__getitem__, given))
        elif self.named and is_named(frame):
            if absent := [column.name for column in self.used if column.name not in names]:
                raise InputError(f"X lacks columns that {owner} was trained on: {listing(absent)}.")
        elif len(names) == len(self.columns):
            names = tuple(self.names)
        else:
            raise InputError(
                f"X has {len(names)} features, but {owner} is expecting {len(self.columns)} features as input."
            )
        cells = dict(zip(names, (column for _, column in frame.items()), strict=True))
        return [cells[column.name] for column in self.used]

    def encode(self, X: Any, owner: str = "the model") -> Encoded:
        parts = [column.encode(cells) for column, cells in zip(self.used, self.select(X, owner), strict=True)]
        return Encoded(
            np.concatenate([part.values for part in parts], axis=1),
            np.any([part.outside for part in parts], axis=0),
            np.column_stack([part.gaps for part in parts]),
            tuple(part.note for part in parts if part.note),
            tuple(part.note for part in parts if part.note and part.surprise),
            tuple(part.strangers for part in parts if part.strangers is not None),
        )

    def gaps_behind(self, Z: Array) -> np.ndarray:
        """`Encoded.gaps` of rows that are already encoded, for the gaps that training had."""
        parts = np.split(Z, np.cumsum([column.width for column in self.used])[:-1], axis=1)
        return np.column_stack([column.gaps_behind(part) for column, part in zip(self.used, parts, strict=True)])

    def extrapolated(self, encoded: Encoded) -> Mask:
        """Which rows lie so far out that saturating units could hide it from the model's own doubt."""
        return encoded.outside if self.hull is None else encoded.outside | self.hull.excludes(encoded.Z)
