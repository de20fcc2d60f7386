"""The terminal: results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterable

from ..atomic import as_input_error


def inform(*lines: str) -> None:
    for line in lines:
        print(_printable(line), file=sys.stderr, flush=True)


def show(*lines: str) -> None:
    with as_input_error("Standard output"):
        for line in lines:
            print(_printable(line), flush=True)


def aligned(rows: Iterable[list[str]]) -> list[str]:
    """A plain table, with the first column to the left and the others to the right."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.rjust(width) if k else cell.ljust(width)
            for k, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]


def _printable(line: str) -> str:
    """Control characters in a file's text must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in line)
