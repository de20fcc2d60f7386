"""From training rows to a fitted Bayesian readout: the likelihood, the parts and their scales, then all the rows."""

from dataclasses import replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..data.rows import EncodedRows
from ..errors import warn
from ..likelihoods.base import Likelihood
from ..likelihoods.classes import Categorical, ClassLikelihood
from ..likelihoods.continuous import Continuous, Gaussian
from ..likelihoods.observations import Cavities
from ..priors import chosen_priors, speak_of_the_gaussian
from ..readouts.base import Readout
from ..readouts.latent import LatentReadout
from ..solvers.covariance import Design
from ..stages import stage
from .approximations import MOST_EXACT_ROWS, check_approximation, methods
from .averaging import MOST_ROWS_TO_AVERAGE, averaging
from .bayesian import MOST_INPUTS_FOR_RELEVANCE, PAPER_PARAMETERS, checked, copies_note
from .candidates import MOST_CLASSES_FOR_EP, evident_rows, families, named_likelihood, prepared, require_possible
from .conditioning import conditioned
from .groups import with_varying_group_spread, without_negative_power
from .kernel import fit_kernel
from .likelihood import ROUGH_TOLERANCE, best_likelihood, with_varying_noise, without_rounding
from .linear import fit_linear
from .outliers import doubted_rows, with_tails_if_needed
from .parts import with_best_kernel, with_short_scales, with_smooth_start, without_idle_parts
from .rehearsal import open_route, planned
from .stacking import with_forest
from .targets import for_each_target
from .training import LEARNING_ROWS, Options, Training, representative
from .trial import Trial, as_readout

PILOT_ROWS = 700
"""Choices are made on this many rows, unless the table has few more."""
FINAL_TOLERANCE, PILOT_TOLERANCE = 0.1, 1.5


def fit_bayesian(training: Training, design: Design, options: Options) -> Readout:
    check_approximation(options.approximation, options.approximation_size)
    options = checked(options)
    named = named_likelihood(options.likelihood, training.are_classes)
    if named is None and speak_of_the_gaussian(options.priors):
        named = Gaussian()
    is_plain = type(named) is Gaussian and not named.ties and options.varying_noise is not True
    if is_plain and _suits_the_paper(training, design):
        return _fit_paper(training, design, options)
    if training.sample.Y.shape[1] > 1 and not training.are_classes:
        return for_each_target(training, lambda own: fit_bayesian(own, design, options))
    if is_plain and len(design.parts) == 1:
        options = replace(options, varying_noise=False)
    if not design.parts[0].kernel.is_linear:
        methods(training, options.approximation, 1)  # Refuses now what it would refuse after the search.
    if named is not None:
        require_possible(named, evident_rows(training))
    candidates = [prepared(each, training) for each in ([named] if named else families(training))]
    notes: tuple[str, ...] = ()
    if named is None and training.are_classes and isinstance(candidates[0], Gaussian):
        notes = (f"With over {MOST_CLASSES_FOR_EP} classes, the labels were fitted by regression on their indicators.",)
        if _suits_the_paper(training, design):
            return _noted(_fit_paper(training, design, options), notes)

    given = _learning_rows(training, candidates[0], options.approximation)
    rows = given.distinct(training.are_classes)
    trial = _choose(training, design, options, rows, candidates, is_auto=named is None)
    is_plain = type(trial.likelihood) is Gaussian and trial.likelihood.is_plain and trial.noise is None
    if is_plain and _suits_the_paper(training, design):
        return _fit_paper(training, design, options)
    route = None
    if len(trial.rows) < training.count:
        trial, route = planned(trial, training, design, options, is_auto=named is None)
        if not route.needs_more_rows:
            given = rows = trial.rows
        if named is None and isinstance(trial.likelihood, Continuous) and not training.are_classes:
            trial = with_tails_if_needed(trial, as_readout(trial), evident_rows(training))
    trial = _refined(trial, design, rows, FINAL_TOLERANCE if len(given) == training.count else PILOT_TOLERANCE)
    if trial.complaint:
        warn(trial.complaint, ConvergenceWarning)
    notes += copies_note(len(given) - len(rows)) + _choice_notes(trial, named is None and not training.are_classes)
    readout = replace(as_readout(trial), graph_rows=len(given), notes=notes)
    route = route or open_route(trial, training, options.approximation)
    readout = conditioned(readout, training, options.approximation_size, route)
    return _finished(readout, trial, training, design, options)


def _learning_rows(training: Training, likelihood: Likelihood, approximation: str) -> EncodedRows:
    """Fewer for many classes: each has its own factorisations, and also its own evidence about the scales."""
    n_outputs = training.sample.Y.shape[1]
    n_latents = n_outputs + 1 if isinstance(likelihood, Categorical) and n_outputs > 1 else 1
    most = max(int(LEARNING_ROWS / n_latents**0.6), PILOT_ROWS)
    rows = training.subset(training.count if approximation == "exact" else most)
    return rows if rows.groups is None or training.are_classes else training.sample.whole_groups(len(rows))


def _finished(readout: LatentReadout, trial: Trial, training: Training, design: Design, options: Options) -> Readout:
    """With its doubted rows, the uncertainty of its hyperparameters, and any forest."""
    if not training.are_classes:
        readout = replace(readout, doubted=doubted_rows(readout, evident_rows(training)))
        readout = readout if options.varying_noise is False else with_varying_group_spread(readout)
    if options.inference == "nuts":
        from ..inference.sampling import sample

        graph = as_readout(trial).graph(training.coords)
        chains = sample(graph, options.sampler_kwargs, options.progress, options.seed)
        return _noted(replace(readout, chains=chains, n_components=40), _sampling_notes(trial, readout.is_whole))
    if readout.is_whole and len(trial.rows) <= MOST_ROWS_TO_AVERAGE:
        readout = averaging(readout, trial)
    if design.may_add_forest and isinstance(readout.likelihood, ClassLikelihood):
        return with_forest(readout, training, options.seed)
    return readout


def _suits_the_paper(training: Training, design: Design) -> bool:
    """Whether the papers' model, with its shortcuts for rows of equal precision, can take these rows."""
    rows = training.sample
    is_uniform = rows.weights is None and rows.groups is None and rows.exposure is None
    return len(design.parts) == 1 and is_uniform and not np.isnan(rows.Y).any()


def _fit_paper(training: Training, design: Design, options: Options) -> Readout:
    kernel = design.parts[0].kernel
    if kernel.is_linear:
        return fit_linear(training, options)
    return fit_kernel(training, options, kernel, choose_kernel=bool(design.rival_kernels))


def _noted(readout: Readout, notes: tuple[str, ...]) -> Readout:
    return replace(readout, notes=readout.notes + notes)


def _choose(
    training: Training, design: Design, options: Options, rows: EncodedRows, candidates: list[Likelihood], is_auto: bool
) -> Trial:
    pilot = rows
    if len(rows) > 1.3 * PILOT_ROWS:
        is_grouped = rows.groups is not None and not training.are_classes
        pilot = rows.whole_groups(PILOT_ROWS) if is_grouped else representative(rows, PILOT_ROWS, training.are_classes)
    learns_relevance = options.relevance is True or (
        options.relevance == "auto" and training.hidden.n_inputs <= MOST_INPUTS_FOR_RELEVANCE
    )
    trial = Trial.first(design.parts, candidates[0], pilot, learns_relevance, {}, training.coords)
    names = dict.fromkeys([*PAPER_PARAMETERS, *trial.point])
    trial = replace(
        trial, priors=chosen_priors(options.priors, PAPER_PARAMETERS if options.priors == "flat" else names)
    )
    is_vast = trial.model.is_linear and training.count > MOST_EXACT_ROWS
    # A pilot's optimum only guides choices and starts a later search.
    trial = trial.optimised(ROUGH_TOLERANCE if pilot is rows else PILOT_TOLERANCE)
    if is_auto and not training.are_classes and (exact := without_rounding(trial)) is not trial:
        trial, is_auto = exact, False
    trial = with_short_scales(with_smooth_start(trial, None if is_vast else design.smoothest_kernel))
    if is_auto and not (training.are_classes and options.varying_noise is True):
        trial = best_likelihood(trial, candidates[1:], options.varying_noise)
        trial = without_negative_power(trial, candidates, options.varying_noise)
    if not is_auto or (options.varying_noise is True and trial.noise is None):
        trial = with_varying_noise(trial, options.varying_noise)
    return trial


def _refined(trial: Trial, design: Design, rows: EncodedRows, tolerance: float) -> Trial:
    """From the choices of a pilot to the optimum on all the rows that are learned from."""
    if design.rival_kernels:
        trial = with_best_kernel(trial.optimised(ROUGH_TOLERANCE), design.rival_kernels)
    if len(rows) > len(trial.rows):
        cavities = as_readout(trial).cavities(rows)
        stage(f"Learning the scales on {len(rows):,} rows")
        trial = with_short_scales(trial.on(rows, Cavities(*cavities)).optimised(FINAL_TOLERANCE * len(rows) / 200))
    else:
        trial = trial.optimised(tolerance)
    if design.may_drop_parts:
        trial = without_idle_parts(trial)
    if trial.noise is not None:
        trial = with_varying_noise(trial, True)
    return trial


def _choice_notes(trial: Trial, was_chosen: bool) -> tuple[str, ...]:
    likelihood, notes = trial.likelihood, []
    if was_chosen and not (type(likelihood) is Gaussian and likelihood.is_plain):
        meaning = likelihood.describe(**{name: float(trial.point[name]) for name in trial.own})
        notes.append(f"The likelihood {likelihood.name!r} was chosen: {meaning}.")
    if trial.noise is not None:
        ratio = np.exp(trial.noise.limits[1] - trial.noise.limits[0])
        notes.append(f"The noise varies from row to row: the widest is {ratio:.1f} times the narrowest.")
    return tuple(notes)


def _sampling_notes(trial: Trial, is_whole: bool) -> tuple[str, ...]:
    notes = []
    if trial.evidence.observations.exact_sites(trial.point) is None:
        notes.append(
            "NUTS sampled the hyperparameters, with the latent function integrated out approximately, by expectation "
            "propagation. pymc_model(native=True) has no such approximation."
        )
    if trial.noise is not None:
        notes.append("The way in which the noise varies was held at its best fit while sampling.")
    if not is_whole:
        notes.append("Predictions use the best hyperparameters, since each draw would need a pass over the table.")
    return tuple(notes)
