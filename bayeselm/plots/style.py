"""The look that every figure shares."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

BLUE, ORANGE, GREEN, RED, PURPLE, GREY = "#1f6fb2", "#d9822b", "#2a9470", "#c4413d", "#7d5fb2", "#7a838c"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, "#8c6239", "#d06aa5", GREY)

STYLE: dict[Any, Any] = {
    # Users' names may hold dollar signs, which must show as typed.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e9ecef",
    "font.size": 9.5,
    "legend.edgecolor": "none",
    "legend.framealpha": 0.7,
    "figure.constrained_layout.use": True,
}

P = ParamSpec("P")
R = TypeVar("R")


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Draw under `STYLE`, leaving the user's own settings as they were."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with mpl.rc_context(STYLE):
            return draw(*args, **kwargs)

    return wrapper


def new_figure(width: float, height: float) -> Figure:
    """A figure that a notebook shows, and that pyplot does not keep alive."""
    return _ShownFigure(figsize=(width, height))


def axes_or_new(ax: Axes | None, width: float, height: float) -> tuple[Figure, Axes]:
    """The user's axes and their figure, or new ones."""
    if ax is None:
        ax = new_figure(width, height).subplots()
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def grid_or_own(
    ax: Axes | None, count: int, width: float, height: float, columns: int, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """`count` new panels of this size, or the user's axes alone."""
    if ax is not None:
        return axes_or_new(ax, width, height)[0], [ax]
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = new_figure(width * columns, height * rows)
    panels = list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def clipped(label: object, most: int = 40) -> str:
    """A user's text on one line, short enough to leave room for the plot."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def distinct_labels(labels: Iterable[object], most: int = 40) -> list[str]:
    """Clipped labels that can still be told apart: by their ends where they begin alike, or else by a number."""
    texts = [" ".join(str(label).split()) for label in labels]
    short = [clipped(text, most) for text in texts]
    short = [
        f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}" if short.count(own) > 1 and len(text) > most else own
        for text, own in zip(texts, short, strict=True)
    ]
    return [f"{own} ({short[:k].count(own) + 1})" if short.count(own) > 1 else own for k, own in enumerate(short)]


def slanted(labels: list[str], room: int) -> dict[str, Any]:
    """Options for tick labels, which are slanted unless each fits its share of `room` characters."""
    fits = len(labels) * (1 + max(map(len, labels))) <= room
    return {} if fits else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}


def group_thousands(axis: Axis) -> None:
    """Write large numbers out, as 250,000, with few enough ticks to leave them room."""
    if 10_000 <= max(map(abs, axis.get_view_interval())) < 1e10:
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter("{x:,.10g}")


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        # IPython learns to show plain figures only once pyplot has been used.
        from io import BytesIO

        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()
