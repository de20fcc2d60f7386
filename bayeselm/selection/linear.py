"""BELM: Bayesian linear regression on the hidden states."""

from dataclasses import replace

from ..data.rows import EncodedRows
from ..inference.optimise import best_start, maximise
from ..kernels.base import Linear
from ..linalg.arrays import Array
from ..linalg.sums import Spectrum
from ..model.graph import Graph
from ..readouts.gaussian import GaussianReadout
from ..solvers.covariance import Features
from ..solvers.hyperparameters import Spread
from ..solvers.linear_evidence import SpectralEvidence
from ..solvers.weight_space import LinearPosterior
from .bayesian import affordable, copies_note, finished, pose
from .one_part import learn
from .training import LEARNING_ROWS, Options, Training


def fit_linear(training: Training, options: Options) -> GaussianReadout:
    """A small table learns everything in one graph.

    A large one learns the relevance on a subset, then the amplitude and the noise from the sums of all rows.
    """
    options = affordable(options, training)
    given = training.subset(max(LEARNING_ROWS, 3 * training.hidden.units.size))
    if len(given) < training.count:
        relevance = None
        if options.relevance is not False:
            problem = pose(training, given.without_copies(), Linear(), options)
            relevance = learn(problem, options.relevance, choose_kernel=False)[1].point.get("relevance")
        features = Features(training.hidden, relevance)
        return solve_linear(training, features, Spectrum.of(training.sums(features), given.Y.shape[1]), options)

    rows = distinct_rows(given, training.hidden.units.size)
    problem, optimum = learn(pose(training, rows, Linear(), options), options.relevance, choose_kernel=False)
    features = Features(training.hidden, optimum.point.get("relevance"))
    spectrum = Spectrum.of(training.sums(features), given.Y.shape[1])
    posterior = LinearPosterior.of(features, spectrum, optimum.point, problem.spread)
    if options.inference == "nuts" and "relevance" in optimum.point:
        posterior = replace(posterior, rows=given)
    notes = copies_note(len(given) - len(rows))
    readout = GaussianReadout(
        posterior=posterior, point=optimum.point, spread=problem.spread, graph_rows=len(given), notes=notes
    )
    return finished(readout, problem.graph(optimum.point), optimum, len(rows), options)


def distinct_rows(rows: EncodedRows, n_units: int) -> EncodedRows:
    """Copies mislead a linear readout only if it has nearly enough units to pass through every row."""
    distinct = rows.without_copies()
    return distinct if len(distinct) < 4 * n_units and len(rows) <= max(LEARNING_ROWS, 3 * n_units) else rows


def solve_linear(training: Training, features: Features, spectrum: Spectrum, options: Options) -> GaussianReadout:
    """The amplitude and the noise from a spectrum of all the rows, at a fixed relevance."""
    spread = Spread.of(spectrum.target_variance, spectrum.target_origin, training.are_classes)
    problem = pose(training, training.sample.at_most(LEARNING_ROWS), Linear(), options, spread)
    starts = problem.starts()
    graph = best_start(
        Graph(SpectralEvidence(spectrum, spread), problem.parameters(starts[0]), starts[0], training.coords), starts
    )
    optimum = maximise(graph, tolerance=1e-6)
    fixed: dict[str, Array] = {} if features.relevance is None else {"relevance": features.relevance}
    posterior = LinearPosterior.of(features, spectrum, optimum.point, spread)
    notes = ("The inputs' relevance was learned on a subset of the rows.",) * len(fixed)
    readout = GaussianReadout(
        posterior=posterior, point=optimum.point | fixed, spread=spread, graph_rows=int(spectrum.count), notes=notes
    )
    return finished(readout, graph, optimum, int(spectrum.count), options)
