"""Taking the cells from a Parquet file."""

from collections.abc import Iterator

import numpy as np
import pandas.core.arrays.arrow.extension_types  # noqa: F401 - without it, Arrow reads periods as integers.
import pyarrow as pa
import pyarrow.parquet as pq

from ...table.limits import MAX_CELLS
from .grid import Grid, Head, RowBlock, check_width
from .sources import OpenedFile, as_damage, too_large

_BLOCK_CELLS = 1_000_000


def read_parquet(source: OpenedFile, whole: bool) -> Grid:
    with as_damage(source.name, "Parquet file"):
        file = pq.ParquetFile(source.file)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    check_width(len(schema), source.name)
    if whole and n_rows * len(schema) > MAX_CELLS:
        raise too_large(source.name, f"{MAX_CELLS:,} cells")
    categorical = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    return Grid(Head(schema.names, 1, [], []), _blocks(source, schema), categorical=categorical)


def _blocks(source: OpenedFile, schema: pa.Schema) -> Iterator[RowBlock]:
    with as_damage(source.name, "Parquet file"):
        # Repeated text stays packed until its full size has been checked.
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string(), pa.binary())]
        file = pq.ParquetFile(source.file, read_dictionary=texts, buffer_size=1 << 16, pre_buffer=False)
        row = 1
        for batch in file.iter_batches(min(max(_BLOCK_CELLS // len(schema), 1000), 65_536), use_threads=False):
            batch.validate(full=True)
            yield RowBlock(row + np.arange(len(batch)), pa.Table.from_batches([batch]))
            row += len(batch)
