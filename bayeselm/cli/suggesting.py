"""`bayeselm suggest`: the rows to label, or the experiments to run, next."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..active import ActiveLearner
from ..atomic import check_output
from ..errors import InputError
from ..estimators.base import Estimator
from ..estimators.loading import load
from ..table.columns import TextColumn
from ..table.encoding import TableEncoder
from ..table.frames import column_names
from .console import inform
from .files.dataset import beside
from .files.names import find_column
from .files.options import Reading, ReadOptions
from .files.reading import FileTable
from .files.writing import write_table
from .new_rows import Request, split_identifiers, tables_for
from .outputs import predictions


@dataclass(frozen=True)
class Search:
    n: int
    criterion: str
    maximize: bool
    minimize: bool
    bounds: Sequence[str]
    seed: int
    pending: str | None
    failed: str | None

    @property
    def goal(self) -> str | None:
        if self.maximize and self.minimize:
            raise InputError("--maximize and --minimize contradict each other; give one.")
        return "maximize" if self.maximize else "minimize" if self.minimize else None


def run_suggest(
    model_path: Path,
    pool: str | None,
    reading: ReadOptions,
    identifiers: Sequence[str],
    search: Search,
    output: Path | None,
) -> None:
    inputs: list[str | Path] = [model_path, *filter(None, [pool, search.pending, search.failed])]
    if output is not None:
        check_output(output, inputs)
    if pool is not None and search.bounds:
        raise InputError("--bounds is for proposing new rows; give a pool or --bounds, but not both.")
    if pool is None and identifiers:
        raise InputError("--id names a column of the pool, but no pool was given.")
    model = load(model_path)
    learner = ActiveLearner(model, search.criterion, goal=search.goal, random_state=search.seed)
    request = Request(identifiers, exposure=1.0 if model._fitted.readout.takes_exposure else None)
    if (failed := _runs(model, search.failed, reading)) is not None:
        learner.tell(failed, [None] * len(failed))
    pending = _runs(model, search.pending, reading)
    if pool is None:
        rows = learner.ask(n=search.n, bounds=_bounds(search.bounds, model.hidden_._encoder), pending=pending)
        inform(*learner.notes)
        found = predictions(model, request, FileTable(rows, (), Reading(), {}, 0)).frame
        settings = rows.set_axis(column_names(rows), axis=1).dropna(axis=1)
        write_table([beside(found, settings)], output, inputs)
        return
    (table,) = tables_for(model, pool, reading, request, whole=True)
    inform(*table.notes)
    candidates = split_identifiers(table.frame, identifiers)[1]
    chosen = learner.ask(candidates, search.n, pending=pending)
    found = predictions(model, request, table._replace(frame=table.frame.iloc[chosen])).frame
    described = beside(found, candidates.iloc[chosen].drop(columns=list(identifiers), errors="ignore"))
    write_table([beside(pd.DataFrame({"row": found.index}, index=found.index), described)], output, inputs)


def _runs(model: Estimator, path: str | None, reading: ReadOptions) -> pd.DataFrame | None:
    """The settings in a file of experiments, such as an earlier output of this command."""
    if path is None:
        return None
    (table,) = tables_for(model, path, reading, Request(()), whole=True)
    return table.frame


def _bounds(texts: Sequence[str], encoder: TableEncoder) -> dict[str, Any]:
    """From COLUMN=LOW:HIGH, COLUMN=VALUE or COLUMN=A,B,C."""
    bounds: dict[str, Any] = {}
    for text in texts:
        # A name may hold an equals sign too.
        name = max((name for name in encoder.names if text.startswith(f"{name}=")), key=len, default=text.split("=")[0])
        if not (value := text[len(name) + 1 :].strip()):
            raise InputError(f"--bounds takes COLUMN=LOW:HIGH, COLUMN=VALUE or COLUMN=A,B,C; got {text!r}.")
        if (name := find_column(name, encoder.names, "--bounds")) in bounds:
            raise InputError(f"--bounds names {name!r} twice; give it once.")
        if isinstance(column := encoder.columns[encoder.names.index(name)], TextColumn):
            bounds[name] = [value] if value in column.levels else next(csv.reader([value], skipinitialspace=True))
        else:
            bounds[name] = [int(end) if re.fullmatch(r"[-+]?\d+", end) else end for end in re.split(r"\s*:\s*", value)]
    return bounds
