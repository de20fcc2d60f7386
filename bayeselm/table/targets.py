"""Targets as the real matrix Y that readouts regress on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg import helmert

from ..errors import InputError
from ..linalg.arrays import Array, Indices
from .frames import is_named, listing, numeric_targets
from .limits import MAX_CLASSES


def contrasts(n_classes: int) -> Array:
    """One-hot targets rotated onto C − 1 orthonormal contrasts, a row for each class.

    The C indicators sum to one, so the evidence of all C would count a direction that holds no information.
    """
    return helmert(n_classes).T


def class_scores(Y: Array) -> Array:
    """From contrasts (..., C − 1) back to one-hot scores (..., C)."""
    n_classes = Y.shape[-1] + 1
    return Y @ contrasts(n_classes).T + 1.0 / n_classes


def class_codes(Y: Array) -> Indices:
    return class_scores(Y).argmax(axis=-1)


def draw_codes(proba: Array, random_state: int | np.random.Generator | None) -> NDArray[np.intp]:
    """One class code for each vector of probabilities on the last axis."""
    levels = np.random.default_rng(random_state).random((*proba.shape[:-1], 1))
    return (proba.cumsum(axis=-1)[..., :-1] < levels).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class RealTargets:
    names: tuple[str, ...]
    flat: bool
    """Whether y came as a vector, as predictions then do."""

    @classmethod
    def learn(cls, y: pd.DataFrame, flat: bool) -> "RealTargets":
        if is_named(y):
            return cls(tuple(map(str, y.columns)), flat)
        return cls(("y",) if y.shape[1] == 1 else tuple(f"y{m}" for m in range(y.shape[1])), flat)

    @property
    def outputs(self) -> list[str]:
        return list(self.names)

    def encode(self, y: pd.DataFrame, allow_gaps: bool = False) -> Array:
        if y.shape[1] != len(self.names):
            raise InputError(f"y has {y.shape[1]} columns, but the model has {len(self.names)} outputs.")
        given = list(map(str, y.columns))
        if given != self.outputs and sorted(given) == sorted(self.names):
            y = y.iloc[:, [given.index(name) for name in self.names]]
        return numeric_targets(y, allow_gaps)

    def for_layer(self, y: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.encode(y, allow_gaps=True), columns=self.outputs)


@dataclass(frozen=True, eq=False)
class ClassTargets:
    """Labels, coded as the `contrasts` of their classes."""

    name: str
    classes: NDArray[np.generic]
    counts: Indices

    @classmethod
    def learn(cls, y: pd.DataFrame, counts: pd.Series) -> "ClassTargets":
        """`counts` gives the rows of each label in the whole table."""
        if len(counts) > MAX_CLASSES:
            raise InputError(f"y has {len(counts):,} different labels; the limit is {MAX_CLASSES:,} classes.")
        if len(counts) < 2:
            raise InputError(f"y holds only one class, {listing(list(counts.index))}; a classifier needs two or more.")
        try:
            counts = counts.sort_index()
        except TypeError as error:
            raise InputError("y mixes numbers and text; make its labels all of one kind.") from error
        classes = np.array(counts.index.tolist())
        classes = classes.astype(object) if classes.dtype.kind == "U" else classes
        return cls(str(y.columns[0]) if is_named(y) else "y", classes, counts.to_numpy(dtype=np.int64))

    @property
    def outputs(self) -> list[str]:
        return [f"contrast {m}" for m in range(1, len(self.classes))]

    def codes(self, y: pd.DataFrame) -> Indices:
        labels = y.iloc[:, 0].to_numpy(dtype=object)
        codes = pd.Index(self.classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
        if (codes < 0).any():
            raise InputError(
                f"y holds the label {listing([labels[codes < 0][0]])}, which is not among the model's classes: "
                f"{listing(list(self.classes))}."
            )
        return codes

    def encode(self, y: pd.DataFrame, allow_gaps: bool = False) -> Array:
        return contrasts(len(self.classes))[self.codes(y)]

    def ranks(self, y: pd.DataFrame) -> Indices | None:
        """Each class's place in the order that y declares, if it is an ordered categorical."""
        if not (isinstance(dtype := y.dtypes.iloc[0], pd.CategoricalDtype) and dtype.ordered):
            return None
        return np.argsort(np.argsort(dtype.categories.get_indexer(self.classes)))

    @property
    def natural_ranks(self) -> Indices | None:
        """Those of labels that are numbers, or are only two. The alphabet says nothing of the order of other text."""
        numbers = pd.to_numeric(pd.Series(self.classes, dtype=object), errors="coerce").to_numpy(dtype=float)
        if np.isnan(numbers).any():
            return np.arange(2) if len(numbers) == 2 else None
        return np.argsort(np.argsort(numbers))

    def counting(self, y: pd.DataFrame) -> "ClassTargets":
        """With further rows added to the classes' sizes."""
        return replace(self, counts=self.counts + np.bincount(self.codes(y), minlength=len(self.classes)))

    def for_layer(self, y: pd.DataFrame) -> pd.Series:
        return pd.Series(pd.Categorical.from_codes(self.codes(y), pd.Index(self.classes)), name=self.name)


Targets = RealTargets | ClassTargets


def label_counts(y: pd.DataFrame) -> pd.Series:
    """The rows of each class, after checking that y is one column of labels."""
    if y.shape[1] != 1:
        raise InputError(f"A classifier takes one column of labels, but y has shape {y.shape}.")
    labels = y.iloc[:, 0]
    if labels.dtype.kind == "c":
        raise InputError("Complex data not supported as labels.")
    if labels.dtype.kind == "f" and (numeric_targets(y) % 1).any():
        raise InputError("Unknown label type: continuous. y holds fractions; use a regressor, or make them text.")
    codes, distinct = pd.factorize(labels)
    return pd.Series(np.bincount(codes), pd.Index(distinct.tolist(), dtype=object))
