"""Tables I-IV of Chatzis, Korkinof and Demiris on the 1HNBKM."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import root_mean_squared_error

from ..linalg.arrays import Array
from . import datasets, protocols
from .comparators import COMPARATORS, DEFAULT, ONE_AGAINST_REST, PUBLISHED, SET_UP, paper_model
from .journal import Journal
from .page import Page, bullets, table
from .protocols import Split

Step = Callable[[int, int], None]

CITATION = 'Chatzis, Korkinof and Demiris, "The One-Hidden Layer Non-parametric Bayesian Kernel Machine"'
AUDIO_CAVEAT = (
    "The table is not the paper's: it has the same eight classes, but 68 other features and 152 to 480 rows a class "
    "instead of 490. Neighbouring rows probably share a film, which flatters every model."
)
_METHODS = (PUBLISHED, *COMPARATORS, DEFAULT)
_QUICK_RUNS, _QUICK_ROWS = 2, 150


@dataclass(frozen=True)
class Study:
    """One table, or one row of Table I."""

    heading: str
    split: Callable[[int], Split]
    n_runs: int
    n_units: int
    printed: Sequence[tuple[float, float]]
    """The paper's mean and deviation for the 1HNBKM, then for each comparator."""
    has_classes: bool = True
    other_units: Mapping[str, int] = field(default_factory=dict)
    printed_training: Sequence[tuple[float, float]] = ()

    def errors(self, method: str, run: int, quick: bool) -> list[float]:
        """On the test rows and, where the paper gives that too, on the training rows."""
        split = self.split(run).shrunk(_QUICK_ROWS) if quick else self.split(run)
        model = paper_model(
            method, self.has_classes, self.other_units.get(method, self.n_units), split.X_train.shape[1], run
        )
        model.fit(split.X_train, np.asarray(split.y_train))
        parts = [(split.X_test, split.y_test), (split.X_train, split.y_train)][: 1 + bool(self.printed_training)]
        if self.has_classes:
            return [100.0 * float((model.predict(X) != np.asarray(y)).mean()) for X, y in parts]
        return [float(root_mean_squared_error(y, model.predict(X))) for X, y in parts]

    def cell(self, mean: float, deviation: float) -> str:
        digits = 1 if self.has_classes else 4
        return f"{mean:.{digits}f} ({deviation:.{digits}f})"


def _reproduce(
    folder: Path,
    name: str,
    title: str,
    studies: Sequence[Study],
    protocol: str,
    caveats: Sequence[str],
    quick: bool,
    step: Step | None,
) -> Path:
    page, journal = Page(folder, name, title, quick), Journal(folder, name, f"{quick} {protocol}")
    measure = "the percentage of test rows misclassified" if studies[0].has_classes else "the RMSE on the test rows"
    page.add(f"From {CITATION}. {protocol} Figures are {measure}: the mean over runs, with its standard deviation.")
    runs = [_QUICK_RUNS if quick else study.n_runs for study in studies]
    done = 0
    for study, n_runs in zip(studies, runs, strict=True):
        errors: dict[str, list[list[float]]] = {method: [] for method in _METHODS}
        for run, method in product(range(n_runs), _METHODS):
            errors[method].append(
                journal.result(f"{study.heading}/{method}/{run}", partial(study.errors, method, run, quick))
            )
            done += 1
            if step:
                step(done, len(_METHODS) * sum(runs))
        results = {method: np.array(values) for method, values in errors.items()}
        page.section(f"{study.heading} ({n_runs} runs)", _table(study, results), bullets(_claims(study, results)))
    page.section("Where this differs from the paper", bullets([*caveats, *SET_UP]))
    path = page.write()
    journal.close()
    return path


def _table(study: Study, results: dict[str, Array]) -> str:
    header, rows = ["Method", "Paper", "Ours"], []
    for position, (method, errors) in enumerate(results.items()):
        row = [method]
        for column, printed in enumerate(filter(None, (study.printed, study.printed_training))):
            row.append("" if method == DEFAULT else study.cell(*printed[position]))
            row.append(study.cell(errors[:, column].mean(), errors[:, column].std(ddof=1)))
        rows.append(row)
    return table(header + ["Paper, training rows", "Ours, training rows"] * bool(study.printed_training), rows)


def _claims(study: Study, results: dict[str, Array]) -> list[str]:
    """Each claim is judged by paired differences between runs, at two standard errors."""
    errors = {method: values[:, 0] for method, values in results.items()}

    def standing(method: str, rival: str) -> int:
        gaps = errors[rival] - errors[method]
        return int(np.sign(gaps.mean())) if abs(gaps.mean()) > 2.0 * gaps.std(ddof=1) / np.sqrt(len(gaps)) else 0

    def record(method: str) -> str:
        groups = {
            words: [rival for rival in COMPARATORS if standing(method, rival) == sign]
            for sign, words in ((1, "beats"), (0, "ties with"), (-1, "loses to"))
        }
        return "; ".join(f"{words} {', '.join(rivals)}" for words, rivals in groups.items() if rivals)

    ours, (printed, deviation) = errors[PUBLISHED].mean(), study.printed[0]
    is_ahead = all(standing(PUBLISHED, rival) == 1 for rival in COMPARATORS)
    outcome = "reproduces" if is_ahead else "does not reproduce"
    return [
        f"The paper's figure for the 1HNBKM is **{'reached' if ours <= printed + deviation else 'not reached'}**, "
        "allowing one of its standard deviations.",
        f"The claim that it beats every comparator **{outcome}**: it {record(PUBLISHED)}.",
        f"Our default {record(DEFAULT)}.",
    ]


def reproduce_audio_scenes(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    X, y = datasets.load_audio_scenes()
    printed = {
        2: (50, [(3.329, 0.60), (4.589, 1.26), (4.589, 1.26), (4.777, 1.25), (5.159, 1.27), (5.150, 1.61)]),
        4: (50, [(11.281, 0.39), (13.702, 1.94), (13.702, 1.94), (11.920, 0.45), (15.307, 1.60), (13.186, 1.62)]),
        8: (100, [(18.476, 0.89), (30.429, 1.23), (30.429, 1.23), (28.320, 1.12), (39.252, 1.35), (25.527, 1.56)]),
    }
    studies = [
        Study(
            f"{count} classes, {n_units} units",
            partial(protocols.audio_split, X, y, count),
            2 * protocols.AUDIO_FOLDS,
            n_units,
            row,
        )
        for count, (n_units, row) in printed.items()
    ]
    caveats = [
        AUDIO_CAVEAT,
        "The 4-fold split is repeated twice, not 25 times, which would take hours.",
        ONE_AGAINST_REST,
    ]
    protocol = "Each run is one fold of a 4-fold split. The paper gives BELM's figures as equal to the ELM's."
    return _reproduce(folder, "audio-scenes", "Audio scenes: Table I", studies, protocol, caveats, quick, step)


def reproduce_songs(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    songs = datasets.load_songs()
    printed = [(39.06, 1.03), (41.92, 1.38), (41.92, 1.38), (40.81, 1.09), (43.44, 1.63), (51.91, 1.28)]
    study = Study("Three decades, 250 units", partial(protocols.song_split, songs), 10, 250, printed)
    protocol = "Each run draws the songs afresh. The paper gives BELM's figures as equal to the ELM's."
    return _reproduce(
        folder,
        "songs",
        "Song decades: Table II",
        [study],
        protocol,
        [song_caveat(songs), ONE_AGAINST_REST],
        quick,
        step,
    )


def song_caveat(songs: datasets.Songs) -> str:
    if songs.is_test is not None:
        return "Up to 1,000 songs a class are drawn from each side of the official split, from the paper's years."
    return (
        "Only extracts of the song table were at hand. A class has 640 songs, from 1980-89, 1993-97 or 2008-10, split "
        "75/25 at random, so an artist can be on both sides. The paper has 1,000 from three years each, on the "
        "official split."
    )


def reproduce_california(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    printed = [
        (0.0808, 0.0014),
        (0.1267, 0.0033),
        (0.1101, 0.0021),
        (0.0104, 0.0008),
        (0.1180, 0.0011),
        (0.1285, 0.0026),
    ]
    split = partial(protocols.california_split, *datasets.load_california())
    study = Study("10 units; 80 for ELM and 30 for BELM", split, 5, 10, printed, False, {"ELM": 80, "BELM": 30})
    caveats = [
        "The paper prints 0.0104 for the GP, which would beat its claimed winner eightfold; it probably means 0.104. "
        "It also counts 20,460 rows, where the table has 20,640.",
        "There are 5 runs, not 50, which would take over an hour.",
        "At 8,000 rows neither 1HNBKM is exact: both learn in batches, and condition on blocks or inducing points.",
    ]
    protocol = "Each run trains on 8,000 random rows, with the target scaled to [0, 1]."
    return _reproduce(folder, "california", "California housing: Table III", [study], protocol, caveats, quick, step)


def reproduce_pima(folder: Path, *, quick: bool = False, step: Step | None = None) -> Path:
    printed = [(20.88, 1.52), (22.43, 2.85), (22.43, 2.85), (21.73, 1.65), (22.69, 2.35), (25.27, 3.2)]
    training = [(21.77, 1.04), (21.32, 1.18), (21.32, 1.18), (21.49, 1.05), (21.24, 0.91), (13.37, 1.7)]
    study = Study(
        "20 units", partial(protocols.pima_split, *datasets.load_pima()), 50, 20, printed, printed_training=training
    )
    caveats = [
        "The paper prints success rates, shown here as errors. Its 1HNBKM errs less on test rows than on training rows."
    ]
    return _reproduce(
        folder, "pima", "Pima diabetes: Table IV", [study], "Each run is a random 75/25 split.", caveats, quick, step
    )
