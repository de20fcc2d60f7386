"""The look that every figure shares."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib as mpl
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
    "legend.frameon": False,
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


class _ShownFigure(Figure):
    def _repr_png_(self) -> bytes:
        # IPython learns to show plain figures only once pyplot has been used.
        from io import BytesIO

        self.savefig(buffer := BytesIO(), format="png", dpi=100)
        return buffer.getvalue()
