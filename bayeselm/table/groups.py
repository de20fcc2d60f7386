"""Grouping factors, such as schools and classes: a number for each label, which is the same in every table."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataWarning, InputError, warn
from ..linalg.arrays import Indices
from .frames import as_pandas, column_names, hashed, is_named, label_of, listing

ONE_FACTOR = "group"
"""The name of a factor that has none of its own."""
_ISO_DATE = re.compile(r"(1[7-9]|2[01])\d\d-\d\d-\d\d")


def factors_of(groups: Any, index: pd.Index) -> dict[str, Any]:
    """The labels of each factor, by its name. Rows are held out by the first."""
    groups = as_pandas(groups)
    if np.ndim(groups) != 2:
        name = getattr(groups, "name", None)
        return {name if isinstance(name, str) and name else ONE_FACTOR: groups}
    frame = pd.DataFrame(groups)
    names = [str(label) if is_named(frame) and label != "" else f"{ONE_FACTOR}_{k}" for k, label in enumerate(frame)]
    if len(frame) != len(index) or not names:
        raise InputError(f"groups must have one entry for each of the {len(index):,} rows; its shape is {frame.shape}.")
    if len(set(names)) < len(names):
        raise InputError(f"groups has two columns of one name, among {listing(names)}; rename one.")
    return {name: cells for name, (_, cells) in zip(names, frame.items(), strict=True)}


def factor_codes(groups: Any, index: pd.Index) -> np.ndarray:
    """A record for each row, with a field for each factor."""
    codes = {name: group_codes(labels, index) for name, labels in factors_of(groups, index).items()}
    return np.rec.fromarrays(list(codes.values()), dtype=[(name, np.int64) for name in codes]).view(np.ndarray)


def first_and_others(codes: np.ndarray | None) -> tuple[Indices | None, Indices | None]:
    """Of `factor_codes`, as rows hold them: (n,), and (n, further factors) if there are any."""
    if codes is None:
        return None, None
    first, *others = (codes[name].copy() for name in codes.dtype.names or ())
    return first, np.column_stack(others) if others else None


def new_labels(n_rows: int) -> Indices:
    """With each row in a group of its own, which no table has had."""
    return np.random.default_rng().integers(2**62, size=n_rows)


def matched_factors(groups: Any, index: pd.Index, known: Sequence[str]) -> dict[str, Any]:
    """`factors_of`, under a model's names for them: by name if they have those, and otherwise by position."""
    given = factors_of([groups] * len(index) if pd.api.types.is_scalar(groups) else groups, index)
    groups = as_pandas(groups)
    has_names = is_named(groups) if isinstance(groups, pd.DataFrame) else getattr(groups, "name", None) in given
    if has_names and given.keys() <= set(known):
        return given
    if len(given) not in (1, len(known)) or (has_names and len(known) > 1):
        raise InputError(f"groups has the factors {listing(list(given))}, but the model has {listing(known)}.")
    return dict(zip(known, given.values(), strict=False))


def codes_of_new_rows(groups: Any, index: pd.Index, known: dict[str, Indices]) -> np.ndarray:
    """`factor_codes` for a model that knows these factors. In one that is left out, each row is of a new group."""
    given = matched_factors(groups, index, list(known))
    codes = np.empty(len(index), dtype=[(name, np.int64) for name in known])
    for name, own in known.items():
        codes[name] = group_codes(given[name], index, own) if name in given else new_labels(len(index))
    return codes


def group_codes(groups: Any, index: pd.Index, known: np.ndarray | None = None) -> np.ndarray:
    """A number for each row's label in one factor.

    A date has several spellings, of which it takes the one that is among the `known` codes.
    """
    groups = as_pandas(groups)
    if np.shape(groups) != (len(index),):
        raise InputError(
            f"groups must have one entry for each of the {len(index):,} rows; its shape is {np.shape(groups)}."
        )
    # Through a Series, since NumPy would turn dates and durations into integers.
    places, distinct = pd.factorize(pd.Series(groups).astype(object))
    if (blank := places < 0).any():
        raise InputError(f"groups is empty in row {index[blank][0]}; give every row a group.")
    codes = hashed([label_of(_in_utc(each)) for each in distinct])
    if known is not None:
        for place in np.flatnonzero(~np.isin(codes, known)):
            others = hashed(_spellings_of_date(label_of(distinct[place])))
            if len(others) and len(same := np.intersect1d(others, known)):
                codes[place] = same[0]
    return codes[places]


def _in_utc(label: Any) -> Any:
    return pd.Timestamp(label).tz_convert("UTC") if getattr(label, "tzinfo", None) and hasattr(label, "year") else label


def _spellings_of_date(label: str) -> list[str]:
    if not _ISO_DATE.match(label) or pd.isna(time := pd.to_datetime(label, format="ISO8601", errors="coerce")):
        return []
    spellings = [str(time), time.isoformat(), str(time.value), str(_in_utc(time))]
    return [*spellings, str(time.date())] if time == time.normalize() else spellings


def check_groups(codes: np.ndarray, X: pd.DataFrame) -> None:
    """Of `factor_codes`."""
    factors = codes.dtype.names or ()
    for factor in factors:
        own, which = codes[factor], "groups" if len(factors) == 1 else f"The factor {factor!r}"
        if np.ptp(own) == 0:
            raise InputError(f"{which} holds a single group, so nothing shows how groups differ; leave it out.")
        for name, (_, cells) in zip(column_names(X), X.items(), strict=True):
            # The first rows rule out most columns cheaply.
            parts = (cells.iloc[:size] for size in (5, None))
            if all(part.notna().all() and (group_codes(part, part.index) == own[: len(part)]).all() for part in parts):
                warn(
                    f"The input {name!r} holds the groups' own labels, which say nothing of a new group; drop it.",
                    DataWarning,
                )
