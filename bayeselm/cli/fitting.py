"""`bayeselm fit`: from a table in memory, streamed from its file, or spread over a cluster."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..atomic import check_output
from ..data.chunks import Streamed
from ..errors import InputError
from ..estimators.summary import facts
from ..storage.models import save
from .console import inform, show
from .files.dataset import make_dataset
from .files.names import find_column
from .files.reading import ReadOptions, is_large, read_chunks, read_table
from .modelling import Choices, announce


def run_fit(
    data: str,
    reading: ReadOptions,
    targets: Sequence[str],
    task: str | None,
    model_name: str,
    choices: Choices,
    output: Path,
    stream: bool | None,
    scheduler: str | None,
) -> None:
    check_output(output, [data])
    is_streamed = scheduler is not None or (is_large(data) if stream is None else stream)
    if is_streamed and not Path(data).is_file():
        raise InputError(f"Streaming reads the table more than once, so it needs a file; {data!r} is not one.")
    first = make_dataset(
        next(read_chunks(data, reading)) if is_streamed else read_table(data, reading), targets, None, task
    )
    announce(first, task is None)
    name, model = choices.model(model_name, first.task)
    inform(f"Fitting {name}{', streaming the file' * is_streamed} ...")
    if not is_streamed:
        model.fit(first.X, first.y)
    else:
        chunks = _Chunks(data, reading, targets, first.task)
        source = Streamed(chunks, flat=first.y.ndim == 1)
        if scheduler is None:
            model._fit_source(source)
        else:
            from .cluster import Farmed, connected

            with connected(scheduler) as client:
                model._fit_source(Farmed(source, client))
        if chunks.n_unlabelled:
            inform(f"In all, {chunks.n_unlabelled:,} rows with no target were left out.")
    save(model, output, [data])
    inform(*model.notes_)
    show(*(f"{label}: {text}" for label, text in facts(model).items()))
    inform(f"Wrote {output}")


class _Chunks:
    """Each call reads the file afresh, as (X, y) chunks."""

    def __init__(self, data: str, reading: ReadOptions, targets: Sequence[str], task: str) -> None:
        self.data, self.reading, self.targets, self.task = data, reading, targets, task
        self.n_unlabelled = 0

    def __call__(self) -> Iterator[tuple[Any, Any]]:
        self.n_unlabelled = 0
        for table in read_chunks(self.data, self.reading):
            columns = [find_column(name, table.frame.columns, "--target") for name in self.targets]
            unlabelled = table.frame[columns].isna().any(axis=1)
            self.n_unlabelled += int(unlabelled.sum())
            if not unlabelled.all():
                yield make_dataset(table, self.targets, None, self.task)[:2]
