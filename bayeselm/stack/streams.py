"""A Bayesian linear model that takes further rows at the hyperparameters that its first rows gave."""

from dataclasses import dataclass, replace

import numpy as np

from ..budget import Budget
from ..likelihoods.noise import Gaussian
from ..members.base import Member
from ..members.bayesian import BayesianMember
from ..members.conditioning import can_be_summed, rescaled_to_sums
from ..table.rows import EncodedRows
from ..training import Training
from .candidates import pilot_rows
from .fit import sampled
from .outliers import ScoreGap, are_shocks
from .plan import Plan
from .priors import new_gp
from .shocks import with_rare_shocks
from .stack import Stack


@dataclass(frozen=True, eq=False)
class Stream:
    first: Member
    """Each row is weighed by what this makes of it, so the result does not depend on how rows are cut into chunks."""
    member: Member
    gap: ScoreGap | None
    """Beyond which a row may be a shock, if the first rows showed none."""
    set_aside: EncodedRows
    """Those rows."""

    @classmethod
    def of(cls, first: Member, rows: EncodedRows, plan: Plan) -> "Stream":
        """`rows` are some of the first's."""
        lead = first.lead
        may_have_shocks = (
            plan.likelihood == "auto" and isinstance(lead, BayesianMember) and not lead.likelihood.is_for_classes
        )
        if not may_have_shocks or (isinstance(first, Stack) and first.rare_shocks):
            return cls(first, first, None, rows[:0])
        return cls(first, first, ScoreGap.beyond_all(lead, rows.without(first.outliers)), rows[:0])

    def with_rows(self, rows: EncodedRows) -> "Stream":
        set_aside = self.set_aside
        if self.gap is not None and len(set_aside) < Budget.learning_rows:
            beyond = self.gap.rows_beyond(self.first.lead, rows[~self.first.lead.likelihood.is_beyond(rows.Y)[:, 0]])
            rows, set_aside = rows.without(beyond.positions), set_aside.followed_by(beyond)
        member = self.member.extended(rows, self.first) if len(rows) else self.member
        return replace(self, member=member, set_aside=set_aside)

    def solved(self, training: Training, plan: Plan, seed: int) -> Member:
        """`training` has a sample of all the rows."""
        member, rare = self.member, self.set_aside
        if are_shocks(rare, training):
            if not isinstance(member, Stack):
                member = Stack(
                    members={member.lead.likelihood.name: member},
                    weights=np.ones(1),
                    notes=member.notes,
                    support=member.support,
                )
            return with_rare_shocks(member, rare, training)
        if len(rare):
            member = member.extended(rare, self.first)
        if isinstance(member, BayesianMember) and can_be_summed(member) and len(member.gp.prior.covariance.parts) == 1:
            return _rescaled(member, training, plan, seed)
        return member


def _rescaled(member: BayesianMember, training: Training, plan: Plan, seed: int) -> Member:
    """The papers' BELM learns its amplitude and noise again, from the sums."""
    # The sums hold the reservoir's rows too, so each of them can be left out, as after a fit.
    known = replace(member.posterior, positions=training.sample.positions, sites=member.sites_for(training.sample))
    # The priors are relative to the targets' spread, which the first rows gave only roughly.
    pilot = pilot_rows(training, plan)
    fresh = new_gp(member.gp.prior.covariance, Gaussian().floored(pilot.Y), pilot, training, plan).parameters
    parameters = member.gp.parameters | {name: fresh[name] for name in ("amplitude", "noise")}
    member = replace(member.with_gp(parameters=parameters), posterior=known, chains=None, widening=np.ones(1))
    member = rescaled_to_sums(member, training)
    return sampled(member, training, plan, seed) if plan.is_sampled else member
