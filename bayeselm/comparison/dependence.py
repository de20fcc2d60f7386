"""Noticing that rows follow one another in time, repeat a subject or lie on a map, and testing whether it matters."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from ..errors import InputError
from ..hidden.random import IdentityLayer
from ..linalg.arrays import Array, Indices, subset
from ..table.columns import NumericColumn, learn_column
from ..table.frames import column_names
from .cross_validation import cross_validate
from .fitting import expected, for_every_class
from .folds import Fold, plan_folds
from .imputation import with_bounds_imputed
from .scores import Scores
from .task import Task

Kind = Literal["subject", "time", "place"]

_CALENDAR_WORDS = {"date", "timestamp", "datetime", "year", "yr", "quarter", "month", "week"}
_TIME_WORDS = _CALENDAR_WORDS | {"t", "time", "day", "period"}
_SUBJECT_WORDS = {"id", "subject", "subj", "patient", "participant", "person", "user", "customer", "animal", "batch"}
_FILLERS = {"no", "nr", "num", "number", "index", "code", "name", "of", "calendar", "fiscal"}
_AXIS_WORDS = (({"lon", "long", "lng", "longitude"}, {"lat", "latitude"}), ({"easting"}, {"northing"}), ({"x"}, {"y"}))
_MAP_WORDS = {"coord", "coordinate", "utm"}
N_REGIONS = 20
_FEWEST_TIMES, _FEWEST_SUBJECTS, _MANY_LEVELS = 15, 8, 30
_MOST_CANDIDATES = 3
_PROBE_ROWS = 1_500
_N_FOLDS, _N_BLOCKS = 5, 10
_SCREENING_RATIO, _TELLING_RATIO = 1.1, 1.25
"""Of the typical errors with and without the column's structure respected."""


@dataclass(frozen=True, eq=False)
class Dependence:
    """A column that random folds should have respected, and one model's scores both ways."""

    kind: Kind
    column: str
    model: str
    shuffled: Scores
    respected: Scores
    second_column: str = ""
    """Of a place, the other coordinate."""


@dataclass(frozen=True, eq=False)
class _Candidate:
    kind: Kind
    position: int
    codes: Indices
    second_column: str = ""

    def applied_to(self, task: Task) -> Task:
        """The task as `groups=` or `time=` would set it. A new subject's label says nothing, so it is no input."""
        if self.kind == "time":
            return replace(task, time=self.codes)
        if self.kind == "place":
            return replace(task, groups=self.codes)
        X = task.table.X
        others = X.iloc[:, np.arange(X.shape[1]) != self.position] if X.shape[1] > 1 else X
        return replace(task, table=task.table._replace(X=others), groups=self.codes)


def find_dependence(
    models: dict[str, BaseEstimator], shuffled: dict[str, Scores], task: Task, seed: int | None
) -> list[Dependence]:
    """At most one finding of each kind, for the first of `models` that shows it. `shuffled` is on random folds.

    Quick trees screen the candidates, and the models themselves are refitted only for one that they find suspect.
    """
    found, candidates = [], [*_candidates(task), *_places(task)]
    # Errors are compared, and a bound has none.
    imputed = with_bounds_imputed(task, task.counted) if candidates else task
    for kind in ("subject", "time", "place"):
        ratios = {each: _screen(each, imputed) for each in [c for c in candidates if c.kind == kind][:_MOST_CANDIDATES]}
        if not ratios or max(ratios.values()) < _SCREENING_RATIO:
            continue
        suspect = max(ratios, key=ratios.__getitem__)
        strict, column = suspect.applied_to(task), column_names(task.table.X)[suspect.position]
        for name, model in models.items():
            try:
                respected = cross_validate(model, strict, plan_folds(strict, _N_FOLDS, seed)).scores
            except (ValueError, TypeError, KeyError):  # Such as a pipeline that needs the column, or folds too small.
                continue
            if _is_clearly_worse(respected, shuffled[name], suspect, imputed):
                respected = respected.weighted(task.weights, None)
                found.append(Dependence(suspect.kind, column, name, shuffled[name], respected, suspect.second_column))
                break
    return found


def _candidates(task: Task) -> list[_Candidate]:
    """The likeliest first."""
    X, found = task.table.X, []
    codes = [pd.factorize(cells, use_na_sentinel=False)[0] for _, cells in X.items()]
    for position, name in enumerate(column_names(X)):
        cells, words = X.iloc[:, position], _words(name)
        if cells.isna().any():
            continue
        try:
            column = learn_column("", cells, "standard")
        except (InputError, TypeError):
            continue
        if isinstance(column, NumericColumn) and (column.is_date or _is_a_clock(words, column.numbers(cells))):
            times = np.unique(column.numbers(cells), return_inverse=True)[1]
            if times.max() + 1 >= _FEWEST_TIMES:
                found.append((2 * column.is_date + cells.is_monotonic_increasing, _Candidate("time", position, times)))
        elif not (isinstance(column, NumericColumn) and (column.numbers(cells) % 1).any()):
            signs = _signs_of_subjects(position, codes, words, is_text=not isinstance(column, NumericColumn))
            found += [(signs, _Candidate("subject", position, codes[position]))] if signs else []
    return [candidate for _, candidate in sorted(found, key=lambda pair: -pair[0])]


def _places(task: Task) -> list[_Candidate]:
    """Each pair of coordinates, with the map cut into compact regions."""
    X, found = task.table.X, []
    names = column_names(X)
    numeric = {j: _words(name) - _MAP_WORDS for j, name in enumerate(names) if X.dtypes.iloc[j].kind in "iuf"}
    for east, north in _AXIS_WORDS:
        # Beside a z, or with further words, an x and a y are more likely sizes or readings.
        if east == {"x"} and {"z"} in numeric.values():
            continue
        seconds = {frozenset(words - north): j for j, words in numeric.items() if words & north}
        for first, words in numeric.items():
            second = seconds.get(frozenset(words - east))
            if not words & east or second is None or second == first or (east == {"x"} and words != east):
                continue
            points = X.iloc[:, [first, second]].astype(float).replace([-np.inf, np.inf], np.nan)
            points = points.fillna(points.median()).fillna(0.0)
            if (n_places := len(points.drop_duplicates())) >= _FEWEST_SUBJECTS:
                regions = KMeans(min(N_REGIONS, n_places), random_state=0).fit_predict(points.to_numpy())
                found.append(_Candidate("place", first, pd.factorize(regions)[0], names[second]))
    return found


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)} - _FILLERS


def _is_a_clock(words: set[str], values: Array) -> bool:
    """A duration or a year of birth is a plain input, so the name must be a bare unit or the rows mostly in order."""
    return bool(words & _TIME_WORDS) and (words <= _CALENDAR_WORDS or (np.diff(values) >= 0.0).mean() >= 0.8)


def _signs_of_subjects(position: int, codes: list[Indices], words: set[str], is_text: bool) -> int:
    """How many things suggest that this column's values name subjects, and are not measurements or plain kinds."""
    own = codes[position]
    sizes = np.bincount(own)
    if not _FEWEST_SUBJECTS <= len(sizes) <= 0.75 * len(own):
        return 0
    first_rows = np.unique(own, return_index=True)[1]
    has_traits = any(
        1 < other.max() + 1 < len(sizes) and (other != np.bincount(other).argmax()).mean() > 0.2
        for other in codes
        if (other[first_rows][own] == other).all()
    )
    return sum(
        [
            "id" in words or (bool(words) and words <= _SUBJECT_WORDS),
            int(np.count_nonzero(np.diff(own))) < 1.2 * len(sizes),  # Each value's rows lie together.
            has_traits,
            len(sizes) >= _MANY_LEVELS and (is_text or sizes.var() < 0.3 * sizes.mean()),
        ]
    )


def _screen(candidate: _Candidate, task: Task) -> float:
    """The trees' error on folds that respect the column, over that on random folds of the same sizes."""
    rows = task.counted
    if len(task) > _PROBE_ROWS and candidate.kind == "subject":
        # Whole subjects are kept, or few rows would have a near copy left.
        n_subjects = candidate.codes.max() + 1
        kept = subset(np.arange(n_subjects), max(n_subjects * _PROBE_ROWS // len(task), 20))
        rows = rows[np.isin(candidate.codes[rows], kept)]
    rows = rows[subset(rows, 2 * _PROBE_ROWS if candidate.kind == "subject" else _PROBE_ROWS)]
    table = task.table.take(rows)
    try:
        Z = pd.DataFrame(IdentityLayer().fit_transform(table.X))
        small = Task(table._replace(X=Z), task.targets, task.flat)
        codes = np.unique(candidate.codes[rows], return_inverse=True)[1]
        keyed = replace(small, time=codes) if candidate.kind == "time" else replace(small, groups=codes)
        folds = plan_folds(keyed, 3, 0).folds
    except InputError:
        return 0.0
    mixed = np.random.default_rng(0).permutation(len(rows))
    loose: list[Fold] = [(mixed[train], mixed[test]) for train, test in folds]
    return float(np.sqrt(_probe_loss(small, folds) / (_probe_loss(small, loose) + 1e-300)))


def _probe_loss(task: Task, folds: list[Fold]) -> float:
    kind = ExtraTreesClassifier if task.has_classes else ExtraTreesRegressor
    Z, truth, losses = task.inputs(), task.truth(), []
    for train, test in folds:
        trees = kind(20, max_features=0.5, random_state=0)
        trees.fit(Z.iloc[train].to_numpy(), task.outcomes(train) if task.has_classes else truth[train].squeeze())
        values = expected(trees, Z.iloc[test])
        losses.append(_losses(for_every_class(values, trees, task) if task.has_classes else values, truth[test], task))
    return float(np.concatenate(losses).mean())


def _losses(predicted: Array, truth: np.ndarray, task: Task) -> Array:
    """Each row's squared error: of the classes' probabilities, or of the outputs in units of their spread."""
    if task.has_classes:
        return ((predicted - (truth[:, None] == np.arange(predicted.shape[1]))) ** 2).sum(axis=1)
    return ((predicted - truth) ** 2 / (task.truth(task.counted).var(axis=0) + 1e-300)).sum(axis=1)


def _is_clearly_worse(respected: Scores, shuffled: Scores, candidate: _Candidate, task: Task) -> bool:
    """Whether errors grow by a quarter, and do so throughout the subjects, periods or regions."""
    strict, loose = (_losses(each.mean, task.truth(each.positions), task) for each in (respected, shuffled))
    rows, in_strict, in_loose = np.intersect1d(respected.positions, shuffled.positions, return_indices=True)
    ranks = np.unique(candidate.codes[rows], return_inverse=True)[1]
    if len(rows) < 2 * _N_BLOCKS or not np.ptp(ranks):
        return False
    blocks = np.unique(ranks * _N_BLOCKS // (ranks.max() + 1), return_inverse=True)[1]
    worse, better = np.bincount(blocks, strict[in_strict]) + 1e-300, np.bincount(blocks, loose[in_loose]) + 1e-300
    is_steady = stats.ttest_1samp(np.log(worse / better), 0.0, alternative="greater").pvalue < 0.025
    return bool(is_steady and worse.sum() > _TELLING_RATIO**2 * better.sum())
