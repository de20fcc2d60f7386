"""1HNBKM: a Gaussian process over the hidden states, exact or approximated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..kernels.base import Kernel
from ..linalg.sums import Spectrum
from ..readouts.gaussian import GaussianPosterior, GaussianReadout
from ..solvers.exact import ExactPosterior
from ..solvers.hyperparameters import noise_variance
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.posterior import KernelPrior
from ..solvers.weight_space import LinearPosterior, NystromFeatures
from . import approximations
from .approximations import DEFAULT_SIZES, FEWEST_ROWS_TO_CALIBRATE, approximation_notes, validation_rows
from .bayesian import affordable, copies_note, finished, pose
from .one_part import learn
from .training import LEARNING_ROWS, Options, Training
from .validation import best_validated, better_noise_floor


def fit_kernel(training: Training, options: Options, kernel: Kernel, choose_kernel: bool) -> GaussianReadout:
    options, size = affordable(options, training), options.approximation_size
    n_factors = 1 if training.are_classes else training.sample.Y.shape[1]
    methods, given = approximations.methods(training, options.approximation, n_factors), training.subset(LEARNING_ROWS)
    if options.approximation == "exact" and training.everything is not None:
        given = training.everything()
    rows = given.without_copies()
    problem, optimum = learn(pose(training, rows, kernel, options), options.relevance, choose_kernel)

    positions = training.everything().positions if training.everything and training.has_gaps else None

    def candidates() -> Iterator[GaussianReadout]:
        prior = KernelPrior.of(training.hidden, problem.kernel, optimum.point, problem.spread, rows)
        for method, posterior in _posteriors(training, prior, methods, size):
            yield GaussianReadout(
                posterior=posterior,
                point=optimum.point,
                spread=problem.spread,
                kernel=problem.kernel.name,
                approximation=method,
                graph_rows=len(given),
                positions=positions,
            )

    # Rows that the hyperparameters never saw judge the approximations and calibrate the winner's variance.
    unseen = training.sample[~np.isin(training.sample.positions, given.positions)].at_most(
        validation_rows(training.count)
    )
    was_chosen, best = len(methods) > 1, None
    if len(unseen) >= FEWEST_ROWS_TO_CALIBRATE:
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
    notes = copies_note(len(given) - len(rows)) + _notes(readout, training.count, was_chosen)
    is_cheap = readout.approximation != "neighbors" and training.count <= LEARNING_ROWS
    readout = replace(readout, notes=notes, n_components=100 if is_cheap else 16)
    readout = finished(readout, problem.graph(optimum.point), optimum, len(rows), options)
    return readout if best is None else replace(readout, widening=best.widening)


def _posteriors(
    training: Training, prior: KernelPrior, methods: tuple[str, ...], size: int | None
) -> Iterator[tuple[str, GaussianPosterior]]:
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
    candidates = training.subset(max(2 * size, LEARNING_ROWS)).Z
    features = NystromFeatures.choose(
        prior.covariance.terms[0].states, prior.covariance.terms[0].kernel, candidates, size
    )
    origin = np.concatenate([np.zeros(features.width), prior.centre])
    spectrum = Spectrum.of(training.sums(features), len(prior.centre), origin)
    return LinearPosterior(features, spectrum, prior.ridge, prior.noise_variance, np.zeros_like(prior.ridge))


def _notes(readout: GaussianReadout, count: int, was_chosen: bool) -> tuple[str, ...]:
    posterior, size = readout.posterior, 0
    if not isinstance(posterior, ExactPosterior):
        size = posterior.size if isinstance(posterior, NeighbourPosterior) else posterior.features.width
    notes = approximation_notes(readout.approximation, size, readout.graph_rows, count, was_chosen)
    if (raised := posterior.noise_variance / noise_variance(readout.point, readout.spread)).max() > 1.5:
        notes += (
            f"The noise was raised {np.sqrt(raised.max()):,.0f}-fold, since so many close rows need more to be solved.",
        )
    return notes
