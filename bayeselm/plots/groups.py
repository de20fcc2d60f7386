"""The groups' own effects."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..errors import InputError
from .style import BLUE, GREY, clipped, distinct_labels, grid_or_own, group_thousands, styled

_MOST_NAMED = 25


@styled
def plot_group_effects(table: pd.DataFrame) -> Figure:
    """Draw each group's effect with its interval, in a panel for each factor (a caterpillar plot).

    Parameters
    ----------
    table : DataFrame
        As `bayeselm.group_effects` returns it. Without its column `group`, or with many groups, they are not named.

    Returns
    -------
    Figure
        Groups whose intervals hold zero are grey.

    Examples
    --------
    >>> import bayeselm as be, pandas as pd
    >>> table = pd.DataFrame({"factor": "site", "effect": [-1.0, 1.0], "lower": [-2.0, 0.5], "upper": [0.1, 1.5]})
    >>> be.plots.plot_group_effects(table).axes[0].get_title("left")
    'site'
    """
    if not isinstance(table, pd.DataFrame) or table.empty or not {"factor", "effect", "lower", "upper"} <= set(table):
        raise InputError("table must hold rows that bayeselm.group_effects returned.")
    factors = list(table.groupby("factor", sort=False))
    figure, panels = grid_or_own(None, len(factors), 3.7 if len(factors) > 1 else 7.4, 3.2, 2, sharey=True)
    for ax, (factor, own) in zip(panels, factors, strict=True):
        ranks, colours = np.arange(len(own)), np.where((own["lower"] > 0.0) | (own["upper"] < 0.0), BLUE, GREY)
        ax.axhline(0.0, color=GREY, lw=0.8)
        ax.vlines(ranks, own["lower"], own["upper"], colors=list(colours), lw=1.2)
        ax.scatter(ranks, own["effect"], s=12, color=colours, zorder=3)
        ax.set(title=clipped(factor), xticks=[], xlabel="groups, from the lowest to the highest")
        if "group" in own and len(own) <= _MOST_NAMED:
            ax.set_xticks(ranks, distinct_labels(own["group"], 12), rotation=90)
        group_thousands(ax.yaxis)
    panels[0].set_ylabel("difference from an average group")
    return figure
