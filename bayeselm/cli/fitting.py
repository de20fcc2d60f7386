"""`bayeselm fit`: from a table in memory, streamed from its file, or spread over a cluster."""

from pathlib import Path
from typing import Any

from ..atomic import check_output
from ..errors import InputError
from ..estimators.summary import facts
from ..table.chunks import Streamed
from .console import inform, show
from .files.dataset import Dataset
from .files.options import Reading, ReadOptions
from .files.reading import is_large, read_table
from .modelling import Choices, announce
from .remembering import remember
from .roles import Roles
from .streaming import FileChunks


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
