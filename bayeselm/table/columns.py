"""Turning one column into numbers, by rules learned from the training rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..errors import InputError
from ..linalg.arrays import Array, Indices, Mask
from .dates import ANY_ORDER, digit_layouts
from .frames import NO_INPUT, hashed, label_of, listing
from .series import (
    are_amounts,
    as_numbers,
    distinct_text,
    holds_dates,
    holds_durations,
    holds_text,
    read_days,
    read_numbers,
)

Scaling = Literal["robust", "standard", "unit"]

_SKEWED = 1.0
TAIL_START = 3.0
_RANGE_MARGIN = 0.5
_FEW_LEVELS, _MOST_LEVELS = 100, 500
_MOST_INDICATOR_CELLS = 4_000_000
"""Of one column, in the rows that its rules are learned from."""
_HASHES_A_POOLED_NAME = 200
_UNCLEAR_DATES = "its dates may put the day or the month first; use pd.to_datetime"
_IDENTIFIER_NAME = re.compile(r"(?i:^(id|index|row|unnamed: \d+)$|[ _.-]id$|^id[ _.-])|[a-z]I[Dd]$")


class Gap(IntEnum):
    """Why a cell tells a model nothing."""

    NONE = 0
    BLANK = 1
    NEW = 2
    POOLED = 3


class EncodedColumn(NamedTuple):
    values: Array
    """(n, width)."""
    outside: Mask
    """Rows unlike any training row in this column."""
    gaps: np.ndarray
    """A `Gap` for each row."""
    note: str | None = None
    surprise: bool = False
    """Whether the note is about something that training never saw."""
    strangers: Indices | None = None
    """A number for each category that has no indicator, and -1 for every other cell."""


@dataclass(frozen=True)
class NumericColumn:
    """Numbers or dates. Every rule is relative to the median and spread, so units and offsets do not matter.

    In turn: subtract the median and divide by `unit`; if the column is skewed, take log(1 + x/`bend`) of the
    distance from its short end, `anchor`; standardise; and, if `soft_tails`, grow only logarithmically past
    three deviations. An empty cell takes the median, and sets a flag if training had empty cells too.
    """

    name: str
    is_date: bool
    low: float
    high: float
    median: float
    unit: float
    flags_missing: bool
    soft_tails: bool = False
    anchor: float = 0.0
    bend: float = 0.0
    """Zero for no logarithm; negative when the long tail is on the left."""
    centre: float = 0.0
    scale: float = 1.0
    is_whole: bool = False
    """Whether every training value is a whole number."""
    has_zone: bool | None = None
    """Whether its dates state a time zone, if that is known."""
    digit_layout: str = "%Y%m%d"
    """How a date is read from a number."""
    is_duration: bool | None = None
    """Whether it held durations, which count in seconds, if that is known."""

    @property
    def width(self) -> int:
        return 1 + self.flags_missing

    @classmethod
    def learn(cls, name: str, values: Array, is_date: bool, scaling: Scaling) -> "NumericColumn":
        present = values[~np.isnan(values)]
        low, tenth, median, ninetieth, high = map(float, np.quantile(present, [0.0, 0.1, 0.5, 0.9, 1.0]))
        unit = (ninetieth - tenth) or (high - low) or 1.0
        has_blanks, is_whole = len(present) < len(values), not (present % 1).any()
        column = cls(name, is_date, low, high, median, unit, flags_missing=has_blanks, is_whole=is_whole)
        x = (present - median) / unit
        if low == high:
            return column
        if scaling == "unit":
            return replace(column, centre=x.min(), scale=np.ptp(x))
        if scaling == "standard":
            return replace(column, centre=x.mean(), scale=x.std())
        if len(np.unique(x)) == 2:
            # Dividing a rare flag by its deviation would let it drown out every other input.
            return replace(column, centre=x.mean(), scale=np.ptp(x) / 2.0)
        bulk = np.clip(x, (tenth - median) / unit - 3.0, (ninetieth - median) / unit + 3.0)
        column = column._unskewed(bulk)
        bent = column._bent(bulk)
        return replace(column, centre=bent.mean(), scale=bent.std(), soft_tails=True)

    def _unskewed(self, x: Array) -> "NumericColumn":
        lean = _skew(x)
        if abs(lean) < _SKEWED:
            return self
        anchor = float(x.min() if lean > 0 else x.max())
        bends = np.sign(lean) * np.geomspace(0.02, 5.0, 17)
        if lean > 0 and 0.0 < self.low / self.unit < bends[0]:
            # The plain logarithm, for a positive column that spans more decades than those can straighten.
            bends = np.r_[self.low / self.unit, bends]
        candidates = (replace(self, anchor=anchor, bend=float(bend)) for bend in bends)
        return min(candidates, key=lambda column: abs(_skew(column._bent(x))))

    def _bent(self, x: Array) -> Array:
        if not self.bend:
            return x
        distance = (x - self.anchor) / self.bend
        return np.sign(self.bend) * (np.log1p(np.maximum(distance, 0.0)) + np.minimum(distance, 0.0))

    def numbers(self, column: pd.Series) -> Array:
        """The cells as they are, with dates in days and NaN for an empty cell."""
        if self.is_duration is False and holds_durations(column):
            raise InputError(
                f"Column {self.name!r} held plain numbers in training, and now holds durations; divide them by the "
                "unit that training had, as in duration / pd.Timedelta(days=1)."
            )
        if not self.is_date:
            return read_numbers(self.name, column)
        days, has_zone = read_days(self.name, column, self.digit_layout)
        if {has_zone, self.has_zone} == {True, False}:
            had, remedy = ("with", "give these theirs") if self.has_zone else ("without", "leave it off these")
            raise InputError(
                f"Column {self.name!r} held times {had} a zone in training, and the same clock time would mean "
                f"another moment; {remedy}, as `.dt.tz_localize` does."
            )
        return days

    def dates(self, days: Any) -> Any:
        """The inverse of `numbers`, for a column of dates."""
        return pd.to_datetime(days, unit="D", utc=bool(self.has_zone))

    def encode(self, column: pd.Series) -> EncodedColumn:
        values = self.numbers(column)
        missing = np.isnan(values)
        x = np.where(missing, 0.0, (values - self.median) / self.unit)
        z = (self._bent(x) - self.centre) / self.scale
        if self.soft_tails:
            excess = np.maximum(np.abs(z) - TAIL_START, 0.0)
            z = np.clip(z, -TAIL_START, TAIL_START) + np.sign(z) * np.log1p(excess)
        margin = _RANGE_MARGIN * (self.high - self.low)
        return EncodedColumn(
            np.column_stack([z, missing]) if self.flags_missing else z[:, None],
            (values < self.low - margin) | (values > self.high + margin),
            missing.astype(np.int8),
            f"{self.name!r}: {_cells(missing.sum())} treated as unknown." if missing.any() else None,
            surprise=not self.flags_missing,
        )

    def decode(self, z: Array) -> Array:
        """The numbers behind the first column of `encode`'s values."""
        if self.soft_tails:
            z = np.clip(z, -TAIL_START, TAIL_START) + np.sign(z) * np.expm1(np.maximum(np.abs(z) - TAIL_START, 0.0))
        x = z * self.scale + self.centre
        if self.bend:
            bent = np.sign(self.bend) * x
            x = self.anchor + self.bend * (np.expm1(np.maximum(bent, 0.0)) + np.minimum(bent, 0.0))
        return self.median + self.unit * x

    def gaps_behind(self, values: Array) -> np.ndarray:
        return np.where(values[:, -1] * self.flags_missing > 0.0, Gap.BLANK, Gap.NONE)

    def describe(self) -> str | None:
        steps = [
            "dates were counted in days" * self.is_date,
            "empty cells take the median and set a flag" * self.flags_missing,
            "skewed, so put on a logarithmic scale" * bool(self.bend),
        ]
        return f"{self.name!r}: {'; '.join(filter(None, steps))}." if any(steps) else None


@dataclass(frozen=True)
class PooledNames:
    """Enough to tell nearly every new category from a pooled one, and too little to give back a private remark."""

    hashes: tuple[int, ...]
    modulus: int

    @classmethod
    def of(cls, names: Sequence[str], modulus: int) -> "PooledNames":
        return cls(tuple(np.unique(_essence_hashes(names) % modulus).tolist()), modulus)

    def hold(self, texts: np.ndarray) -> Mask:
        return np.isin(_essence_hashes(texts) % self.modulus, self.hashes)


@dataclass(frozen=True)
class TextColumn:
    """Categories, one indicator each. Empty cells are the category "".

    Among hundreds, the rarest are pooled.
    """

    name: str
    levels: tuple[str, ...]
    shares: tuple[float, ...]
    pools_rare: bool
    scaling: Scaling
    pooled: PooledNames | None = None
    """A model that was saved without them cannot tell pooled categories from new ones."""

    @property
    def width(self) -> int:
        return 1 if len(self.levels) == 2 and not self.pools_rare else len(self.levels)

    @classmethod
    def learn(cls, name: str, column: pd.Series, scaling: Scaling) -> "TextColumn | UnusedColumn":
        counts = pd.Series(labels(column)).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        if len(counts) == 1:
            return UnusedColumn(name, "it is constant" if counts.index[0] else "it is empty")
        # A rare category needs no cut-off, since the prior shrinks its effect. Only the cost sets a limit.
        most = int(np.clip(_MOST_INDICATOR_CELLS // len(column), _FEW_LEVELS, _MOST_LEVELS))
        kept = counts if len(counts) <= _FEW_LEVELS else counts[counts > 1].iloc[:most]
        named, n_named = kept.drop("", errors="ignore"), counts.drop("", errors="ignore").sum()
        repeat = named[named >= 5].sum() >= 0.2 * n_named or named[named > 1].sum() >= 0.5 * n_named
        if not repeat and len(counts) > min(10, len(column) // 2):
            cells = distinct_text(column)[1].drop_null()
            if pc.all(pc.match_substring_regex(cells, ANY_ORDER)).as_py():
                return UnusedColumn(name, _UNCLEAR_DATES)
            if are_amounts(cells):
                raise InputError(
                    f"Column {name!r} holds amounts as text, such as {cells[0].as_py()!r}; convert them to numbers, as "
                    "the command line does for a file, or drop the column."
                )
            return UnusedColumn(name, f"its {len(counts):,} values rarely repeat, like names or identifiers")
        rare = list(counts.index[len(kept) :])
        pooled = PooledNames.of(rare, _HASHES_A_POOLED_NAME * len(rare)) if rare else None
        return cls(name, tuple(kept.index), tuple(kept / len(column)), bool(rare), scaling, pooled)

    def indicators(self, codes: Indices) -> Array:
        """For positions among the levels. Any other number is a category without an indicator."""
        values = (codes[:, None] == np.arange(self.width)).astype(float)
        if not self.pools_rare:
            values[codes < 0] = self.shares[: self.width]
        if self.scaling == "unit":
            return values
        # Any two categories end up 2 apart, as the two values of a balanced, standardised flag are.
        values -= self.shares[: self.width]
        values *= 2.0 if self.width == 1 else np.sqrt(2.0)
        return values

    def _read(self, column: pd.Series) -> tuple[np.ndarray, Indices]:
        """Each cell's text, and its position among the levels or -1."""
        texts = labels(column)
        codes = pd.Index(self.levels, dtype=object).get_indexer(texts)
        if (is_absent := codes < 0).any():
            # Programs spell one category in different ways: 1.50 and 1.5, True and TRUE, NA and nothing.
            known = {essence: code for code, essence in reversed(list(enumerate(_essences(self.levels))))}
            essences = _essences(texts[is_absent])
            texts[is_absent] = np.where(essences == "", "", texts[is_absent])
            codes[is_absent] = [known.get(essence, -1) for essence in essences]
        return texts, codes

    def encode(self, column: pd.Series) -> EncodedColumn:
        texts, codes = self._read(column)
        is_unseen = codes < 0
        if self.pools_rare and is_unseen.any():
            is_unseen[codes < 0] = self.pooled is not None and ~self.pooled.hold(texts[codes < 0])
        gaps = np.select([texts == "", is_unseen, codes < 0], [Gap.BLANK, Gap.NEW, Gap.POOLED]).astype(np.int8)
        note = None
        if is_unseen.any():
            new = listing([text or "(empty)" for text in pd.unique(texts[is_unseen])])
            note = f"{self.name!r}: categories unseen in training ({new}) were treated as unknown."
        elif count := np.count_nonzero(gaps == Gap.POOLED):
            note = f"{self.name!r}: {count:,} values too rare to learn were pooled."
        strangers = np.where(gaps >= Gap.NEW, pd.factorize(texts)[0], -1) if note else None
        return EncodedColumn(self.indicators(codes), gaps == Gap.NEW, gaps, note, bool(is_unseen.any()), strangers)

    def gaps_behind(self, values: Array) -> np.ndarray:
        gaps = np.full(len(values), Gap.NONE)
        if self.pools_rare:
            gaps[(values == self.indicators(np.array([-1]))).all(axis=1)] = Gap.POOLED
        if "" in self.levels:
            gaps[(values == self.indicators(np.array([self.levels.index("")]))).all(axis=1)] = Gap.BLANK
        return gaps

    def describe(self) -> str:
        empty = ", one of them for empty cells" * ("" in self.levels)
        rare = "; rarer values were pooled" * self.pools_rare
        return f"{self.name!r}: treated as {len(self.levels)} categories{empty}{rare}."


class LabelColumn(TextColumn):
    """The labels of a `Group` kernel, however many and however rare. Each is one number, which only equality reads."""

    @property
    def width(self) -> int:
        return 1

    @classmethod
    def learn(cls, name: str, column: pd.Series, scaling: Scaling) -> "LabelColumn":
        shares = pd.Series(labels(column)).value_counts(normalize=True).sort_index()
        return cls(name, tuple(shares.index), tuple(shares), False, scaling)

    def indicators(self, codes: Indices) -> Array:
        return _label_numbers(np.array(self.levels, dtype=object)[codes])

    def encode(self, column: pd.Series) -> EncodedColumn:
        texts, codes = self._read(column)
        is_new, note = codes < 0, None
        if is_new.any():
            new = listing([text or "(empty)" for text in pd.unique(texts[is_new])])
            note = f"{self.name!r}: labels unseen in training ({new}) were treated as new groups."
        values = np.where(is_new[:, None], _label_numbers(texts), self.indicators(codes))
        return EncodedColumn(values, np.zeros_like(is_new), np.zeros(len(texts), dtype=np.int8), note)

    def gaps_behind(self, values: Array) -> np.ndarray:
        return np.full(len(values), Gap.NONE)

    def describe(self) -> str:
        return f"{self.name!r}: treated as the labels of {len(self.levels):,} groups."


def _label_numbers(texts: np.ndarray) -> Array:
    return hashed(texts.tolist())[:, None] / 2.0**63


@dataclass(frozen=True)
class UnusedColumn:
    name: str
    reason: str

    def describe(self) -> str:
        return f"{self.name!r}: left out, because {self.reason}."


Column = NumericColumn | TextColumn | UnusedColumn


def learn_column(name: str, column: pd.Series, scaling: Scaling) -> Column:
    """Decide what a training column is, and how to encode it."""
    if name == NO_INPUT:
        return NumericColumn.learn(name, np.zeros(1), False, scaling)
    is_date, layouts, has_zone = holds_dates(column), [], None
    if not is_date:
        if holds_text(name, column):
            return TextColumn.learn(name, column, scaling)
        values = read_numbers(name, column)
        layouts = [] if _IDENTIFIER_NAME.search(name) else digit_layouts(values)
        if len(layouts) > 1:
            return UnusedColumn(name, _UNCLEAR_DATES)
        is_date = bool(layouts)
    layout = layouts[0] if layouts else NumericColumn.digit_layout
    if is_date:
        values, has_zone = read_days(name, column, layout)
    present = values[~np.isnan(values)]
    if not len(present):
        return UnusedColumn(name, "it is empty")
    if len(present) == len(values) and np.ptp(values) <= 1e-15 * np.abs(values).max():
        return UnusedColumn(name, "it is constant")
    if _IDENTIFIER_NAME.search(name) and not (present % 1).any() and len(np.unique(present)) == len(values):
        return UnusedColumn(name, "its name and its distinct whole numbers mark it as an identifier")
    learned = NumericColumn.learn(name, values, is_date, scaling)
    return replace(learned, has_zone=has_zone, digit_layout=layout, is_duration=holds_durations(column))


def _skew(x: Array) -> float:
    """As `scipy.stats.skew`, whose overhead on each call comes to seconds on a wide table."""
    offsets = x - x.mean()
    squares = offsets * offsets
    return float((squares * offsets).mean() / squares.mean() ** 1.5)


def labels(column: pd.Series) -> np.ndarray:
    """Cells as text, so that 4, 4.0 and " 4" are one category, and an empty cell is ""."""
    codes, distinct = pd.factorize(column)
    return np.array([*map(label_of, distinct), ""], dtype=object)[codes]


def _essence_hashes(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    return hashed([str(essence) for essence in _essences(texts)])


def _essences(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """The number that each label spells, "" for a missing value, or else the label. Long codes stay apart."""
    values, words = as_numbers(cells := pd.Series(texts, dtype=object))
    return np.where(words | (np.abs(values) >= 2**53), cells, np.where(np.isnan(values), "", values.astype(object)))


def _cells(count: int) -> str:
    return "1 empty cell was" if count == 1 else f"{count:,} empty cells were"
