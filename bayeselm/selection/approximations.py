"""Which ways of conditioning a kernel machine on its rows are open, and what to tell the user of them."""

import numpy as np

from ..data.frames import listing
from ..errors import InputError
from ..solvers.memory import available_bytes, exact_fit_bytes, require_room_for_exact_fit
from .training import Training

APPROXIMATIONS = ("auto", "exact", "neighbors", "inducing")
MOST_EXACT_ROWS = 5_000
DEFAULT_SIZES = {"neighbors": 64, "inducing": 2_000}
FEWEST_ROWS_TO_CALIBRATE = 500


def check_approximation(approximation: str, size: int | None) -> None:
    if approximation not in APPROXIMATIONS:
        raise InputError(f"approximation must be one of {listing(APPROXIMATIONS)}; got {approximation!r}.")
    if size is not None and approximation not in DEFAULT_SIZES:
        raise InputError('approximation_size needs approximation="neighbors" or "inducing".')


def validation_rows(count: int) -> int:
    """Many, since a few large errors decide the calibration; but each costs a search of the whole table."""
    return int(np.clip(400_000_000 // count, 2_000, 10_000))


def methods(training: Training, approximation: str, n_factors: int) -> tuple[str, ...]:
    """The ways of conditioning to try, or an error if the one asked for cannot be had."""
    if training.everything is None:
        if approximation in ("exact", "neighbors"):
            raise InputError(
                f'approximation="{approximation}" keeps every row in memory; for a table that is streamed or on '
                'a cluster, use "inducing".'
            )
        return ("inducing",)
    if approximation == "exact":
        require_room_for_exact_fit(training.count, n_factors)
    if approximation != "auto":
        return (approximation,)
    is_cheap = training.count <= MOST_EXACT_ROWS and exact_fit_bytes(training.count, n_factors) < available_bytes()
    return ("exact",) if is_cheap else ("neighbors", "inducing")


def approximation_notes(method: str, size: int, graph_rows: int, count: int, was_chosen: bool) -> tuple[str, ...]:
    notes = [f"Hyperparameters were learned on {graph_rows:,} of the {count:,} rows."] * (graph_rows < count)
    ending = ", the approximation that validated better." if was_chosen else "."
    if method == "neighbors":
        notes.append(f"Each prediction is conditioned on its {size:,} nearest training rows{ending}")
    if method == "inducing":
        notes.append(f"All rows are summarised by {size:,} inducing points{ending}")
    return tuple(notes)
