"""`bayeselm fit`: from a table in memory, streamed from its file, or spread over a cluster."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from ..atomic import check_output
from ..errors import InputError
from ..estimators.summary import facts
from ..table.chunks import Streamed
from ..table.frames import listing
from ..table.limits import MAX_CLASSES
from ..table.task import ROWS_THAT_SETTLE_A_VALUE, infer_task
from .console import inform, show
from .files.dataset import WHOLE_NUMBER, Dataset
from .files.names import find_column
from .files.options import Reading, ReadOptions
from .files.reading import FileTable, is_large, read_chunks, read_table
from .modelling import Choices, announce
from .remembering import remember
from .roles import BOUNDS_REASON, Roles


def run_fit(
    data: str,
    reading: ReadOptions,
    roles: Roles,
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
    if is_streamed:
        chunks = FileChunks(data, reading, roles)
        sample, by_row = chunks.sample, chunks.by_row
    else:
        sample, by_row, read_as = _whole(data, reading, roles)
    announce(sample, roles.stated_task is None)
    name, model = choices.model(model_name, sample.task, roles.directions(sample.X))
    inform(f"Fitting {name}{', streaming the file' * is_streamed} ...")
    if not is_streamed:
        model.fit(sample.X, sample.y, **by_row)
    else:
        source = Streamed(chunks, flat=sample.y.ndim == 1)
        if scheduler is None:
            model._fit_source(source)
        else:
            from .cluster import Farmed, connected

            with connected(scheduler) as client:
                model._fit_source(Farmed(source, client))
        if chunks.n_unlabelled:
            inform(f"In all, {chunks.n_unlabelled:,} rows with no target were left out.")
        read_as = chunks.reading
    remember(model, read_as, by_row["exposure"].name if "exposure" in by_row else None)
    model._save(output, [data])
    inform(*model.notes_)
    show(*(f"{label}: {text}" for label, text in facts(model).items()))
    inform(f"Wrote {output}")


def _whole(data: str, reading: ReadOptions, roles: Roles) -> tuple[Dataset, dict[str, Any], Reading]:
    table = read_table(data, roles.reading(reading))
    return *roles.split(table), table.reading


class FileChunks:
    """Each call reads the file afresh, as chunks of X, y and the columns that describe the rows."""

    def __init__(self, data: str, options: ReadOptions, roles: Roles) -> None:
        self.data, self.options, self.roles, self.targets = data, roles.reading(options), roles, roles.targets
        self.reading, self.n_unlabelled, self.as_text = Reading(), 0, False
        self._said: set[str] = set()
        self.by_row: dict[str, Any] = {}
        self.sample = self._survey(roles.stated_task[0] if roles.stated_task else None)

    def __call__(self) -> Iterator[tuple[Any, ...]]:
        for table, _ in self._labelled():
            data, by_row = self.roles.split(table, self.sample.task, self.as_text)
            yield data.X, data.y, by_row

    def _labelled(self) -> Iterator[tuple[FileTable, pd.DataFrame]]:
        """The chunks that have a labelled row, each with its targets."""
        self.n_unlabelled = 0
        for table in read_chunks(self.data, self.options):
            inform(*(note for note in table.notes if note not in self._said))
            self._said.update(table.notes)
            y = table.frame[[find_column(name, table.frame.columns, "--target") for name in self.targets]].dropna()
            self.reading, self.n_unlabelled = table.reading, self.n_unlabelled + len(table.frame) - len(y)
            if len(y):
                yield table, y

    def _survey(self, task: str | None) -> Dataset:
        """The first labelled chunk, with the task of the whole file. This reads on only while the task is open."""
        first, seen = None, None
        for table, y in self._labelled():
            if first is None:
                first, self.by_row = self.roles.split(table)
                first = first._replace(notes=())
            if task == "regression" or first.y.ndim > 1:
                return first
            if table.censored:
                return first._replace(task="regression", task_reason=BOUNDS_REASON)
            values = y.iloc[:, 0].set_axis(table.labels(y.iloc[:, 0]))
            seen = pd.concat([seen, values]).groupby(level=0).head(ROWS_THAT_SETTLE_A_VALUE)
            has_fractions = seen.dtype.kind == "f" and (seen % 1).any()
            if seen.nunique() > MAX_CLASSES or (has_fractions and task is None):
                break
        if first is None or seen is None:
            raise InputError(f"No row has a value for {listing(self.targets)}; fill some in, or check --target.")
        self.as_text = not seen.index.str.fullmatch(WHOLE_NUMBER).all()
        inferred, reason = infer_task(seen)
        reason += " or more" * (seen.nunique() > MAX_CLASSES and reason.endswith(("numbers", "labels")))
        return first if task else first._replace(task=inferred, task_reason=reason)
