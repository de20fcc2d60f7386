"""Taking the cells from a Parquet file."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...data.limits import MAX_CELLS, MAX_UNPACKED_TABLE_BYTES
from .grid import Block, Grid, check_width, positions
from .sources import Source, damaged, too_large

_BLOCK_CELLS = 1_000_000


def read_parquet(source: Source, whole: bool) -> Grid:
    with _as_input_errors(source):
        file = pq.ParquetFile(source.file)
        schema, metadata = file.schema_arrow, file.metadata
    check_width(len(schema), source.name)
    if whole and metadata.num_rows * len(schema) > MAX_CELLS:
        raise too_large(source.name, f"{MAX_CELLS:,} cells")
    if whole and unpacked_size(source) > MAX_UNPACKED_TABLE_BYTES:
        raise too_large(source.name)
    categorical = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    return Grid(schema.names, _blocks(source, schema), [], categorical=categorical)


def unpacked_size(source: Source) -> int:
    """Bytes, as far as the file states them. A run of equal values is stated as a few, so cells count too."""
    with _as_input_errors(source):
        metadata = pq.read_metadata(source.file)
        stated = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        return int(max(stated, 8 * metadata.num_rows * metadata.num_columns))


def _blocks(source: Source, schema: pa.Schema) -> Iterator[Block]:
    with _as_input_errors(source):
        # Repeated text stays packed until its full size has been checked.
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string(), pa.binary())]
        file = pq.ParquetFile(source.file, read_dictionary=texts, buffer_size=1 << 16, pre_buffer=False)
        row = 1
        for batch in file.iter_batches(min(max(_BLOCK_CELLS // len(schema), 1000), 65_536), use_threads=False):
            batch.validate(full=True)
            yield Block(row + np.arange(len(batch)), pa.table(batch.columns, names=positions(len(schema))))
            row += len(batch)


@contextmanager
def _as_input_errors(source: Source) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise damaged(source.name, "Parquet file") from error
