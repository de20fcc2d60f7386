"""`bayeselm suggest`: the rows to label, or the experiments to run, next."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ..active import ActiveLearner
from ..atomic import check_output
from ..storage.models import load
from .console import inform
from .files.reading import ReadOptions
from .files.writing import write_table
from .predicting import Request, beside, predictions, split_identifiers, tables_for


def run_suggest(
    model_path: Path,
    pool: str,
    reading: ReadOptions,
    identifiers: Sequence[str],
    n: int,
    criterion: str,
    seed: int,
    output: Path | None,
) -> None:
    if output is not None:
        check_output(output, [model_path, pool])
    model = load(model_path)
    request = Request(identifiers, exposure=1.0 if model._fitted.readout.takes_exposure else None)
    (table,) = tables_for(model, pool, reading, request, whole=True)
    inform(*table.notes)
    inputs = split_identifiers(table.frame, identifiers)[1]
    chosen = ActiveLearner(model, criterion, random_state=seed).ask(inputs, n)
    found = predictions(model, request, table._replace(frame=table.frame.iloc[chosen])).frame
    rows = pd.DataFrame({"row": found.index}, index=found.index)
    described = beside(found, inputs.iloc[chosen].drop(columns=list(identifiers), errors="ignore"))
    write_table([beside(rows, described)], output, [model_path, pool])
