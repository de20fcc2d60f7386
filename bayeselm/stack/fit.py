"""One Bayesian fit: propose some members, fit each, hold rows out, then weigh and calibrate."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ..budget import Budget
from ..errors import InputError
from ..gp.search import CLEAR_GAIN
from ..kernels.stationary import RBF
from ..likelihoods.base import Likelihood
from ..likelihoods.interval import Interval
from ..likelihoods.observations import SCATTER, with_scatter
from ..likelihoods.warped import FlexibleBaseline
from ..members.base import Member
from ..members.bayesian import SETTLED, BayesianMember
from ..members.boosting import grow_boosted
from ..members.differences import RelativeDifferences
from ..members.forest import grow_forest
from ..members.memory import check_approximation
from ..members.per_target import for_each_target
from ..priors import FLAT, require_used
from ..stages import end_stages, stage
from ..table.rows import EncodedRows
from ..table.support import Support
from ..training import Training
from .calibration import best_widening
from .candidates import Candidate, learning_rows, pilot_rows
from .kernels import clock_of, is_one_series, main_kernel, simpler_kernels
from .losses import Loss, stacking_loss
from .outliers import Outlying, incredible_rows, outlying_rows
from .plan import Plan
from .priors import known_directions
from .proposals import Proposal, named_likelihood, other_proposals, require_possible, robust_proposal
from .reweighing import weighed_for_known_groups, weighed_for_later
from .shocks import with_rare_shocks
from .stack import Stack
from .weights import best_weights, stack_of


def fit_bayesian(training: Training, plan: Plan, seed: int) -> Member:
    rows, likelihood = training.evident_rows, named_likelihood(plan.likelihood, training)
    if rows.Y.shape[1] > 1 and not training.are_classes and not _shares_one_kernel(training, plan):
        return for_each_target(training, lambda own: fit_bayesian(own, plan, seed))
    if rows.censored is not None and rows.censored.all():
        raise InputError(
            "Every row is censored, so none shows where the true values lie; check that censored marks the right rows."
        )
    if not plan.is_linear:
        check_approximation(training, plan.approximation)
    stage("Fitting a pilot", 0.15)
    if likelihood is not None:
        return _under_named_likelihood(likelihood, training, plan, seed)
    candidates, outlying = propose(training, plan)
    usual = training.without(outlying.positions)
    stack = _stacked(candidates, usual, plan, seed) if plan.is_stacked else _best_alone(candidates, usual, plan, seed)
    training = training.without(outlying.lone.positions)
    if len(outlying.rare):
        stack = with_rare_shocks(stack, outlying.rare, training)
    fitted = replace(stack.unwrapped(), support=training.support)
    if not len(lone := outlying.lone):
        return fitted
    return replace(fitted, outliers=lone.positions, omission=float((lone.Y - fitted.mean(lone.inputs)).sum()))


def _shares_one_kernel(training: Training, plan: Plan) -> bool:
    """Whether several targets are one model, as in the papers."""
    rows, has_trend = training.evident_rows, known_directions(plan.monotonic_cst, training).any()
    return plan.is_papers and not (plan.varying_noise or has_trend or rows.groups is not None or np.isnan(rows.Y).any())


# The candidates


def propose(training: Training, plan: Plan) -> tuple[list[Candidate], Outlying]:
    """The candidates, fitted to a pilot of the usual rows; and the rows that the most forgiving one sets apart."""
    robust, pilot, outlying = _most_forgiving(training, plan)
    training = training.without(outlying.positions)
    first = robust.simplified(training, plan)
    # The pilots are most of a small table's fit.
    share = max(0.8 * len(pilot) / training.count, 0.15)
    stage("Trying other likelihoods", 0.7 * share)
    as_proposed = [
        Candidate.piloted(robust.gp.prior.covariance, proposal, pilot, training, plan, guide=robust)
        for proposal in other_proposals(training, robust.proposal)
        if not (proposal.likelihood.is_gaussian and first.gp.likelihood.is_gaussian)
        and (not plan.varying_noise or proposal.likelihood.for_targets(pilot.Y).scale)
    ]
    others = [each.simplified(training, plan) for each in as_proposed]
    # The first may have become normal too, but allows for rounding and piles.
    others = [replace(each, name=f"plain {each.name}") if each.name == first.name else each for each in others]
    if plan.is_stacked and not plan.is_linear and training.encoder.has_inputs:
        stage("Trying simpler kernels", share)
        curves = [each for each in others if each.name == FlexibleBaseline.name]
        is_curved = curves and curves[0].gp.log_evidence > first.gp.log_evidence + CLEAR_GAIN
        others += _with_simpler_kernels(curves[0] if is_curved else first, pilot, training, plan)
    require_used(plan.priors, [each.gp.parameters for each in (robust, *as_proposed, first, *others)])
    return [first, *others], outlying


def _with_simpler_kernels(first: Candidate, pilot: EncodedRows, training: Training, plan: Plan) -> list[Candidate]:
    linear_kernel, smooth_kernel = simpler_kernels(plan, training)
    # A kernel that the first candidate made no use of has learned nothing there, so it starts afresh.
    smooth = Candidate.piloted(smooth_kernel, first.proposal, pilot, training, plan, rivals=[RBF()])
    if is_one_series(plan, training):  # Its first kernel is the linear one already.
        return [replace(smooth, name="smooth")]
    linear = Candidate.piloted(linear_kernel, first.proposal, pilot, training, plan, guide=first)
    return [replace(linear, name="linear"), replace(smooth, name="smooth")]


def _most_forgiving(training: Training, plan: Plan) -> tuple[Candidate, EncodedRows, Outlying]:
    """The first candidate; the pilot without the rows that it sets apart; and those rows."""
    kernel, pilot = main_kernel(plan, training), pilot_rows(training, plan)
    first = Candidate.piloted(kernel, robust_proposal(training), pilot, training, plan, rivals=plan.rival_kernels)
    if training.are_classes:
        return first, pilot, Outlying(pilot[:0], pilot[:0])
    outlying = outlying_rows(BayesianMember.of(first.gp), first.proposal, training)
    if len(outlying.positions):
        training, pilot = training.without(outlying.positions), pilot.without(outlying.positions)
        first = Candidate.piloted(kernel, robust_proposal(training), pilot, training, plan, first, plan.rival_kernels)
    if outlying.has_far_group and (light_tails := first.proposal.simplified):
        # Heavy tails would put that group down to noise, and held-out groups cannot show the mistake.
        first = Candidate.piloted(kernel, light_tails, pilot, training, plan, rivals=plan.rival_kernels)
    return first, pilot, outlying


def _loss_on_pilot(candidates: list[Candidate], training: Training) -> Loss:
    rows = max((each.gp.rows for each in candidates), key=len)
    forecasts = [each.on_pilot().within(training.support).held_out(rows) for each in candidates]
    return stacking_loss(forecasts, rows, training.are_classes)


def _held_out_rows(training: Training, plan: Plan, members: Iterable[BayesianMember]) -> EncodedRows:
    """Rows that every member knows one by one, as far as there are any."""
    if len(rows := learning_rows(training, plan)) == training.count:
        return rows
    if min(len(each.posterior.positions) for each in members) < 0.9 * len(training.sample):
        return training.subset(3 * Budget.learning_rows)
    return training.sample.whole_groups(Budget.held_out_rows)


# A stack


def _stacked(candidates: list[Candidate], training: Training, plan: Plan, seed: int) -> Stack:
    obstacle = None if plan.is_linear else _what_trees_cannot_honour(training, plan)
    has_trees = not (plan.is_linear or obstacle)
    candidates = _survivors(candidates, training, has_trees)
    bayesian = {
        each.name: each.on_table(training, plan, 0.15 + 0.65 * (k + 1) / len(candidates)).within(training.support)
        for k, each in enumerate(candidates)
    }
    # The trees take the rows at the precisions that the first member has learned.
    if SCATTER in (point := next(iter(bayesian.values())).point):
        weighted = training.mapped(lambda rows: replace(rows, weights=with_scatter(rows.weights, point)))
    else:
        weighted = training
    trees = _trees(weighted.local_rows(), training, seed) if has_trees else {}
    stage("Weighing the members")
    stack = stack_of(bayesian | trees, rows := _held_out_rows(training, plan, bayesian.values()), training)
    if not training.are_classes and rows.groups is not None:
        stack = weighed_for_known_groups(stack, bayesian, rows, training)
    if not training.are_classes and (clock := clock_of(plan, training)) is not None and clock.is_series:
        stage("Forecasting the later periods")
        stack = weighed_for_later(
            stack, bayesian | trees, clock, training, partial(_trees, training=training, seed=seed)
        )
    lead = stack.bayesian[0]
    notes = [*lead.notes, *_notes(lead, "is that of the Bayesian member with most weight")]
    if obstacle:
        notes.append(f"The trees were left out of the stack, since they cannot honour {obstacle}.")
    return replace(stack, notes=tuple(notes))


def _survivors(candidates: list[Candidate], training: Training, has_trees: bool) -> list[Candidate]:
    """Those worth fitting to the whole table, by their weights on the pilot. The larger the table, the fewer."""
    if len(candidates) == 1 or training.count <= 1.3 * Budget.pilot_rows:
        return candidates
    weights = best_weights(_loss_on_pilot(candidates, training), len(candidates))
    # Beside trees one Bayesian member is enough. Without them, a second is too dear on the largest ungrouped tables.
    is_lone = has_trees or (training.count > Budget.local_rows and training.sample.groups is None)
    most = 3 if training.count <= Budget.learning_rows else 1 if is_lone else 2
    order = np.argsort(-weights)
    kept = [candidates[k] for k in order[:most] if weights[k] >= 0.4 * weights.max()]
    # A pilot may be too small to show a curve. Some member must be able to learn one from the whole table.
    if not has_trees and [each.name for each in kept] == ["linear"]:
        return [*kept, candidates[order[1]]][-most:]
    return kept


def _what_trees_cannot_honour(training: Training, plan: Plan) -> str | None:
    rows = training.sample
    for name, given in ("an exposure", rows.exposure), ("censoring", rows.censored), ("groups", rows.groups):
        if given is not None:
            return name
    return "a known direction" if known_directions(plan.monotonic_cst, training).any() else None


def _trees(rows: EncodedRows, training: Training, seed: int) -> dict[str, Member]:
    if len(rows) < Budget.fewest_rows_for_trees or (rows.Y[0] == rows.Y).all():
        return {}
    stage("Growing trees", 0.97, 2 * Budget.trees)
    trees: dict[str, Member] = {"forest": grow_forest(rows, training.are_classes, seed)}
    if training.are_classes or len(rows) > Budget.pilot_rows:
        differences = RelativeDifferences.of(training.encoder, rows.at_most(Budget.tree_calibration_rows).Z)
        if boosted := grow_boosted(rows, training.are_classes, training.support, seed, differences):
            trees["boosted trees"] = boosted
    return trees


# A single model


def _under_named_likelihood(likelihood: Likelihood, training: Training, plan: Plan, seed: int) -> BayesianMember:
    require_possible(likelihood, training.evident_rows)
    kernel, pilot = main_kernel(plan, training), pilot_rows(training, plan)
    candidate = Candidate.piloted(kernel, Proposal(likelihood), pilot, training, plan, rivals=plan.rival_kernels)
    require_used(plan.priors, [candidate.gp.parameters])
    member = _calibrated(candidate.on_table(training, plan), training, plan, seed)
    member = replace(member, notes=member.notes + _notes(member))
    if training.are_classes:
        return member
    support = training.support if isinstance(member.likelihood, Interval) else Support()
    return replace(member, outliers=incredible_rows(member, training.evident_rows), support=support)


def _best_alone(candidates: list[Candidate], training: Training, plan: Plan, seed: int) -> Stack:
    """Plain normal noise is kept unless another is clearly better."""
    best = candidates[0]
    if len(candidates) > 1:
        loss = _loss_on_pilot(candidates, training)
        losses = np.array([loss(alone)[0] for alone in np.eye(len(candidates))])
        best = candidates[np.argmin(losses - [CLEAR_GAIN * (each.name == "gaussian") for each in candidates])]
    member = _calibrated(best.on_table(training, plan).within(training.support), training, plan, seed)
    notes = member.notes + _notes(member, "was chosen")
    return Stack(members={member.likelihood.name: member}, weights=np.ones(1), notes=notes)


def _calibrated(member: BayesianMember, training: Training, plan: Plan, seed: int) -> BayesianMember:
    """With the doubt about its hyperparameters: from their draws, or else as a widening."""
    if plan.is_sampled:
        return sampled(member, training, plan, seed)
    is_maximum_likelihood = all(prior == FLAT for prior in member.priors.values())
    if is_maximum_likelihood or member.is_summed or training.are_classes:
        return member
    rows = _held_out_rows(training, plan, [member]).at_most(Budget.learning_rows)
    return replace(member, widening=best_widening(member.held_out(rows).widened, rows, member))


def sampled(member: BayesianMember, training: Training, plan: Plan, seed: int) -> BayesianMember:
    from ..graphs.sampling import sample

    end_stages()
    interpolation = member.interpolation if member.can_interpolate else None
    chains = sample(member.graph(training.coords, SETTLED / 2), plan.sampler_kwargs, plan.progress, seed, interpolation)
    is_exact = member.gp.observations(member.rows).exact_sites(member.point) is not None
    notes = []
    if not is_exact:
        notes.append(
            "NUTS sampled the hyperparameters, with the latent function integrated out approximately, by expectation "
            "propagation. pymc_model(native=True) has no such approximation."
        )
    if member.gp.noise is not None:
        notes.append("The way in which the noise varies was held at its best fit while sampling.")
    if not (member.is_whole or member.is_summed):
        notes.append("Predictions use the best hyperparameters, since each draw would need a pass over the table.")
    return replace(member, chains=chains, n_components=100 if is_exact else 40, notes=(*member.notes, *notes))


def _notes(member: BayesianMember, role: str | None = None) -> tuple[str, ...]:
    """`role` says how a likelihood that the user did not name came to be used."""
    likelihood, noise, notes = member.likelihood, member.gp.noise, []
    if role and not (likelihood.is_gaussian or likelihood.is_for_classes):
        meaning = likelihood.describe(**{name: member.point[name] for name in member.gp.likelihood_names})
        notes.append(f"The likelihood {likelihood.name!r} {role}: {meaning}.")
    if noise is not None:
        ratio = np.exp(noise.limits[1] - noise.limits[0])
        notes.append(f"The noise varies from row to row: the widest is {ratio:.1f} times the narrowest.")
    return tuple(notes)
