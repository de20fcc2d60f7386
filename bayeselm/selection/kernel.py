"""1HNBKM: a Gaussian process over the hidden states, exact or approximated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..data.frames import listing
from ..errors import InputError
from ..kernels.stationary import KERNELS
from ..linalg.sums import Spectrum
from ..solvers.exact import ExactPosterior
from ..solvers.memory import available_bytes, exact_fit_bytes, require_room_for_exact_fit
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.posterior import KernelPrior, Posterior
from ..solvers.weight_space import LinearPosterior, NystromFeatures
from .bayesian import checked, copies_note, finished, pose
from .linear import fit_linear
from .one_part import FIRST_KERNEL, learn
from .training import LEARNING_ROWS, Options, Readout, Training
from .validation import best_validated, better_noise_floor

APPROXIMATIONS = ("auto", "exact", "neighbors", "inducing")
MOST_EXACT_ROWS = 5_000
DEFAULT_SIZES = {"neighbors": 64, "inducing": 2_000}
_FEWEST_ROWS_TO_CALIBRATE = 500


def fit_kernel(training: Training, options: Options, kernel: str, approximation: str, size: int | None) -> Readout:
    if kernel not in (names := ("auto", *KERNELS, "linear")):
        raise InputError(f"kernel must be one of {listing(names, most=len(names))}; got {kernel!r}.")
    if approximation not in APPROXIMATIONS:
        raise InputError(f"approximation must be one of {listing(APPROXIMATIONS)}; got {approximation!r}.")
    if size is not None and approximation not in DEFAULT_SIZES:
        raise InputError('approximation_size needs approximation="neighbors" or "inducing".')
    if kernel == "linear":
        return fit_linear(training, options)
    options, methods = checked(options, training), _methods(training, approximation)
    given = training.sample.at_most(LEARNING_ROWS)
    if approximation == "exact" and training.everything is not None:
        given = training.everything()
    rows = given.without_copies()
    problem = pose(training, rows, FIRST_KERNEL if kernel == "auto" else kernel, options)
    problem, optimum = learn(problem, options.relevance, choose_kernel=kernel == "auto")

    def candidates() -> Iterator[Readout]:
        prior = KernelPrior.of(training.hidden, problem.kernel, optimum.point, problem.spread, rows)
        for method, posterior in _posteriors(training, prior, methods, size):
            yield Readout(posterior, optimum.point, problem.spread, problem.kernel, method, graph_rows=len(given))

    # Rows that the hyperparameters never saw judge the approximations and calibrate the winner's variance.
    unseen = training.sample[~np.isin(training.sample.positions, given.positions)].at_most(
        _validation_rows(training.count)
    )
    was_chosen, best = len(methods) > 1, None
    if len(unseen) >= _FEWEST_ROWS_TO_CALIBRATE:
        best = best_validated(candidates(), unseen)
        if not training.are_classes and (floor := better_noise_floor(best, unseen)) is not None:
            problem, methods = (
                replace(problem, spread=replace(problem.spread, floor=floor)),
                (best.readout.approximation,),
            )
            optimum = problem.solve([optimum.point], is_close=True, tolerance=0.05)
            best = best_validated(candidates(), unseen)
    elif was_chosen or (size is not None and size < training.count):
        best = best_validated(candidates(), given)

    readout = next(candidates()) if best is None else best.readout
    notes = copies_note(len(given) - len(rows)) + _approximation_notes(readout, training.count, was_chosen)
    is_cheap = readout.approximation != "neighbors" and training.count <= LEARNING_ROWS
    readout = replace(readout, notes=notes, n_components=100 if is_cheap else 16)
    readout = finished(readout, problem.graph(optimum.point), optimum, len(rows), options)
    return readout if best is None else replace(readout, widening=best.widening)


def _validation_rows(count: int) -> int:
    """Many, since a few large errors decide the calibration; but each costs a search of the whole table."""
    return int(np.clip(400_000_000 // count, 2_000, 10_000))


def _methods(training: Training, approximation: str) -> tuple[str, ...]:
    """The ways of conditioning to try, or an error if the one asked for cannot be had."""
    n_groups = 1 if training.are_classes else training.sample.Y.shape[1]
    if training.everything is None:
        if approximation in ("exact", "neighbors"):
            raise InputError(
                f'approximation="{approximation}" keeps every row in memory; for a table that is streamed or on '
                'a cluster, use "inducing".'
            )
        return ("inducing",)
    if approximation == "exact":
        require_room_for_exact_fit(training.count, n_groups)
    if approximation != "auto":
        return (approximation,)
    is_cheap = training.count <= MOST_EXACT_ROWS and exact_fit_bytes(training.count, n_groups) < available_bytes()
    return ("exact",) if is_cheap else ("neighbors", "inducing")


def _posteriors(
    training: Training, prior: KernelPrior, methods: tuple[str, ...], size: int | None
) -> Iterator[tuple[str, Posterior]]:
    for method in methods:
        if method == "inducing":
            yield method, _inducing(training, prior, size or DEFAULT_SIZES[method])
            continue
        assert training.everything is not None
        rows = training.everything()
        if method == "exact":
            yield method, ExactPosterior.of(prior, rows.Z, rows.Y)
        else:
            yield method, NeighbourPosterior(prior, rows.Z, rows.Y, size or DEFAULT_SIZES[method])


def _inducing(training: Training, prior: KernelPrior, size: int) -> LinearPosterior:
    """A Bayesian linear readout on Nyström features, which needs only one pass of sums over the table."""
    candidates = training.sample.at_most(max(2 * size, LEARNING_ROWS)).Z
    features = NystromFeatures.choose(prior.states, prior.kernel, candidates, size)
    origin = np.concatenate([np.zeros(features.width), prior.centre])
    spectrum = Spectrum.of(training.sums(features), len(prior.centre), origin)
    return LinearPosterior(features, spectrum, prior.ridge, prior.noise_variance, np.zeros_like(prior.ridge))


def _approximation_notes(readout: Readout, count: int, was_chosen: bool) -> tuple[str, ...]:
    notes = []
    if readout.graph_rows < count:
        notes.append(f"Hyperparameters were learned on {readout.graph_rows:,} of the {count:,} rows.")
    posterior = readout.posterior
    if isinstance(posterior, NeighbourPosterior):
        notes.append(f"Each prediction is conditioned on its {posterior.size:,} nearest training rows")
    if isinstance(posterior, LinearPosterior):
        notes.append(f"All rows are summarised by {posterior.features.width:,} inducing points")
    if readout.approximation != "exact":
        notes[-1] += ", the approximation that validated better." if was_chosen else "."
    return tuple(notes)
