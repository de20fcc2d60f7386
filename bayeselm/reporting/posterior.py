"""The sections on a sampled fit. Each opens with a verdict and, on failure, what to do."""

import numpy as np
from scipy.stats import kstest

from ..comparison.diagnostics import Diagnostics
from ..comparison.scores import Scores
from ..plots import sampler
from ..plots.predictions import draw_calibration
from . import verdicts
from .blocks import Picture, Section, Table, Verdict, called, number

MOST_R_HAT, LEAST_ESS, LEAST_BFMI, MOST_SENSITIVITY = 1.01, 400, 0.3, 0.05
_MOST_PANELS, _MOST_PAIRS = 6, 4
_FEWEST_DRAWS_TO_PLOT = 20


def posterior_sections(name: str, found: Diagnostics) -> list[Section]:
    table, tree = found.parameters, found.tree
    # Every parameter is in the table; the figures have room for the main ones and the worst mixed.
    is_relevance = table.index.str.startswith("relevance")
    shown = [*table.index[~is_relevance], *table[is_relevance].sort_values("r_hat", ascending=False).index][
        :_MOST_PANELS
    ]
    header = ["Parameter", "Mean", "Deviation", "R-hat", "Bulk ESS", "Tail ESS"]
    rows = [
        [
            str(label),
            number(row["mean"]),
            number(row["sd"]),
            f"{row['r_hat']:.3f}",
            f"{row['ess_bulk']:,.0f}",
            f"{row['ess_tail']:,.0f}",
        ]
        for label, row in table.iterrows()
    ]
    pictures = [Picture.of(sampler.draw_traces(tree, shown), "Traces. Healthy chains overlap and look like noise.")]
    if tree["posterior"].sizes["draw"] >= _FEWEST_DRAWS_TO_PLOT:
        if tree["posterior"].sizes["chain"] > 1:
            pictures.append(Picture.of(sampler.draw_ranks(tree, shown), "Ranks. Each chain should stay near zero."))
        pictures += [
            Picture.of(
                sampler.draw_pairs(tree, shown[:_MOST_PAIRS]), "Pairs of parameters, with any divergences marked."
            ),
            Picture.of(sampler.draw_energy(tree), "Energy. The two shapes should be about equally wide."),
        ]
    sensitivity = Table(
        ["Parameter", "To the prior", "To the data"],
        [[str(label), f"{row['prior']:.3f}", f"{row['likelihood']:.3f}"] for label, row in table.iterrows()],
        f"Sensitivity by power-scaling. Above {MOST_SENSITIVITY} is noticeable.",
    )
    return [
        Section(f"Sampling of {called(name)}", convergence(found), tables=[Table(header, rows)], pictures=pictures),
        Section(
            "Priors",
            priors(found),
            tables=[sensitivity],
            pictures=[
                Picture.of(
                    sampler.draw_prior_and_posterior(tree, shown),
                    "Where the posterior is much the narrower, the data have decided.",
                )
            ],
        ),
        Section(
            "Predictive checks",
            predictive(found.scores),
            pictures=_check_pictures(name, found),
            notes=[found.note] if found.note else [],
        ),
        Section(
            "Influential rows",
            influence(found),
            pictures=[
                Picture.of(
                    sampler.draw_pareto_k(found.pareto_k, found.k_limit),
                    f"Above {found.k_limit:.2g}, one row sways the posterior.",
                )
            ],
        ),
    ]


def _check_pictures(name: str, found: Diagnostics) -> list[Picture]:
    coverage = Picture.of(draw_calibration({name: found.scores}), "Calibration of leave-one-out predictions.")
    if found.scores.are_classes:
        return [coverage]
    pit = Picture.of(sampler.draw_pit(found.scores), "LOO-PIT. The line should stay mostly in the band.")
    if found.scores.censored is not None:
        return [pit, coverage]  # Bounds would not look like the values that the model draws.
    caption = "The data should look like one of the data sets drawn from the model."
    return [Picture.of(sampler.draw_replicas(found.tree), caption), pit, coverage]


def convergence(found: Diagnostics) -> Verdict:
    table, sizes = found.parameters, found.tree["posterior"].sizes
    r_hat, bulk, tail = (
        table["r_hat"].max(skipna=False),
        table["ess_bulk"].min(skipna=False),
        table["ess_tail"].min(skipna=False),
    )
    detail = (
        f"{sizes['chain']} chains of {sizes['draw']:,} draws. The worst R-hat is {r_hat:.3f} (at most {MOST_R_HAT}), "
        f"the least ESS {bulk:,.0f} in the bulk and {tail:,.0f} in the tails (at least {LEAST_ESS}), with "
        f"{found.divergences} divergences and an energy BFMI of {found.bfmi:.2f} (at least {LEAST_BFMI})."
    )
    remedies = [
        "Run at least four chains with more draws and tuning steps (--draws, or sampler_kwargs)."
        * (not (r_hat <= MOST_R_HAT and bulk >= LEAST_ESS and tail >= LEAST_ESS)),
        "Raise target_accept to 0.99 (--target-accept, or sampler_kwargs)." * (found.divergences > 0),
        "Tighten the priors, or set relevance=False." * (not found.bfmi >= LEAST_BFMI),
    ]
    if any(remedies):
        return Verdict(
            "fail",
            "The sampler has not converged; do not rely on these draws.",
            detail,
            " ".join(filter(None, remedies)),
        )
    return Verdict("pass", "The sampler converged.", detail)


def priors(found: Diagnostics) -> Verdict:
    sensitive = found.parameters.index[found.parameters["prior"] > MOST_SENSITIVITY]
    named = ", ".join(sensitive[:5]) + " and others" * (len(sensitive) > 5)
    detail = f"The priors noticeably shape {named}." if len(sensitive) else "No parameter is sensitive to the priors."
    detail += f" Counting the priors twice would move predictions by {found.prediction_shift:.1%} of their deviation."
    if found.prediction_shift <= 0.1:
        return Verdict("pass", "Predictions do not depend on the priors.", detail)
    return Verdict(
        "fail", "Predictions depend on the priors.", detail, "Check that the priors suit the units of y, or widen them."
    )


def predictive(scores: Scores) -> Verdict:
    held = verdicts.calibration(scores)
    if scores.pit is None:
        headline = "The model describes the data." if held.status == "pass" else "The model misdescribes the data."
        return Verdict(held.status, headline, held.detail, held.remedy)
    worst = max((kstest(pit, "uniform") for pit in scores.pit.T), key=lambda test: test.statistic)
    detail = (
        f"{held.detail} {scores.coverage(0.5).mean():.1%} fell inside their 50% interval. LOO-PIT departs from "
        f"uniform by at most {worst.statistic:.3f} (p = {worst.pvalue:.2g})."
    )
    remedy = (
        "The errors do not follow the model's likelihood. Check for outliers, or try another likelihood: Student-t "
        "suits a few large errors, and log-normal a skewed target."
    )
    if held.status == "fail" or (worst.statistic > 0.1 and worst.pvalue < 0.001):
        return Verdict("fail", "The model misdescribes the data.", detail, remedy)
    if held.status == "caution" or (worst.statistic > 0.05 and worst.pvalue < 0.05):
        return Verdict("caution", "The model describes the data only roughly.", detail, remedy)
    return Verdict("pass", "The model describes the data.", detail)


def influence(found: Diagnostics) -> Verdict:
    k = found.pareto_k.sort_values(ascending=False)
    high = k[k > found.k_limit]
    if not len(high):
        return Verdict(
            "pass",
            "No single row sways the posterior.",
            f"The largest Pareto k is {k.iloc[0]:.2f}, at row {k.index[0]}.",
        )
    rows = ", ".join(f"{label} (k = {value:.2f})" for label, value in high.iloc[:10].items())
    return Verdict(
        "fail" if len(high) > 0.01 * len(k) or np.nanmax(k) > 1.0 else "caution",
        f"{len(high):,} {'row sways' if len(high) == 1 else 'rows sway'} the posterior.",
        f"Row{'s' * (len(high) > 1)} {rows}.",
        "Check them for mistakes, and rely on the K-fold comparison rather than on leave-one-out.",
    )
