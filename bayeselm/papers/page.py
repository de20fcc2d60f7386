"""The Markdown pages that the reproductions write."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..atomic import atomic_write, check_output
from ..errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """A table whose first `text_columns` are aligned left, and the others right."""
    rule = ["---" if position < text_columns else "---:" for position in range(len(header))]
    lines = ([str(cell).replace("|", "\\|") for cell in row] for row in (header, rule, *rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


class Page:
    """The page `<name>.md` of `bayeselm reproduce <name>`. Making one checks that it can be written."""

    def __init__(self, folder: Path, name: str, title: str, quick: bool = False) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"The folder {str(folder)!r} cannot be made: {error.strerror}; choose another.") from error
        self._path = folder / f"{name}.md"
        check_output(self._path)
        caveat = " This is a quick run, which checks the experiment but is too short to quote." * quick
        command = f"bayeselm reproduce {name}{' --quick' * quick} -o reports"
        self._blocks = [f"# {title}", f"Written by `{command}`.{caveat}"]

    def add(self, *blocks: str) -> None:
        """Append paragraphs, lists or tables."""
        self._blocks += blocks

    def section(self, heading: str, *blocks: str) -> None:
        self.add(f"## {heading}", *blocks)

    def figure(self, figure: "Figure", name: str, description: str) -> None:
        """Save `<page>-<name>.png` beside the page, and show it."""
        path = self._path.with_name(f"{self._path.stem}-{name}.png")
        with atomic_write(path) as file:
            figure.savefig(file, format="png", dpi=110, metadata={"Software": None})
        self.add(f"![{description}]({path.name})")

    def write(self) -> Path:
        with atomic_write(self._path) as file:
            file.write(("\n\n".join(self._blocks) + "\n").encode())
        return self._path
