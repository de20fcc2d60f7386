"""The parts of a report, and how it words numbers and names. The template escapes all of their text."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from markupsafe import Markup
from matplotlib.figure import Figure

from ..table.targets import ClassTargets
from .svg import inline_svg

Status = Literal["pass", "caution", "fail", "info"]
_FLAGS = {"0", "1", "2", "-1", "0.0", "1.0", "yes", "no", "y", "n", "true", "false", "t", "f"}
_PLAIN_NAMES = {
    "1HNBKM": "the flexible Bayesian model (1HNBKM)",
    "BELM": "the Bayesian neural network (BELM)",
    "ELM": "the least-squares neural network (ELM)",
    "CGMM-ELM": "the context-clustering network (CGMM-ELM)",
    "FCM-ELM": "the fuzzy-clustering network (FCM-ELM)",
    "ELM-RBFN": "the radial-basis network (ELM-RBFN)",
    "GP": "the Gaussian process (GP)",
    "Linear": "the linear model",
    "Logistic": "the logistic regression",
    "Trees": "the tree ensemble",
}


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
        return cls(Markup(inline_svg(figure, caption)), caption, figure.get_figwidth() > 5.0)


@dataclass(frozen=True)
class Table:
    """Its first column names the rows."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""
    is_numeric: bool = True
    details: Sequence[str] = ()
    """For each row, a few words under its name."""


@dataclass(frozen=True)
class Section:
    title: str
    verdict: Verdict | None = None
    text: str = ""
    tables: list[Table] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    code: str = ""


def number(value: float) -> str:
    """Three significant digits, written out where that is short."""
    if value != value:
        return "–"
    text = f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:#.3g}".rstrip(".")
    return text.replace("-", "−")


def percent(share: float) -> str:
    """Whole points, and tenths near either end, where they matter."""
    if share != share:
        return "–"
    return f"{share:.1%}" if 0.0 < share < 0.095 or 0.99 < share < 1.0 else f"{share:.0%}"


def class_names(targets: ClassTargets) -> list[str]:
    """A bare flag such as 1 or "Yes" means nothing without the target's name."""
    names = [str(label) for label in targets.classes]
    are_flags = len(names) == 2 and all(name.lower() in _FLAGS for name in names)
    return [f"{targets.name} = {name}" for name in names] if are_flags else names


def in_words(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def called(name: str) -> str:
    """A model's name in prose; tables keep the names that programs read. A user's own name stays as typed."""
    return _PLAIN_NAMES.get(name, name)


def subject(name: str) -> str:
    """To begin a sentence."""
    return f"T{_PLAIN_NAMES[name][1:]}" if name in _PLAIN_NAMES else name
