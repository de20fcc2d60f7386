"""Figure 2 of the 1HNBKM paper: error against the number of actively chosen labels."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.model_selection import train_test_split

from ..active import ActiveLearner
from ..estimators.models import KernelMachineClassifier
from ..linalg.arrays import Array
from ..plots.comparison import plot_learning_curves
from ..plots.style import new_figure, styled
from . import datasets, protocols
from .journal import Journal
from .kernel_machine import AUDIO_CAVEAT, CITATION, Step, song_caveat
from .page import Page, bullets, table
from .protocols import Split

_MARGIN, _UNCERTAINTY, _RANDOM = "margin (eq. 23)", "mean over deviation (eq. 24)", "random choice"
_DEFAULT = "our default model, entropy"
_CRITERIA = {_MARGIN: "margin", _UNCERTAINTY: "uncertainty", "entropy": "entropy", _RANDOM: "random", _DEFAULT: "auto"}
_PAPER_MODEL: dict[str, Any] = {"likelihood": "gaussian", "kernel": "rbf", "relevance": False}
_FIRST_ROWS, _POOL_ROWS, _SCORED_EVERY = 90, 900, 10


def _curve(make_split: Callable[[int], Split], label: str, run: int, n_added: int) -> list[float]:
    """The test error, in percent, at the start and after every few labels."""
    split = make_split(run)
    X, pool, y, labels = train_test_split(
        split.X_train,
        split.y_train,
        train_size=_FIRST_ROWS,
        test_size=_POOL_ROWS,
        stratify=split.y_train,
        random_state=run,
    )
    model = KernelMachineClassifier(**({} if label == _DEFAULT else _PAPER_MODEL), random_state=run)
    learner = ActiveLearner(model, _CRITERIA[label], random_state=run).tell(X, y)
    errors = []
    for added in range(n_added + 1):
        if added % _SCORED_EVERY == 0:
            errors.append(100.0 * (1.0 - learner.model.score(split.X_test, split.y_test)))
        if added < n_added:
            rows = learner.ask(pool)
            learner.tell(pool.iloc[rows], labels.iloc[rows])
    return errors


def reproduce_active_learning(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    songs = datasets.load_songs()
    tasks = {
        "Song decades": partial(protocols.song_split, songs),
        "Audio scenes, 8 classes": partial(protocols.audio_split, *datasets.load_audio_scenes(), 8),
    }
    n_runs, n_added = (2, _SCORED_EVERY) if quick else (12, 100)
    page = Page(folder, "active-learning", "Active learning: Figure 2", quick)
    journal = Journal(folder, "active-learning", f"{quick} {len(songs.X)}")
    found: dict[str, dict[str, list[list[float]]]] = {task: {label: [] for label in _CRITERIA} for task in tasks}
    jobs = list(product(tasks, _CRITERIA, range(n_runs)))
    for done, (task, label, run) in enumerate(jobs, 1):
        found[task][label].append(
            journal.result(f"{task}/{label}/{run}", partial(_curve, tasks[task], label, run, n_added))
        )
        if step:
            step(done, len(jobs))
    curves = {task: {label: np.array(runs) for label, runs in each.items()} for task, each in found.items()}

    page.add(
        f"From {CITATION}. A model starts on {_FIRST_ROWS} rows and asks for {n_added} more, one at a time, from a "
        f"pool of {_POOL_ROWS}. Bands are two standard errors over {n_runs} runs. The paper gives its result only as "
        "a figure, so no values are quoted."
    )
    page.figure(_figure(curves, n_added), "curves", "Test error against the number of labelled rows")
    for task, each in curves.items():
        rows = [
            [label, f"{runs[:, -1].mean():.1f} ({runs[:, -1].std(ddof=1):.1f})", f"{runs[:, 1:].mean():.1f}"]
            for label, runs in each.items()
        ]
        page.section(
            task,
            table(["Criterion", "Final error, % (deviation)", "Mean error along the curve"], rows),
            bullets(_claims(each)),
        )
    caveats = [
        "The paper starts from its fully trained song model, where 100 more labels change less than the runs differ. "
        "We start small, add the audio scenes, and add entropy and random choice.",
        "The first four rows use the paper's model, one RBF kernel regressed on the classes' indicators, but with our "
        "hidden layer and priors. The last uses the kernel machine with no arguments.",
        "Equation 24 divides by σ, not σ².",
        "We name the most probable class, and not the highest score. On so few songs, a run's leave-one-out scores may "
        "show no signal. It then names the commonest class until its next refit, which makes the curves jump.",
        song_caveat(songs),
        AUDIO_CAVEAT,
    ]
    page.section("Where this differs from the paper", bullets(caveats))
    path = page.write()
    journal.close()
    return path


@styled
def _figure(curves: dict[str, dict[str, Array]], n_added: int) -> Figure:
    figure = new_figure(9.6, 3.7)
    for ax, (task, each) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
        plot_learning_curves(
            each, _FIRST_ROWS + np.arange(0, n_added + 1, _SCORED_EVERY), measure="test error, %", ax=ax
        )
        ax.set_title(task)
        ax.get_legend().remove()
    figure.legend(ax.get_lines(), list(_CRITERIA), loc="outside lower center", ncols=len(_CRITERIA))
    return figure


def _claims(curves: dict[str, Array]) -> list[str]:
    def versus(first: str, second: str) -> tuple[bool, str]:
        gaps = (curves[second] - curves[first])[:, 1:].mean(axis=1)
        error = gaps.std(ddof=1) / np.sqrt(len(gaps))
        words = (
            "no different from"
            if abs(gaps.mean()) <= 2.0 * error
            else "better than"
            if gaps.mean() > 0
            else "worse than"
        )
        return (
            gaps.mean() > 2.0 * error,
            f"{first} is {words} {second}, by {abs(gaps.mean()):.1f} ± {error:.1f} points along the curve",
        )

    holds, words = versus(_UNCERTAINTY, _MARGIN)
    outcome = "reproduces" if holds else "does not reproduce"
    against_random = [versus(label, _RANDOM)[1] for label in (_MARGIN, _UNCERTAINTY, "entropy")]
    return [
        f"The claim that equation 24 clearly beats equation 23 **{outcome}**: {words}.",
        *(f"{words[0].upper()}{words[1:]}." for words in (*against_random, versus(_DEFAULT, _MARGIN)[1])),
    ]
