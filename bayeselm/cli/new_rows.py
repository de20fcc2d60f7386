"""What is asked of a saved model, and reading the rows that it is asked about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..errors import InputError
from ..estimators.base import Estimator
from ..table.columns import TextColumn
from ..table.frames import NO_INPUT, listing
from .console import inform
from .files.dataset import WHOLE_NUMBER, group_labels, require_groups
from .files.names import find_column, folded
from .files.options import ReadOptions
from .files.reading import FileTable, read_chunks, read_table
from .files.selection import AS_TYPED
from .remembering import remembered, remembered_exposure

LABELS = "\0"
"""Begins the name of a column in which labels travel with their rows. No file can hold such a name."""


@dataclass(frozen=True)
class Request:
    """What to write for each row."""

    identifiers: Sequence[str] = ()
    prob: float = 0.9
    explain: bool = False
    exposure: str | float | None = None
    """A column's name, or one number for every row."""
    groups: Sequence[str] = ()
    """Columns' names. Without them, each row is of a new group."""
    above: Sequence[float] = ()
    """Values whose probability of being exceeded is wanted."""
    entry: str | None = None
    """A column's name."""
    is_total: bool = False
    by: Sequence[str] = ()
    """The columns to total by."""

    @property
    def label_flags(self) -> dict[str, str]:
        """The columns that are read as labels, and the option that names each."""
        return dict.fromkeys(self.by, "--by") | dict.fromkeys(self.groups, "--group")

    def check(self, scheduler: str | None) -> None:
        if not 0.0 < self.prob < 1.0:
            raise InputError(f"--prob must lie between 0 and 1, such as 0.9; got {self.prob}.")
        if not np.isfinite(self.above).all():
            raise InputError("--above must be a finite number.")
        if self.entry is not None and self.explain:
            raise InputError("--explain describes rows from the start, and so cannot take --entry.")
        if self.by and not self.is_total:
            raise InputError("--by says how to total the rows; add --total.")
        if self.is_total and (self.explain or self.above or self.identifiers or scheduler):
            raise InputError(
                "--total writes no single rows, so it takes none of --explain, --above, --id and --scheduler."
            )

    def suited_to(self, model: Estimator) -> "Request":
        """With the exposure that the model remembers, unless it names another."""
        if self.above and is_classifier(model):
            raise InputError("--above is for numbers, but this model predicts classes; leave it out.")
        if self.entry is not None and is_classifier(model):
            raise InputError("--entry is for times, but this model predicts classes; leave it out.")
        if self.groups and not model._fitted.takes_groups:
            raise InputError("--group needs a Bayesian model that was fitted with groups; leave it out.")
        return replace(self, exposure=_exposure(model, self.exposure))


def _exposure(model: Estimator, given: str | float | None) -> str | float | None:
    if not model._fitted.readout.takes_exposure:
        if given is not None:
            raise InputError("This model was fitted without an exposure; leave out --exposure.")
        return None
    if given in (None, trained := remembered_exposure(model)):
        if trained is None:
            raise InputError("This model was fitted with an exposure; give --exposure a column, or 1 for the rate.")
        return trained
    try:
        return float(str(given))
    except ValueError:
        return given


def tables_for(model: Estimator, data: str, reading: ReadOptions, request: Request, whole: bool) -> Iterator[FileTable]:
    reading = reduce(_with_labels, request.label_flags, _as_in_training(model, reading, request))
    reading = replace(reading, verbatim=request.identifiers)
    for table in [read_table(data, reading)] if whole else read_chunks(data, reading):
        if absent := [name for name in _input_names(model) if name not in table.frame]:
            raise InputError(f"The table lacks columns that the model was trained on: {listing(absent)}.")
        if isinstance(request.exposure, str) and request.exposure not in table.frame:
            raise InputError(
                f"The table lacks the exposure column {request.exposure!r}; give --exposure another, or 1 for the rate."
            )
        labels = {LABELS + name: _labels(table, name, flag) for name, flag in request.label_flags.items()}
        table = table._replace(frame=table.frame.assign(**labels))
        # The typed cells are of no further use, and would travel to a cluster's workers.
        yield table._replace(cells={})


def _input_names(model: Estimator) -> list[str]:
    """There are none for a model whose columns go by position."""
    encoder = model._fitted.encoder
    return [column.name for column in encoder.used if column.name != NO_INPUT] if encoder.named else []


def _as_in_training(model: Estimator, reading: ReadOptions, request: Request) -> ReadOptions:
    """Only the model's own columns are parsed, each as the kind that it was in training."""
    encoder, trained = model._fitted.encoder, remembered(model)
    if codes := [code for code in trained.missing if code not in (*reading.missing, *reading.not_missing)]:
        inform(f"As in training, {listing(codes)} counts as missing; --not-missing overrides this.")
    reading = replace(reading, trained=trained, missing=[*reading.missing, *codes])
    if not encoder.named:
        return reading
    roles = [each for each in (request.exposure, request.entry) if isinstance(each, str)]
    texts = [column for column in encoder.used if isinstance(column, TextColumn)]
    return replace(
        reading,
        only=list(dict.fromkeys([*_input_names(model), *roles])),
        categorical=[column.name for column in texts],
        not_missing=[*reading.not_missing, *(level for column in texts for level in column.levels if level)],
    )


def _with_labels(reading: ReadOptions, name: str) -> ReadOptions:
    """Labels are read as they were typed, so that a new one may be a word among numbers."""
    if reading.only is not None and folded(name) in map(folded, reading.only):
        return reading
    trained = {folded(column): kind.holds for column, kind in reading.trained.kinds.items()}
    as_typed = [] if trained.get(folded(name)) in ("dates", "booleans") else [name]
    only = None if reading.only is None else [*reading.only, name]
    return replace(reading, only=only, categorical=[*reading.categorical, *as_typed])


def _labels(table: FileTable, name: str, flag: str) -> pd.Series:
    """Spelled as `fit` spells them."""
    if folded(name) not in map(folded, table.frame.columns):
        raise InputError(f"The table lacks the {flag} column {name!r}.")
    column = table.frame[find_column(name, table.frame.columns, flag)]
    require_groups(column, name, flag)
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return group_labels(table, column)
    labels = column.astype(str)
    whole = labels[labels.str.fullmatch(WHOLE_NUMBER)]
    return labels.mask(labels.index.isin(whole.index), whole.str.replace(r"^\+|[.,]0+$", "", regex=True))


def split_identifiers(frame: pd.DataFrame, identifiers: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The identifiers as they were typed, and the model's inputs."""
    typed = {name + AS_TYPED * (name + AS_TYPED in frame): name for name in identifiers}
    return frame[list(typed)].rename(columns=typed), frame.drop(columns=list(typed))
