"""Fitting one Bayesian member: on a pilot of the rows first, and then on all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..budget import Budget
from ..errors import warn
from ..gp.batches import learned_in_batches
from ..gp.gp import GP
from ..gp.posterior import Posterior
from ..gp.search import (
    CLEAR_GAIN,
    Effort,
    from_best_start,
    from_guide,
    has_width_of_noise,
    require_width_of_noise,
    with_best_kernel,
    with_varying_noise,
)
from ..kernels.base import Kernel
from ..kernels.covariance import Covariance
from ..likelihoods.measurement import Measurement
from ..members.bayesian import BayesianMember
from ..members.conditioning import can_be_summed, conditioned, rescaled_to_sums
from ..members.extrapolation import Damping
from ..stages import stage
from ..table.rows import EncodedRows
from ..training import Training, representative
from .plan import Plan
from .priors import new_gp
from .proposals import Proposal

_PILOT_TOLERANCE = 0.02
"""In nats: no pilot is searched more closely."""


def _n_latents(training: Training, plan: Plan) -> int:
    n_classes = training.sample.Y.shape[1] + 1
    has_one_for_each = training.are_classes and n_classes > 2 and plan.likelihood not in ("gaussian", "ordinal")
    return n_classes if has_one_for_each else 1


def _rows_for(size: int, training: Training, plan: Plan) -> int:
    """Fewer for many classes: each has its own factorisations, and also its own evidence about the scales."""
    return int(size * min((3.0 / _n_latents(training, plan)) ** 0.33, 1.0))


def _some(rows: EncodedRows, size: int, are_classes: bool) -> EncodedRows:
    return representative(rows, size, are_classes) if rows.groups is None or are_classes else rows.whole_groups(size)


def learning_rows(training: Training, plan: Plan) -> EncodedRows:
    """The most rows that are learned from in one piece."""
    if plan.approximation == "exact" and training.everything is not None:
        return training.everything()
    most = int(Budget.learning_rows / _n_latents(training, plan) ** 0.6)
    return _some(training.sample, max(most, _rows_for(Budget.pilot_rows, training, plan)), training.are_classes)


def pilot_rows(training: Training, plan: Plan) -> EncodedRows:
    """A table that has few more rows than a pilot is taken whole."""
    rows, size = learning_rows(training, plan), _rows_for(Budget.pilot_rows, training, plan)
    return rows if len(rows) <= 1.3 * size else _some(rows, size, training.are_classes)


def _effort(plan: Plan, n_rows: int) -> Effort:
    """The default has many hyperparameters, and gains nothing from the last of its evidence."""
    if plan.has_default_kernel:
        return Effort(max(0.5, n_rows / 2_000), is_brief=True)
    return Effort(max(1e-9 * n_rows**2, 1e-6))


def _is_settled_by_sums(gp: GP, plan: Plan) -> bool:
    """Whether it has only an amplitude and a noise to learn, which the sums of all the rows will give."""
    return gp.point.keys() == {"amplitude", "noise"} and gp.can_be_summed and plan.varying_noise is False


@dataclass(frozen=True, eq=False)
class Candidate:
    """A possible member, at its best hyperparameters on a pilot."""

    name: str
    proposal: Proposal
    gp: GP

    @classmethod
    def piloted(
        cls,
        kernel: Covariance,
        proposal: Proposal,
        pilot: EncodedRows,
        training: Training,
        plan: Plan,
        guide: "Candidate | None" = None,
        rivals: Sequence[Kernel] = (),
    ) -> "Candidate":
        """Another candidate may guide it to its optimum, and `rivals` are tried for its main kernel."""
        gp = new_gp(kernel, proposal.suited_to(training), pilot[proposal.takes(pilot)], training, plan)
        if plan.varying_noise:
            require_width_of_noise(gp)
        if not _is_settled_by_sums(gp, plan):
            effort = _effort(plan, len(gp.rows))
            effort = effort._replace(tolerance=max(effort.tolerance, _PILOT_TOLERANCE))
            gp = from_best_start(gp, effort) if guide is None else from_guide(gp, guide.gp, effort)
            gp = with_varying_noise(with_best_kernel(gp, rivals, effort), plan.varying_noise, effort)
        return cls(gp.likelihood.name, proposal, gp)

    def simplified(self, training: Training, plan: Plan) -> "Candidate":
        """Without its heavy tails or its dispersion, unless that is clearly worse. It then predicts far quicker."""
        if (proposal := self.proposal.simplified) is None:
            return self
        gp = self.gp
        plain = new_gp(gp.prior.covariance, proposal.suited_to(training), gp.rows, training, plan).starting_from(gp)
        point = plain.point
        if isinstance(gp.likelihood, Measurement):
            point = point | {"noise": np.asarray(np.sqrt(gp.likelihood.noise.typical_variance(**gp.point)))}
        plain = replace(plain, point=point, noise=gp.noise, precisions=gp.precisions)
        if plain.log_evidence < gp.log_evidence - CLEAR_GAIN:
            return self
        return Candidate(plain.likelihood.name, proposal, plain)

    def on_pilot(self) -> BayesianMember:
        return replace(BayesianMember.of(self.gp), leverage=self.gp.leverage())

    def on_table(self, training: Training, plan: Plan, until: float = 1.0) -> BayesianMember:
        """`until` is the share of the fit that is then done."""
        taken = training.keeping(self.proposal.takes)
        if _is_settled_by_sums(self.gp, plan):
            return _from_sums(self.gp, taken, plan)
        member = _conditioned(*_learned(self.gp, taken, plan, until), taken, plan, until)
        if not plan.has_default_kernel:
            return member
        # A date's seasons go on beyond its range, and so does a known direction.
        return replace(member, damping=Damping.of(training.sample.Z, [*training.encoder.date_starts, *member.directed]))


def _from_sums(gp: GP, training: Training, plan: Plan) -> BayesianMember:
    gp = replace(gp, rows=learning_rows(training, plan))
    sites = gp.observations(gp.rows).exact_sites(gp.point)
    assert sites is not None
    member = BayesianMember(gp=gp, posterior=Posterior.exact(gp.prior.at(gp.point), gp.rows, sites))
    if len(gp.rows) < training.count:
        member = conditioned(member, training, plan.approximation, plan.approximation_size)
    return rescaled_to_sums(member, training)


def _learned(gp: GP, training: Training, plan: Plan, until: float) -> tuple[GP, tuple[str, ...]]:
    """From the optimum on a pilot to that on the table, with a note if that too saw only some of the rows."""
    rows, count = learning_rows(training, plan), training.count
    if len(rows) == count or plan.is_sampled:
        stage(f"Learning the scales on {len(rows):,} rows", until - 0.1)
        gp, seen = _on_more_rows(gp, rows, _effort(plan, len(rows))), f"{len(rows):,}" if len(rows) < count else None
    else:
        most = Budget.class_batch_rows if gp.likelihood.is_for_classes else Budget.batch_rows
        size = _rows_for(most, training, plan)
        n_batches = int(np.clip(len(training.sample) / size, Budget.fewest_batches, Budget.most_batches))
        stage("Learning the scales", until - 0.2, n_batches)
        gp, n_seen = (
            learned_in_batches(gp, training.sample, size, n_batches),
            min(n_batches * size, len(training.sample)),
        )
        seen = f"about {n_seen:,}" if n_seen < 0.9 * count else None
    if gp.complaint:
        warn(gp.complaint, ConvergenceWarning)
    return gp, (f"Hyperparameters were learned on {seen} of the {count:,} rows.",) if seen else ()


def _on_more_rows(gp: GP, rows: EncodedRows, effort: Effort) -> GP:
    if len(rows) == len(gp.rows):
        return gp if effort.tolerance >= _PILOT_TOLERANCE else gp.optimised(*effort)
    gp = from_best_start(gp.moved_to(rows, BayesianMember.of(gp).cavities(rows)), effort)
    return gp if gp.noise is None else gp.with_noise_fitted()


def _conditioned(gp: GP, notes: tuple[str, ...], training: Training, plan: Plan, until: float) -> BayesianMember:
    member, is_whole = replace(BayesianMember.of(gp), notes=notes), len(gp.rows) == training.count
    if is_whole and not plan.is_sampled:
        member = replace(member, leverage=gp.leverage())
    if is_whole and (plan.approximation in ("auto", "exact") or gp.prior.is_linear):
        return member
    stage(f"Conditioning on all {training.count:,} rows", until, 3 * training.count)
    member = conditioned(member, training, plan.approximation, plan.approximation_size)
    if can_be_summed(member):
        return rescaled_to_sums(member, training)
    if is_whole or plan.varying_noise is False or not has_width_of_noise(gp):
        return member
    # The whole table shows far better than a pilot how the noise varies.
    rows = training.sample[np.isin(training.sample.positions, member.posterior.positions)].at_most(Budget.noise_rows)
    found = member.gp.noise_fitted_to(rows, member.cavities(rows))
    return member.with_gp(noise=found.function) if plan.varying_noise or found.gain > CLEAR_GAIN else member
