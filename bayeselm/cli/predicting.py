"""`bayeselm predict`: a saved model on a new table."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd

from ..atomic import check_output
from ..estimators.base import Estimator
from ..estimators.loading import load
from .console import inform
from .files.options import ReadOptions
from .files.reading import FileTable, is_large
from .files.writing import write_table
from .new_rows import LABELS, Request, tables_for
from .outputs import predictions, predictive_for
from .totals import totals


def run_predict(
    model_path: Path,
    data: str,
    reading: ReadOptions,
    request: Request,
    output: Path | None,
    scheduler: str | None,
    keep_empty_rows: bool,
) -> None:
    request.check(scheduler)
    if output is not None:
        check_output(output, [model_path, data])
    request = request.suited_to(model := load(model_path))
    if request.is_total:
        write_table([_totals(model, data, reading, request)], output, [model_path, data])
        return
    tables = tables_for(model, data, reading, request, whole=not is_large(data) and scheduler is None)
    predict = partial(predictions, model, request)
    with ExitStack() as stack:
        if scheduler is None:
            results: Iterable[FileTable] = map(predict, tables)
        else:
            from .cluster import connected, mapped

            results = mapped(stack.enter_context(connected(scheduler)), predict, tables)
        write_table(_narrated(_spaced(results, keep_empty_rows)), output, [model_path, data])


def _totals(model: Estimator, data: str, reading: ReadOptions, request: Request) -> pd.DataFrame:
    (table,) = tables_for(model, data, reading, request, whole=True)
    predictive = predictive_for(model, request, table.frame)[0]
    inform(*table.notes, *predictive.notes)
    if n_far := int(predictive.extrapolated.sum()):
        inform(f"{n_far:,} of {len(table.frame):,} rows lie far from the training inputs, so trust the totals less.")
    by = pd.DataFrame({name: table.frame[LABELS + name] for name in request.by}, table.frame.index)
    return totals(predictive, by, model._fitted.targets.outputs, request.prob)


def _spaced(results: Iterable[FileTable], keep_empty_rows: bool) -> Iterator[FileTable]:
    """With an empty row for each that the reader skipped, or else with a note that this can be had."""
    next_row = None
    for table in results:
        rows = pd.RangeIndex(next_row or table.first_row, next_row := table.frame.index[-1] + 1)
        if keep_empty_rows:
            # Plain whole numbers and booleans cannot be empty, and would turn into fractions.
            nullable = {"i": "Int64", "b": "boolean"}
            dtypes = {name: nullable.get(dtype.kind, dtype) for name, dtype in table.frame.dtypes.items()}
            table = table._replace(frame=table.frame.astype(dtypes).reindex(rows))
        elif len(rows) > len(table.frame):
            table = table._replace(notes=(*table.notes, "--keep-empty-rows keeps the output in line with the table."))
        yield table


def _narrated(results: Iterable[FileTable]) -> Iterator[pd.DataFrame]:
    """Pass the chunks on, saying once what was done to each column, and at the end how many rows were far."""
    said: set[str] = set()
    n_rows = n_far = 0
    for frame, notes, *_ in results:
        kinds = {"".join(filter(str.isalpha, note.partition(":")[2])) + note.partition(":")[0]: note for note in notes}
        inform(*(note for kind, note in kinds.items() if kind not in said))
        said.update(kinds)
        n_rows, n_far = n_rows + len(frame), n_far + int(frame["extrapolated"].sum())
        yield frame
    if n_far:
        inform(f"{n_far:,} of {n_rows:,} rows lie far from the training inputs, and are marked as extrapolated.")
