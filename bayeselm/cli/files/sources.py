"""Opening a file or standard input, and telling its format and size from its content."""

import errno
import gzip
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import pyarrow.parquet as pq

from ...errors import InputError
from ...table.limits import MAX_UNPACKED_TABLE_BYTES

_PIECE_BYTES = 1 << 20
_DAMAGED = "{} is a damaged or incomplete {}; copy or export it again."
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"BZh91AY": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"%PDF-": "a PDF document",
    b"ARROW1": "a Feather file",
    b"SQLite format": "an SQLite database",
}


class OpenedFile(NamedTuple):
    file: IO[bytes]
    """Seekable, and already unpacked if it was gzipped."""
    name: str
    format: Literal["text", "workbook", "parquet"]
    cleanup: ExitStack
    """For whatever wraps the file, and should be closed with it."""

    def exceeds(self, size: int) -> bool:
        """Whether there are more than `size` bytes unpacked. Gzip's own count wraps at 4 GB, so this looks."""
        if self.format == "parquet":
            with as_damage(self.name, "Parquet file"):
                facts = pq.read_metadata(self.file)
                stated = sum(facts.row_group(group).total_byte_size for group in range(facts.num_row_groups))
            # A run of equal values is stated as a few, so cells count too.
            return bool(max(stated, 8 * facts.num_rows * facts.num_columns) > size)
        if isinstance(self.file, gzip.GzipFile):
            while self.file.read(min(_PIECE_BYTES, size - self.file.tell())):
                pass
        else:
            self.file.seek(size)
        more = bool(self.file.read(1))
        self.file.seek(0)
        return more


@contextmanager
def open_source(source: str | Path, whole: bool) -> Iterator[OpenedFile]:
    """Open a path, or standard input for "-". A failure to read it, then or later, becomes an InputError."""
    name = "Standard input" if source == "-" else repr(str(source))
    try:
        with ExitStack() as stack:
            if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
                raise InputError("Nothing is piped to standard input; pipe a table in, or name a file.")
            file: Any = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
            if source == "-" or not file.seekable():
                # Detection reads the start more than once, which a pipe does not allow.
                pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
                while piece := pipe.read(_PIECE_BYTES):
                    file.write(piece)
                    if whole and file.tell() > MAX_UNPACKED_TABLE_BYTES:
                        raise too_large(name)
                file.seek(0)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb"))
            yield OpenedFile(file, name, _format(file.peek(16), name), stack)
    except FileNotFoundError:
        raise InputError(f"{name} does not exist; check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{name} is a folder; name a table in it.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(_DAMAGED.format(name, "gzip file")) from error
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(f"{tempfile.gettempdir()!r} has no room for a copy of the pipe; name a file.") from error
        raise InputError(f"{name} cannot be read: {error.strerror or error}.") from error


def _format(start: bytes, name: str) -> Literal["text", "workbook", "parquet"]:
    for signature, description in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise unsupported(name, description)
    # A header may begin with a column called PAR1, but no control character follows it.
    if start.startswith((b"PAR1\x15", b"PAR1\x00")):
        return "parquet"
    return "workbook" if start.startswith(b"PK\x03\x04") else "text"


def unsupported(name: str, description: str) -> InputError:
    return InputError(f"{name} is {description}; save the table as CSV, .xlsx or Parquet.")


@contextmanager
def as_damage(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Neither openpyxl nor Arrow keeps to one class of error for a malformed file.
        raise InputError(_DAMAGED.format(name, kind)) from error


def too_large(name: str, limit: str = f"{MAX_UNPACKED_TABLE_BYTES / 1e6:,.0f} MB unpacked") -> InputError:
    return InputError(f"{name} is past the limit of {limit} for a table held in memory; use a sample of its rows.")
