"""The experiments of Kim, Lee, Oh, Kim and Choi on context clustering: Tables 1-6 and Figure 3."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import root_mean_squared_error

from ..estimators.models import ELMRegressor, KernelMachineRegressor
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..linalg.arrays import Array
from ..plots.contexts import plot_contexts
from ..plots.style import BLUE, GREY, ORANGE, new_figure, styled
from .datasets import load_auto_mpg, load_iris
from .page import Page, bullets, table

Step = Callable[[int, int], None]

RANDOM, FUZZY, CONTEXT = "ELM-RBFN", "FCM-ELM", "CGMM-ELM"
_RUNS, _QUICK_RUNS, _KERNEL_MACHINE_RUNS = 100, 3, 10
_CITATION = (
    'Kim, Lee, Oh, Kim and Choi, "Advanced Extreme Learning Machine Modeling using Radial Basis Function Network and '
    'Context Clustering"'
)


class Setup(NamedTuple):
    """A model to run. Its defaults are the paper's random start and pseudo-inverse."""

    method: str
    shape: tuple[int, int] | None
    """Contexts and clusters, whose product is the number of units; None to have them chosen."""
    init: str = "random"
    ridge: float | str = 0

    def model(self, seed: int) -> ELMRegressor | KernelMachineRegressor:
        if self == _KERNEL_MACHINE:
            return KernelMachineRegressor(random_state=seed)
        layer: RandomRBF | FuzzyRBF | ContextRBF
        if self.shape is None:
            layer = ContextRBF(init=self.init)
        elif self.method == CONTEXT:
            layer = ContextRBF(*self.shape, init=self.init)
        else:
            n_units = self.shape[0] * self.shape[1]
            layer = RandomRBF(n_units) if self.method == RANDOM else FuzzyRBF(n_units, init=self.init)
        return ELMRegressor(hidden=layer, ridge=self.ridge, random_state=seed)

    @property
    def size(self) -> str:
        return "chosen" if self.shape is None else f"{self.shape[0]} × {self.shape[1]}"


_KERNEL_MACHINE = Setup("`KernelMachineRegressor()`", None)


class Printed(NamedTuple):
    """A row of one of the paper's tables."""

    setup: Setup
    train: float
    test: float


class Experiment(NamedTuple):
    name: str
    title: str
    first_table: int
    best: Sequence[Printed]
    mean: Sequence[Printed]
    variance: Sequence[Printed]
    shape: tuple[int, int]
    """The size at which the defaults of the three methods are compared."""
    assumption: str

    @property
    def defaults(self) -> list[Setup]:
        return [
            Setup(RANDOM, self.shape, "random", "auto"),
            Setup(FUZZY, self.shape, "divisive", "auto"),
            Setup(CONTEXT, self.shape, "random", "auto"),
            Setup(CONTEXT, self.shape, "divisive", "auto"),
            Setup(CONTEXT, None, "divisive", "auto"),
        ]

    @property
    def setups(self) -> list[Setup]:
        printed = [row.setup for row in (*self.best, *self.mean, *self.variance)]
        return list(dict.fromkeys([*printed, *self.defaults, _KERNEL_MACHINE]))


def _printed(*rows: tuple[int, int, float, float]) -> list[Printed]:
    return [
        Printed(Setup(method, (contexts, clusters)), train, test)
        for method, (contexts, clusters, train, test) in zip((RANDOM, FUZZY, CONTEXT), rows, strict=True)
    ]


IRIS = Experiment(
    "iris",
    "Iris",
    first_table=1,
    best=_printed((3, 3, 0.1754, 0.2130), (3, 3, 0.1882, 0.2119), (3, 3, 0.1655, 0.1906)),
    mean=_printed((3, 3, 0.3669, 0.4361), (3, 3, 0.1890, 0.2286), (2, 3, 0.2662, 0.2651)),
    variance=_printed((3, 3, 0.0124, 0.0201), (3, 3, 1.2428e-05, 5.2630e-05), (2, 3, 0.0049, 0.0064)),
    shape=(3, 3),
    assumption="The output is the class code, 1 to 3, fitted by regression on all four measurements.",
)
AUTO_MPG = Experiment(
    "auto-mpg",
    "Auto MPG",
    first_table=4,
    best=_printed((4, 4, 2.8918, 3.5791), (4, 3, 2.9165, 3.3938), (4, 5, 2.8472, 3.0812)),
    mean=_printed((4, 4, 2.8945, 3.5236), (4, 3, 2.9331, 3.5504), (4, 5, 2.8419, 3.6035)),
    variance=_printed((3, 4, 0.0040, 0.0276), (4, 3, 3.6924e-04, 0.0033), (4, 5, 0.0011, 0.0311)),
    shape=(4, 4),
    assumption="The paper's two unnamed inputs are weight and model year. Only the 392 complete rows are used.",
)


def iris_rows() -> tuple[pd.DataFrame, pd.Series]:
    X, species = load_iris()
    return X, pd.Series(pd.factorize(species, sort=True)[0] + 1.0, index=X.index, name="class code")


def auto_mpg_rows() -> tuple[pd.DataFrame, pd.Series]:
    X, mpg = load_auto_mpg()
    complete = X.notna().all(axis=1)
    return X.loc[complete, ["weight", "model_year"]], mpg[complete]


def run_once(setup: Setup, X: pd.DataFrame, y: pd.Series, seed: int) -> list[float]:
    """The RMSE on the odd rows, which train, and on the even rows. Rows count from 1."""
    model = setup.model(seed).fit(X.iloc[::2], y.iloc[::2])
    return [root_mean_squared_error(y.iloc[first::2], model.predict(X.iloc[first::2])) for first in (0, 1)]


def reproduce_iris(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    """Write the paper's Tables 1-3 beside ours, and return the page's path."""
    return _reproduce(IRIS, *iris_rows(), folder, quick, step)


def reproduce_auto_mpg(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    """Write the paper's Tables 4-6 and Figure 3 beside ours, and return the page's path."""
    return _reproduce(AUTO_MPG, *auto_mpg_rows(), folder, quick, step)


def _reproduce(
    experiment: Experiment, X: pd.DataFrame, y: pd.Series, folder: Path, quick: bool, step: Step | None
) -> Path:
    page = Page(folder, experiment.name, f"{experiment.title}: context clustering and its baselines", quick)
    n_runs, done = _QUICK_RUNS if quick else _RUNS, count(1)
    counts = dict.fromkeys(experiment.setups, n_runs) | {_KERNEL_MACHINE: min(n_runs, _KERNEL_MACHINE_RUNS)}

    def runs(setup: Setup) -> Iterator[list[float]]:
        for seed in range(counts[setup]):
            yield run_once(setup, X, y, seed)
            if step:
                step(next(done), sum(counts.values()))

    errors = {setup: np.array(list(runs(setup))) for setup in experiment.setups}
    page.add(f"The paper is {_CITATION}.", bullets(_findings(experiment, errors)))
    page.section(
        "Assumptions",
        "The paper states no split and no error measure, so a gap from its figures may come from these choices.",
        _assumptions(experiment, n_runs),
    )
    _add_printed_tables(page, experiment, errors)
    if experiment is AUTO_MPG:
        page.section(
            "Figure 3: the error of each run",
            "The first two rows of panels are the runs of Table 5. The last is this package's default, from the table "
            "below. Dashed lines are the paper's means.",
        )
        page.figure(_plot_runs(experiment, errors), "runs", "Training and test error of each run")
    _add_defaults(page, experiment, errors, X.iloc[::2], y.iloc[::2])
    _add_kernel_machine(page, experiment, errors)
    return page.write()


def _findings(experiment: Experiment, errors: Mapping[Setup, Array]) -> Iterator[str]:
    measures: list[tuple[str, Sequence[Printed], Callable[..., Array | float]]] = [
        ("best", experiment.best, np.min),
        ("mean", experiment.mean, np.mean),
        ("variance of the", experiment.variance, _variance),
    ]
    for name, rows, statistic in measures:
        missed = [row.setup.method for row in rows if statistic(errors[row.setup][:, 1]) > row.test]
        verdict = f"**missed** by {' and '.join(missed)}" if missed else "reached by all three methods"
        yield f"The paper's {name} test error is {verdict}."

    def ranking(setups: Sequence[Setup]) -> str:
        return ", ".join(setup.method for setup in sorted(setups, key=lambda setup: errors[setup][:, 1].mean()))

    random, fuzzy, _, context, _ = experiment.defaults
    yield (
        f"From the lowest mean test error up, the order is {ranking([row.setup for row in experiment.mean])} under "
        f"the paper's settings, and {ranking([random, fuzzy, context])} under this package's defaults at "
        f"{context.size} units. One small split cannot rank methods that are close."
    )


def _assumptions(experiment: Experiment, n_runs: int) -> str:
    return bullets(
        [
            experiment.assumption,
            "Odd rows train and even rows test. The error is the RMSE.",
            f"Each row of a table is {n_runs} runs, seeded 0 to {n_runs - 1}. No run is discarded.",
            'Sizes are contexts × clusters, from the "Remark" of that row in the paper. A baseline gets their product '
            "as its number of units.",
            "The tables numbered as in the paper use its random starts and its pseudo-inverse (`ridge=0`).",
            "The paper gives no rule for the widths. Here every method scales them by one factor, cross-validated "
            "within the training rows. The mixtures have diagonal covariances.",
        ]
    )


def _add_printed_tables(page: Page, experiment: Experiment, errors: Mapping[Setup, Array]) -> None:
    header = ["Method", "Size", "Train, paper", "Train, ours", "Test, paper", "Test, ours"]

    def cells(row: Printed, ours: Array, style: Callable[[float], str]) -> list[str]:
        return [row.setup.method, row.setup.size, *map(style, (row.train, ours[0], row.test, ours[1]))]

    best = [cells(row, min(errors[row.setup], key=lambda run: run[1]), _error) for row in experiment.best]
    page.section(
        f"Table {experiment.first_table}: the best run",
        "The run with the lowest test error. It is picked on the test rows, so it overstates what a user would get.",
        table(header, best, 2),
    )
    means = [
        [*cells(row, errors[row.setup].mean(axis=0), _error), *_filtered(errors[row.setup], np.mean, _error)]
        for row in experiment.mean
    ]
    variances = [
        [*cells(row, _variance(errors[row.setup]), _spread), *_filtered(errors[row.setup], _variance, _spread)]
        for row in experiment.variance
    ]
    header += ["Test, filtered", "Runs kept"]
    page.section(
        f"Table {experiment.first_table + 1}: the mean",
        "The paper drops runs whose test error is over twice their training error. Only the last two columns do so.",
        table(header, means, 2),
    )
    page.section(f"Table {experiment.first_table + 2}: the variance over runs", table(header, variances, 2))


def _filtered(runs: Array, statistic: Callable[..., Array | float], style: Callable[[float], str]) -> list[str]:
    kept = runs[runs[:, 1] <= 2.0 * runs[:, 0], 1]
    return [style(float(statistic(kept))) if len(kept) else "none", str(len(kept))]


def _variance(values: Array) -> Array:
    # Taken about the first run, so that identical runs give exactly zero.
    return (values - values[0]).var(axis=0)


def _error(value: float) -> str:
    return f"{value:.4f}"


def _spread(value: float) -> str:
    return "0" if value == 0.0 else f"{value:.1e}" if value < 1e-3 else f"{value:.4f}"


def _add_defaults(
    page: Page, experiment: Experiment, errors: Mapping[Setup, Array], X: pd.DataFrame, y: pd.Series
) -> None:
    fixed, chosen = (setup.model(0).fit(X, y) for setup in experiment.defaults[-2:])
    layer = chosen.hidden_
    assert isinstance(layer, ContextRBF)
    rows = [
        [
            setup.method,
            setup.init,
            setup.size if setup.shape else f"{layer.n_contexts_} × {layer.n_clusters_}, chosen",
            *map(_error, (*errors[setup].mean(axis=0), errors[setup][:, 1].max())),
            _spread(_variance(errors[setup])[1]),
        ]
        for setup in experiment.defaults
    ]
    page.section(
        "The paper's open problems",
        "The paper asks for a better start and a way to choose the size. The divisive start uses no seed, and the last "
        'row cross-validates its size within the training rows. Every row has the default `ridge="auto"`.',
        table(["Method", "Start", "Size", "Train, mean", "Test, mean", "Test, worst", "Test, variance"], rows, 3),
    )
    page.figure(plot_contexts(fixed, X, y), "contexts", "The contexts and their clusters on the training rows")


def _add_kernel_machine(page: Page, experiment: Experiment, errors: Mapping[Setup, Array]) -> None:
    shown = {f"{CONTEXT}, size chosen": experiment.defaults[-1], _KERNEL_MACHINE.method: _KERNEL_MACHINE}
    rows = [
        [name, len(errors[setup]), *map(_error, (*errors[setup].mean(axis=0), errors[setup][:, 1].max()))]
        for name, setup in shown.items()
    ]
    page.section(
        "Beside our default model",
        "The default kernel machine is not one of the paper's methods. It has the same rows here, and is not tuned.",
        table(["Model", "Runs", "Train, mean", "Test, mean", "Test, worst"], rows),
    )


@styled
def _plot_runs(experiment: Experiment, errors: Mapping[Setup, Array]) -> Figure:
    random, _, context = experiment.mean
    shown = [(random.setup, random), (context.setup, context), (experiment.defaults[-2], context)]
    figure = new_figure(9.0, 6.6)
    panels = figure.subplots(3, 2, sharex=True, sharey="col")
    letters = iter("abcdef")
    for (setup, printed), pair in zip(shown, panels, strict=True):
        sides = zip(("Training", "Test"), errors[setup].T, (printed.train, printed.test), (BLUE, ORANGE), strict=True)
        for ax, (side, values, paper, colour) in zip(pair, sides, strict=True):
            ax.plot(np.arange(1, len(values) + 1), values, ".-", color=colour, lw=0.6, ms=4)
            ax.axhline(paper, color=GREY, ls="--", lw=1.0)
            ax.set_title(f"({next(letters)}) {side} error of {setup.method}, {setup.size}, {setup.init} start")
        pair[0].set_ylabel("RMSE")
    for ax in panels[-1]:
        ax.set_xlabel("Run")
    return figure
