"""1HNBKM: a Gaussian process over the hidden states, exact or approximated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..numerics.arrays import Array
from ..numerics.exact_posterior import ExactPosterior
from ..numerics.kernels import KERNELS
from ..numerics.linear_posterior import LinearPosterior, NystromFeatures
from ..numerics.posterior import KernelPrior, Posterior
from ..numerics.rows import EncodedRows
from ..numerics.sums import Spectrum
from ..tables.frames import listing
from .bayesian import checked, copies_note, finished, pose
from .linear import fit_linear
from .memory import available_bytes, exact_fit_bytes, require_room_for_exact_fit
from .neighbours import NeighbourPosterior
from .selection import FIRST_KERNEL, learn
from .training import LEARNING_ROWS, Options, Readout, Training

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
    prior = KernelPrior.of(training.hidden, problem.kernel, optimum.point, problem.spread, rows)

    # Rows that the hyperparameters never saw judge the approximations and calibrate the winner's variance.
    unseen = training.sample[~np.isin(training.sample.positions, given.positions)].at_most(LEARNING_ROWS)
    judged = unseen if len(unseen) >= _FEWEST_ROWS_TO_CALIBRATE else given
    is_coarse = size is not None and size < training.count
    candidates = (
        Readout(posterior, optimum.point, problem.spread, problem.kernel, method, graph_rows=len(given))
        for method, posterior in _posteriors(training, prior, methods, size)
    )
    if len(methods) == 1 and judged is given and not is_coarse:
        readout, widening = next(candidates), None
    else:
        _, readout, widening = max((_validated(candidate, judged) for candidate in candidates), key=lambda row: row[0])
    notes = copies_note(len(given) - len(rows)) + _approximation_notes(readout, training.count, len(methods) > 1)
    readout = replace(
        readout,
        notes=notes,
        n_components=100 if readout.approximation != "neighbors" and training.count <= LEARNING_ROWS else 16,
    )
    readout = finished(readout, problem.graph(optimum.point), optimum, len(rows), options)
    return readout if widening is None else replace(readout, widening=widening)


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


def _validated(readout: Readout, rows: EncodedRows) -> tuple[float, Readout, Array]:
    """The mean leave-one-out log density of `rows`, up to a constant, at the best widening; and that widening."""
    held_out = readout.leave_one_out(rows)
    squares = ((rows.Y - held_out.means[0]) ** 2 / held_out.variances[0]).mean(axis=0)
    widening = np.maximum(squares.mean(keepdims=True) if readout.spread.n_groups == 1 else squares, 1e-6)
    return -0.5 * float(np.log(held_out.variances[0] * widening).mean()), readout, widening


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
