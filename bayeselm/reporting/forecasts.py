"""The section on forecasts: outcomes against them, and how they compare with repeating the last season."""

import numpy as np
import pandas as pd

from ..comparison.folds import FoldPlan
from ..comparison.naive import Timeline
from ..comparison.scores import Scores
from ..comparison.task import Task
from ..linalg.arrays import Array
from ..plots.forecasts import MOST_SERIES, draw_forecasts
from .blocks import Picture, Section, Verdict, called, number


def forecast_sections(name: str, scores: Scores, task: Task, plan: FoldPlan) -> list[Section]:
    if plan.time is None or task.has_classes or task.censored is not None:
        return []
    timeline, output = Timeline.of(task, plan.time), task.targets.outputs[0]
    y = task.table.y.iloc[:, 0].to_numpy(dtype=float, na_value=np.nan)
    caption = (
        f"From each dotted line, {called(name)} forecasts from the earlier rows alone. Bands are 90% intervals. "
        f"Of more than {MOST_SERIES} series the largest are shown, and rows of one time are averaged."
    )
    picture = Picture.of(draw_forecasts(_by_row(timeline, y, scores, plan), output), caption)
    return [
        Section("Forecasts and outcomes", _against_repeating(timeline.repeated(y, plan), scores), pictures=[picture])
    ]


def _by_row(timeline: Timeline, y: Array, scores: Scores, plan: FoldPlan) -> pd.DataFrame:
    assert scores.low is not None and scores.high is not None
    time = pd.to_datetime(timeline.days, unit="D") if timeline.has_dates else timeline.days
    table = pd.DataFrame({"series": "" if timeline.series is None else timeline.series, "time": time, "outcome": y})
    for k, (_, test) in enumerate(plan.folds):
        table.loc[test, "fold"] = k
    for column, values in (("mean", scores.mean), ("low", scores.low), ("high", scores.high)):
        table.loc[scores.positions, column] = values[:, 0]
    return table


def _against_repeating(repeated: dict[str, Array], scores: Scores) -> Verdict | None:
    """The rival is the best of the seasons, on the rows for which it has a value."""
    squares = {cycle: (values[scores.positions] - scores.truth[:, 0]) ** 2 for cycle, values in repeated.items()}
    if not squares or not (is_known := np.isfinite(list(squares.values())).all(axis=0)).any():
        return None
    scores = scores[np.flatnonzero(is_known)]
    cycle = min(squares, key=lambda each: float(scores.average(squares[each][is_known])))
    own, naive = scores.rmse[0], float(np.sqrt(scores.average(squares[cycle][is_known])))
    detail = f"Its typical error (RMSE) on later rows is {number(own)}, and that of repeating is {number(naive)}."
    if own <= naive:
        return Verdict("pass", f"It forecasts better than repeating the last {cycle}.", detail)
    remedy = "The first folds learn from few rows, so see in the picture whether the later ones do better."
    return Verdict("caution", f"Repeating the last {cycle} forecasts better.", detail, remedy)
