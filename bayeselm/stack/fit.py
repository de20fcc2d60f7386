"""One Bayesian fit: propose some models, fit each, hold rows out, then weigh and calibrate."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..budget import Budget
from ..errors import InputError
from ..kernels import RBF
from ..likelihoods.base import Likelihood
from ..likelihoods.interval import Interval
from ..likelihoods.noise import Gaussian
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..members.conditioning import can_be_summed, check_approximation, rescaled_to_sums
from ..members.per_target import for_each_target
from ..members.trees import TreeEnsemble, grow_boosted, grow_forest
from ..priors import FLAT, chosen_priors, require_used, speak_of_the_gaussian
from ..stages import end_stages, stage
from ..table.rows import EncodedRows
from ..table.support import Bounds, Rounding
from ..training import Options, Training
from .calibration import best_widening
from .candidates import Candidate, learning_rows, pilot_rows
from .outliers import Outlying, incredible_rows, outlying_rows
from .plan import Design, build_model
from .proposals import Proposal, named_likelihood, other_proposals, require_possible, robust_proposal
from .search import CLEAR_GAIN
from .shocks import with_rare_shocks
from .stack import Stack
from .weights import best_weights, stack_of, stacking_loss


def fit_bayesian(training: Training, design: Design, options: Options) -> Member:
    options, rows = options.checked(), training.evident_rows
    named = named_likelihood(options.likelihood, training)
    if named is None and speak_of_the_gaussian(options.priors):
        named = Gaussian()
    is_papers = named is not None and named.is_gaussian and sum(not part.is_within_groups for part in design.parts) == 1
    if is_papers and options.varying_noise is not True:
        options = replace(options, varying_noise=False)
    if rows.Y.shape[1] > 1 and not training.are_classes:
        is_plain = rows.groups is None and design.trend is None and not np.isnan(rows.Y).any()
        if not (is_papers and is_plain and options.varying_noise is False):
            return for_each_target(training, lambda own: fit_bayesian(own, design, options))
    if rows.censored is not None and rows.censored.all():
        raise InputError(
            "Every row is censored, so none shows where the true values lie; check that censored marks the right rows."
        )
    if not design.parts[0].kernel.is_linear:
        check_approximation(training, options.approximation, 1)
    stage("Fitting a pilot", 0.15)
    if named is not None:
        require_possible(named, rows)
        member = Candidate.piloted(design, Proposal(named), pilot_rows(training, options), training, options)
        require_used(chosen_priors(options.priors), [member.trial.model.parameters])
        readout = _single(member, training, options)
        if training.are_classes:
            return readout
        rounding = Rounding.of(rows.Y) if isinstance(readout.likelihood, Interval) else None
        return replace(readout, outliers=incredible_rows(readout, rows), rounding=rounding)
    members, outlying = propose(training, design, options)
    usual = training.without(outlying.positions)
    if design.is_default and options.inference == "map":
        stack = _stacked(members, usual, design, options)
    else:
        stack = _alone(_single(_best_alone(members, usual), usual, options, was_chosen=not training.are_classes))
    if len(outlying.rare):
        stack = with_rare_shocks(stack, outlying.rare, training.without(outlying.lone.positions))
    found = stack.lead if stack.names == (stack.lead.likelihood.name,) else stack
    if not training.are_classes:
        found = replace(found, rounding=Rounding.of(training.without(outlying.lone.positions).evident_rows.Y))
    if not len(lone := outlying.lone):
        return found
    return replace(found, outliers=lone.positions, omission=float((lone.Y - found.mean(lone.inputs)).sum()))


def _alone(readout: BayesianMember) -> Stack:
    return Stack(
        names=(readout.likelihood.name,), bayesian=(readout,), trees=(), weights=np.ones(1), notes=readout.notes
    )


def propose(training: Training, design: Design, options: Options) -> tuple[list[Candidate], Outlying]:
    """The members, fitted to a pilot of the usual rows; and the rows that the most forgiving one sets apart."""
    proposal, pilot = robust_proposal(training), pilot_rows(training, options)
    first = Candidate.piloted(design, proposal, pilot, training, options)
    outlying = Outlying(pilot[:0], pilot[:0])
    if not training.are_classes:
        outlying = outlying_rows(first.trial.readout(), proposal, training)
    if len(outlying.positions):
        training, pilot = training.without(outlying.positions), pilot.without(outlying.positions)
        first = Candidate.piloted(design, proposal := robust_proposal(training), pilot, training, options, first)
    if outlying.has_far_group and proposal.simpler is not None:
        # Heavy tails would put that group down to noise, and held-out groups cannot show the mistake.
        proposal = proposal._replace(likelihood=proposal.simpler, simpler=None)
        first = Candidate.piloted(design, proposal, pilot, training, options)
    simplest = first.simplified(training, options)
    proposals = [
        each
        for each in other_proposals(training, proposal)
        if not (each.likelihood.is_gaussian and simplest.trial.model.likelihood.is_gaussian)
        and (options.varying_noise is not True or each.likelihood.for_targets(pilot.Y).scale)
    ]
    design = replace(
        design, parts=first.trial.model.prior.parts if design.other_kernels else design.parts, other_kernels=()
    )
    simpler_parts = (design.simpler_parts or {}) if design.is_default and options.inference == "map" else {}
    members, n_members = [first], 1 + len(proposals) + len(simpler_parts)

    def piloted(design: Design, proposal: Proposal, guide: Candidate | None) -> Candidate:
        # The pilots are most of a small table's fit.
        share = max(0.8 * len(pilot) / training.count, 0.15) * (len(members) + 1) / n_members
        stage(f"Fitting pilot {len(members) + 1} of {n_members}", share)
        return Candidate.piloted(design, proposal, pilot, training, options, guide)

    for each in proposals:
        members.append(piloted(design, each, first))
    models = [each.trial.model.parameters for each in members]
    members = [simplest, *(each.simplified(training, options) for each in members[1:])]
    # The first may have become normal too, but allows for rounding and piles.
    members[1:] = [
        replace(each, name=f"plain {each.name}") if each.name == simplest.name else each for each in members[1:]
    ]
    for name, parts in simpler_parts.items():
        # A kernel that the first member made no use of has learned nothing there, so it starts afresh.
        guide, others = (members[0], ()) if parts[0].kernel.is_linear else (None, (RBF(),))
        own = piloted(replace(design, parts=parts, other_kernels=others), members[0].proposal, guide)
        members.append(replace(own, name=name))
    require_used(chosen_priors(options.priors), models + [each.trial.model.parameters for each in members])
    return members, outlying


def _within(readout: BayesianMember, bounds: Bounds) -> BayesianMember:
    """A model that would cross the target's bounds stops at them instead, as a reader would."""
    if (bounded := Interval.within(readout.likelihood, bounds)) is readout.likelihood:
        return readout
    return replace(readout, model=replace(readout.model, likelihood=bounded), is_summed=False)


def _on_pilot(members: list[Candidate], training: Training) -> tuple[Any, EncodedRows]:
    """The loss of any mixture of the members, on the pilot."""
    rows = max((each.trial.rows for each in members), key=len)
    readouts = (replace(each.trial.readout(), leverage=each.trial.leverage()) for each in members)
    return stacking_loss(
        [_within(each, training.bounds).held_out(rows) for each in readouts], rows, training.are_classes
    ), rows


def _best_alone(members: list[Candidate], training: Training) -> Candidate:
    """Plain normal noise is kept unless another is clearly better."""
    if len(members) == 1:
        return members[0]
    loss = _on_pilot(members, training)[0]
    losses = [
        loss(alone)[0] - CLEAR_GAIN * (each.name == "gaussian")
        for each, alone in zip(members, np.eye(len(members)), strict=True)
    ]
    return members[int(np.argmin(losses))]


def _held_out_rows(training: Training, options: Options, readouts: list[BayesianMember]) -> EncodedRows:
    """Rows that every member knows one by one, as far as there are any."""
    if len(rows := learning_rows(training, options)) == training.count:
        return rows
    if min(len(each.posterior.positions) for each in readouts) < 0.9 * len(training.sample):
        return training.subset(3 * Budget.learning_rows)
    return training.sample.whole_groups(Budget.held_out_rows)


def _single(member: Candidate, training: Training, options: Options, was_chosen: bool = False) -> BayesianMember:
    readout = member.readout(training, options)
    # Flat priors ask for the papers' maximum likelihood, and draws carry the hyperparameters' doubt themselves.
    is_widened = options.inference == "map" and any(prior != FLAT for prior in readout.priors.values())
    is_widened &= not readout.is_summed
    if was_chosen:
        readout = _within(readout, training.bounds)
    if is_widened and not training.are_classes:
        rows = _held_out_rows(training, options, [readout]).at_most(Budget.learning_rows)
        readout = replace(readout, widening=best_widening(readout.held_out(rows).widened, rows, readout))
    if options.inference == "nuts":
        readout = sampled(readout, training, options)
    return replace(readout, notes=readout.notes + _notes(readout, "was chosen" * was_chosen))


def after_stream(readout: Any, training: Training, options: Options) -> Member:
    """A stream keeps its hyperparameters, but the papers' BELM learns its amplitude and noise again from the sums."""
    if readout is not readout.lead or len(readout.model.prior.parts) > 1 or not can_be_summed(readout):
        return readout
    # The sums hold the reservoir's rows too, so each of them can be left out, as after a fit.
    known = replace(readout.posterior, positions=training.sample.positions, sites=readout.sites_for(training.sample))
    # The priors are relative to the targets' spread, which the first rows gave only roughly.
    fresh = build_model(Design(readout.model.prior.parts), Gaussian(), pilot_rows(training, options), training, options)
    priors = {name: fresh.parameters[name] for name in ("amplitude", "noise")}
    model = replace(readout.model, parameters=readout.model.parameters | priors)
    readout = replace(readout, model=model, posterior=known, chains=None, widening=np.ones(1))
    readout = rescaled_to_sums(readout, training)
    return sampled(readout, training, options) if options.inference == "nuts" else readout


def sampled(readout: BayesianMember, training: Training, options: Options) -> BayesianMember:
    from ..graphs.sampling import sample

    end_stages()
    interpolation = readout.interpolation if readout.can_interpolate else None
    chains = sample(
        readout.graph(training.coords), options.sampler_kwargs, options.progress, options.seed, interpolation
    )
    is_exact = readout.model.observations(readout.rows).exact_sites(readout.point) is not None
    notes = []
    if not is_exact:
        notes.append(
            "NUTS sampled the hyperparameters, with the latent function integrated out approximately, by expectation "
            "propagation. pymc_model(native=True) has no such approximation."
        )
    if readout.noise is not None:
        notes.append("The way in which the noise varies was held at its best fit while sampling.")
    if not (readout.is_whole or readout.is_summed):
        notes.append("Predictions use the best hyperparameters, since each draw would need a pass over the table.")
    return replace(readout, chains=chains, n_components=100 if is_exact else 40, notes=(*readout.notes, *notes))


def _notes(readout: BayesianMember, role: str) -> tuple[str, ...]:
    likelihood: Likelihood = readout.likelihood
    notes = []
    if role and not likelihood.is_gaussian:
        meaning = likelihood.describe(**{name: readout.point[name] for name in readout.model.likelihood_names})
        notes.append(f"The likelihood {likelihood.name!r} {role}: {meaning}.")
    if readout.noise is not None:
        ratio = np.exp(readout.noise.limits[1] - readout.noise.limits[0])
        notes.append(f"The noise varies from row to row: the widest is {ratio:.1f} times the narrowest.")
    return tuple(notes)


def _survivors(members: list[Candidate], training: Training) -> list[Candidate]:
    """Those worth fitting to the whole table, by their weights on the pilot. The larger the table, the fewer."""
    if len(members) == 1 or training.count <= 1.3 * Budget.pilot_rows:
        return members
    weights = best_weights(_on_pilot(members, training)[0], len(members))
    # On the largest tables the trees are the second opinion, but they cannot take groups.
    is_lone = training.count > Budget.local_rows and training.sample.groups is None
    most = 3 if training.count <= Budget.learning_rows else 1 if is_lone else 2
    return [members[k] for k in np.argsort(-weights)[:most] if weights[k] >= 0.4 * weights.max()]


def _trees(training: Training, design: Design, options: Options) -> tuple[dict[str, TreeEnsemble], tuple[str, ...]]:
    """The tree ensembles by name, or else a note of why there are none."""
    if not design.has_trees:
        return {}, ()
    rows = training.local_rows()
    if len(rows) < Budget.fewest_rows_for_trees or (rows.Y[0] == rows.Y).all():
        return {}, ()
    for what, given in (
        ("an exposure", rows.exposure),
        ("censoring", rows.censored),
        ("groups", rows.groups),
        ("a known direction", design.trend),
    ):
        if given is not None:
            return {}, (f"The trees were left out of the stack, since they cannot honour {what}.",)
    stage("Growing trees", 0.97, 2 * Budget.trees)
    found = {"forest": grow_forest(rows, training.are_classes, options.seed)}
    boosted = grow_boosted(rows, training.are_classes, options.seed) if len(rows) > Budget.pilot_rows else None
    return found | ({} if boosted is None else {"boosted trees": boosted}), ()


def _stacked(members: list[Candidate], training: Training, design: Design, options: Options) -> Stack:
    members = _survivors(members, training)
    bayesian = [each.readout(training, options, 0.15 + 0.65 * (k + 1) / len(members)) for k, each in enumerate(members)]
    trees, notes = _trees(training, design, options)
    stage("Weighing the members")
    rows = _held_out_rows(training, options, bayesian)
    named = {member.name: _within(each, training.bounds) for member, each in zip(members, bayesian, strict=True)}
    stack = stack_of(named, [each.held_out(rows) for each in named.values()], trees, rows, training.bounds)
    lead = stack.bayesian[0]
    role = "" if training.are_classes else "is that of the Bayesian member with most weight"
    return replace(stack, notes=lead.notes + _notes(lead, role) + notes)
