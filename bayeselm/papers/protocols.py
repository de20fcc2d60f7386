"""The training and test sets of the 1HNBKM paper's experiments, each a function of its repeat's number."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from .datasets import Songs

AUDIO_FOLDS = 4
_MERGED = {"Fights": "Fights and screams", "Screams": "Fights and screams"}
_AUDIO_CLASSES = {2: ("Speech", "Music"), 4: ("Speech", "Music", "Gunshots", "Fights and screams")}
_DECADES = ("1980s", "1990s", "2000s")
_PAPER_YEARS, _PAPER_SONGS = ((1980, 1982), (1995, 1997), (2008, 2010)), 1_000
# The extracts hold too few songs from the paper's years.
_WIDER_YEARS, _EXTRACT_SONGS = ((1980, 1989), (1993, 1997), (2008, 2010)), 640


class Split(NamedTuple):
    X_train: pd.DataFrame
    X_test: pd.DataFrame
    y_train: pd.Series
    y_test: pd.Series

    def shrunk(self, n_rows: int) -> "Split":
        """For a quick run."""
        train, test = (np.random.default_rng(0).permutation(len(part))[:n_rows] for part in self[:2])
        return Split(self.X_train.iloc[train], self.X_test.iloc[test], self.y_train.iloc[train], self.y_test.iloc[test])


def audio_task(X: pd.DataFrame, y: pd.Series, n_classes: int) -> tuple[pd.DataFrame, pd.Series]:
    if n_classes not in _AUDIO_CLASSES:
        return X, y
    y = y.astype(str).replace(_MERGED)
    kept = y.isin(_AUDIO_CLASSES[n_classes])
    return X[kept], y[kept]


def audio_split(X: pd.DataFrame, y: pd.Series, n_classes: int, run: int) -> Split:
    """Four consecutive runs are the folds of one shuffle."""
    X, y = audio_task(X, y, n_classes)
    shuffle, fold = divmod(run, AUDIO_FOLDS)
    train, test = list(StratifiedKFold(AUDIO_FOLDS, shuffle=True, random_state=shuffle).split(X, y))[fold]
    return Split(X.iloc[train], X.iloc[test], y.iloc[train], y.iloc[test])


def song_split(songs: Songs, run: int) -> Split:
    rng = np.random.default_rng(run)

    def chosen(allowed: np.ndarray, years: tuple[tuple[int, int], ...], size: int) -> tuple[pd.DataFrame, pd.Series]:
        picks = [rng.permutation(np.flatnonzero(allowed & songs.year.between(*span)))[:size] for span in years]
        X = songs.X.iloc[np.concatenate(picks)]
        return X, pd.Series(np.repeat(_DECADES, [len(rows) for rows in picks]), X.index, name="decade")

    if songs.is_test is None:
        X, y = chosen(np.ones(len(songs.X), dtype=bool), _WIDER_YEARS, _EXTRACT_SONGS)
        return Split(*train_test_split(X, y, test_size=0.25, stratify=y, random_state=run))
    is_test = np.asarray(songs.is_test)
    (X_train, y_train), (X_test, y_test) = (chosen(part, _PAPER_YEARS, _PAPER_SONGS) for part in (~is_test, is_test))
    return Split(X_train, X_test, y_train, y_test)


def california_split(X: pd.DataFrame, y: pd.Series, run: int) -> Split:
    """The target is scaled to [0, 1], which is the unit of the paper's RMSE."""
    return Split(*train_test_split(X, (y - y.min()) / (y.max() - y.min()), train_size=8_000, random_state=run))


def pima_split(X: pd.DataFrame, y: pd.Series, run: int) -> Split:
    return Split(*train_test_split(X, y, test_size=0.25, random_state=run))
