"""The parts that a report is made of. The template escapes all of their text."""

import io
import re
import warnings
from dataclasses import dataclass, field
from typing import Literal

import matplotlib as mpl
from markupsafe import Markup
from matplotlib.figure import Figure

from ..plots.style import STYLE

Status = Literal["pass", "caution", "fail", "info"]

_MOST_VECTOR_MARKS = 300


@dataclass(frozen=True)
class Verdict:
    status: Status
    headline: str
    detail: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class Picture:
    svg: Markup
    caption: str
    is_wide: bool

    @classmethod
    def of(cls, figure: Figure, caption: str) -> "Picture":
        """Text stays text, drawn by the reader's browser, so that every script shows; dense marks become pixels."""
        for ax in figure.axes:
            for line in ax.lines:
                line.set_rasterized(len(line.get_xydata()) > _MOST_VECTOR_MARKS)  # type: ignore[arg-type]
            for marks in ax.collections:
                marks.set_rasterized(max(len(marks.get_paths()), len(marks.get_offsets())) > _MOST_VECTOR_MARKS)  # type: ignore[arg-type]
        with mpl.rc_context(STYLE | {"svg.fonttype": "none", "svg.hashsalt": caption}), warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout"
            )
            figure.savefig(
                text := io.StringIO(),
                format="svg",
                dpi=170,
                metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")),
            )
        svg = text.getvalue()
        svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
        # Its one style rule would otherwise apply to the whole page.
        svg = re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.DOTALL)
        return cls(Markup(svg), caption, figure.get_figwidth() > 5.0)


@dataclass(frozen=True)
class Grid:
    """A table. Its first column names the rows."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    is_numeric: bool = True


@dataclass(frozen=True)
class Section:
    title: str
    verdict: Verdict | None = None
    text: str = ""
    grids: list[Grid] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def number(value: float) -> str:
    """Three significant digits, written out where that is short."""
    if value != value:
        return "–"
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")
    return text.replace("-", "−")
