"""Detecting a text file's encoding and delimiter."""

import codecs
import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice

import charset_normalizer

from ...errors import InputError
from .grid import is_number
from .sources import Source, unsupported

_PIECE_BYTES = 1 << 20
_SCANNED_PIECES = 200
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Western text has few accents in a row, and little use for these signs of Windows-1252.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{3,}|[\x81-\x83\x86-\x88\x8d\x8f\x90\x9d]")
_CONTROLS = re.compile(r"[\x01-\x08\x0e-\x19]")
# A comma comes last, because it also turns up in numbers and prose.
_DELIMITERS = "\t;|,"


def detect_encoding(source: Source) -> str:
    start = source.file.read(4096)
    source.file.seek(0)
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 8 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(_CONTROLS.findall(start.decode("latin-1"))) > len(start) / 50:
        raise unsupported(source.name, "binary data of an unknown kind")
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for _ in range(_SCANNED_PIECES):
            piece = source.file.read(_PIECE_BYTES)
            decoder.decode(piece, final=not piece)
    except UnicodeDecodeError as error:
        return _legacy_encoding(error.object, source.name)
    finally:
        source.file.seek(0)
    return "utf-8"


def _legacy_encoding(piece: bytes, name: str) -> str:
    """Windows-1252 where it fits. Detectors confuse the other code pages, so their guess is only suggested."""
    sample = b"\n".join(line for line in piece.splitlines() if not line.isascii())[:100_000]
    as_utf8 = sample.decode("utf-8", errors="replace")
    if 2 * as_utf8.count("\ufffd") < sum(not character.isascii() for character in as_utf8):
        raise InputError(f"{name} mixes UTF-8 with another encoding; save it again as UTF-8, or pass --encoding.")
    if 3 * sum(map(len, _NOT_WESTERN.findall(sample))) < sum(byte > 127 for byte in sample):
        return "cp1252"
    guess = charset_normalizer.from_bytes(sample).best()
    hint = f" (perhaps {guess.encoding})" if guess else ""
    raise InputError(f"{name} is neither UTF-8 nor Windows-1252; name its encoding with --encoding{hint}.")


def check_is_table(sample: str, name: str) -> None:
    if re.match(r'\s*(\[\s*)?\{\s*"', sample):
        raise unsupported(name, "JSON")
    if re.match(r"\s*<(\?xml|!doctype|html|table)", sample, re.IGNORECASE):
        raise unsupported(name, "HTML or XML")


def detect_delimiter(sample: str) -> str:
    """The delimiter that splits the most rows into equally many cells."""
    agreement = {delimiter: _agreement(sample, delimiter) for delimiter in _DELIMITERS}
    best = max(agreement, key=agreement.__getitem__)
    if agreement[best]:
        return best
    # One column, unless spaces set numbers apart. A semicolon leaves decimal commas whole.
    lines = [line.split() for line in sample.splitlines()[:20] if line.strip()]
    if len({len(line) for line in lines}) == 1 and any(sum(map(is_number, line)) > 1 for line in lines):
        return " "
    return next((delimiter for delimiter in ";\t|" if delimiter not in sample), ",")


def _agreement(sample: str, delimiter: str) -> int:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(
            islice(filter(None, csv.reader(io.StringIO(sample), delimiter=delimiter, skipinitialspace=True)), 200)
        )
    first = next((position for position, cells in enumerate(rows) if len(cells) > 1), None)
    if first is None:
        return 0
    widths = Counter(len(cells) for cells in rows[first:] if len(cells) > 1)
    if first:
        # What looks like a title may be the header of a lone column, whose cells hold the delimiter.
        splits_a_number = delimiter == "," and is_number(",".join(rows[first])) and len(rows[first]) == 2
        if splits_a_number or widths.total() < max(2, 0.8 * (len(rows) - first)):
            return 0
    return max(widths.values())
