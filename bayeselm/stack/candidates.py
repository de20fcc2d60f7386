"""Fitting one Bayesian member: on a pilot of the rows first, and then on all of them."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..budget import Budget
from ..errors import warn
from ..gp.posterior import Posterior
from ..likelihoods.base import Likelihood
from ..likelihoods.heteroscedastic import fit_noise
from ..likelihoods.observations import Cavities
from ..members.bayesian import BayesianMember
from ..members.conditioning import can_be_summed, conditioned, rescaled_to_sums
from ..members.extrapolation import Damping
from ..stages import stage
from ..table.columns import NumericColumn
from ..table.rows import EncodedRows
from ..training import Options, Training, representative
from .plan import Design, build_model
from .proposals import Proposal
from .search import (
    CLEAR_GAIN,
    can_vary_noise,
    from_best_start,
    from_guide,
    learned_in_batches,
    with_best_kernel,
    with_varying_noise,
)
from .trial import Trial


def _n_latents(training: Training, options: Options) -> int:
    n_classes = training.sample.Y.shape[1] + 1
    return (
        n_classes if training.are_classes and n_classes > 2 and options.likelihood not in ("gaussian", "ordinal") else 1
    )


def _rows_for(size: int, training: Training, options: Options) -> int:
    """Fewer for many classes: each has its own factorisations, and also its own evidence about the scales."""
    return int(size * min((3.0 / _n_latents(training, options)) ** 0.33, 1.0))


def learning_rows(training: Training, options: Options) -> EncodedRows:
    """The most rows that are learned from in one piece."""
    most = max(
        int(Budget.learning_rows / _n_latents(training, options) ** 0.6),
        _rows_for(Budget.pilot_rows, training, options),
    )
    if options.approximation == "exact" and training.everything is not None:
        return training.everything()
    return _some(training.sample, most, training.are_classes)


def _some(rows: EncodedRows, size: int, are_classes: bool) -> EncodedRows:
    return representative(rows, size, are_classes) if rows.groups is None or are_classes else rows.whole_groups(size)


def pilot_rows(training: Training, options: Options) -> EncodedRows:
    """A table that has few more rows than a pilot is taken whole."""
    rows, size = learning_rows(training, options), _rows_for(Budget.pilot_rows, training, options)
    return rows if len(rows) <= 1.3 * size else _some(rows, size, training.are_classes)


def _suited(likelihood: Likelihood, rows: EncodedRows) -> Likelihood:
    rows = rows.with_bounds_once()
    return likelihood.for_rows(rows.Y, rows.exposure)


def _tolerance(design: Design, n_rows: int) -> float:
    """In nats. The default has many hyperparameters, and gains nothing from the last of its evidence."""
    return max(0.5, n_rows / 2_000) if design.is_default else max(1e-9 * n_rows**2, 1e-6)


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    design: Design
    proposal: Proposal
    trial: Trial

    @classmethod
    def piloted(
        cls,
        design: Design,
        proposal: Proposal,
        pilot: EncodedRows,
        training: Training,
        options: Options,
        guide: "Candidate | None" = None,
    ) -> "Candidate":
        """At its best hyperparameters on the pilot. Another member may guide it to them."""
        evident, rows = (each[proposal.takes(each)] for each in (training.evident_rows, pilot))
        model = build_model(design, _suited(proposal.likelihood, evident), rows, training, options)
        trial, tolerance = Trial(model, rows, model.start, training.coords), max(_tolerance(design, len(rows)), 0.02)
        trial = replace(trial, is_brief=design.is_default)
        can_vary_noise(trial, options.varying_noise)
        if trial.point.keys() == {"amplitude", "noise"} and model.prior.is_linear and options.varying_noise is False:
            return cls(model.likelihood.name, design, proposal, trial)  # The sums of the rows will give these two.
        trial = from_best_start(trial, tolerance) if guide is None else from_guide(trial, guide.trial, tolerance)
        trial = with_best_kernel(trial, design.other_kernels, tolerance)
        return cls(model.likelihood.name, design, proposal, with_varying_noise(trial, options.varying_noise, tolerance))

    def simplified(self, training: Training, options: Options) -> "Candidate":
        """Without its heavy tails or its dispersion, unless that is clearly worse. It then predicts far quicker."""
        if (simpler := self.proposal.simpler) is None:
            return self
        evident, trial = training.evident_rows[self.proposal.takes(training.evident_rows)], self.trial
        design = replace(self.design, parts=trial.model.prior.parts)
        model = build_model(design, _suited(simpler, evident), trial.rows, training, options)
        plain = replace(trial, model=model, point=model.start, start=None).starting_from(trial)
        if "noise" in plain.point:
            likelihood = trial.model.likelihood
            plain.point["noise"] = np.asarray(np.sqrt(likelihood.noise.typical_variance(**trial.point)))  # type: ignore[attr-defined]
        if plain.log_evidence < trial.log_evidence - CLEAR_GAIN:
            return self
        return Candidate(
            model.likelihood.name, self.design, self.proposal._replace(likelihood=simpler, simpler=None), plain
        )

    def readout(self, training: Training, options: Options, until: float = 1.0) -> BayesianMember:
        """Given the whole table. `until` is the share of the fit that is then done."""
        readout, encoder = self._conditioned(training, options, until), training.encoder
        if not self.design.is_default:
            return readout
        # A date's seasons go on beyond its range, and so does a known direction.
        dates = encoder.starts[[isinstance(each, NumericColumn) and each.is_date for each in encoder.used]]
        return replace(readout, damping=Damping.of(training.sample.Z, [*dates, *readout.directed]))

    def _conditioned(self, training: Training, options: Options, until: float) -> BayesianMember:
        training, trial = training.keeping(self.proposal.takes), self.trial
        rows = learning_rows(training, options)
        is_small, notes = len(rows) == training.count, []
        if (
            trial.point.keys() == {"amplitude", "noise"}
            and trial.model.prior.is_linear
            and options.varying_noise is False
            and trial.model.has_plain_noise
            and rows.censored is None
            and rows.counts is None
        ):
            sites = trial.model.observations(rows).exact_sites(trial.point)
            assert sites is not None
            posterior = Posterior.exact(trial.model.prior.process(trial.point), rows, sites)
            readout = BayesianMember(model=trial.model, point=trial.point, posterior=posterior, rows=rows)
            return rescaled_to_sums(readout if is_small else conditioned(readout, training, options), training)
        if is_small or options.inference == "nuts":
            stage(f"Learning the scales on {len(rows):,} rows", until - 0.1)
            trial = _on(trial, rows, _tolerance(self.design, len(rows)))
            notes += [f"Hyperparameters were learned on {len(rows):,} of the {training.count:,} rows."] * (not is_small)
        else:
            pool, size = training.sample, _rows_for(Budget.batch_rows, training, options)
            count = int(np.clip(len(pool) / size, Budget.fewest_batches, Budget.most_batches))
            stage("Learning the scales", until - 0.2, count)
            trial = learned_in_batches(trial, pool, size, count)
            if (n_seen := min(count * size, len(pool))) < 0.9 * training.count:
                notes.append(f"Hyperparameters were learned on about {n_seen:,} of the {training.count:,} rows.")
        if trial.complaint:
            warn(trial.complaint, ConvergenceWarning)
        readout = replace(trial.readout(), notes=tuple(notes))
        if is_small and options.inference == "map":
            readout = replace(readout, leverage=trial.leverage())
        if is_small and (options.approximation in ("auto", "exact") or trial.model.prior.is_linear):
            return readout
        stage(f"Conditioning on all {training.count:,} rows", until, 3 * training.count)
        readout = conditioned(readout, training, options)
        if can_be_summed(readout):
            return rescaled_to_sums(readout, training)
        return (
            readout
            if is_small or not can_vary_noise(trial, options.varying_noise)
            else _with_noise_of_all(readout, training, options)
        )


def _on(trial: Trial, rows: EncodedRows, tolerance: float) -> Trial:
    """From the optimum on a pilot to that on more rows."""
    if len(rows) == len(trial.rows):
        return trial if tolerance >= 0.02 else trial.optimised(tolerance)
    guide = trial.readout()
    cavities = guide.cavities(rows)
    trial = replace(
        trial, rows=rows, precisions=guide.noise_precisions(rows.Z, cavities.mean), start=Cavities(*cavities)
    )
    trial = from_best_start(trial, tolerance)
    if trial.noise is None:
        return trial
    found = trial.fit_noise()
    return replace(trial, noise=found.function, precisions=found.precisions)


def _with_noise_of_all(readout: BayesianMember, training: Training, options: Options) -> BayesianMember:
    """The whole table shows far better than a pilot how the noise varies."""
    rows = training.sample[np.isin(training.sample.positions, readout.posterior.positions)].at_most(Budget.noise_rows)
    cavities, prior = readout.cavities(rows), readout.model.prior
    Z, level = prior.without_trend(readout.posterior.process, rows.Z, cavities.mean)
    found = fit_noise(Z, level, readout.model.observations(rows), readout.point, cavities)
    return (
        replace(readout, noise=found.function) if found.gain > CLEAR_GAIN or options.varying_noise is True else readout
    )
