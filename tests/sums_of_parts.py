"""Small sums of parts at random hyperparameters, for the solvers' tests."""

from dataclasses import replace

import numpy as np

from bayeselm.gp.evidence import LatentEvidence
from bayeselm.gp.process import Process
from bayeselm.hidden.steps import StepUnits
from bayeselm.hidden.units import HiddenMap, IdentityUnits, ProjectionUnits
from bayeselm.kernels import RBF, Linear, Matern52
from bayeselm.kernels.covariance import Covariance
from bayeselm.kernels.leaves import GivenGroups, Leaf
from bayeselm.likelihoods import Parameter
from bayeselm.likelihoods.observations import Observations
from bayeselm.priors import FLAT
from bayeselm.table.rows import EncodedRows, Inputs


def random_point(prior):
    rng = np.random.default_rng(1)
    return {
        name: np.asarray(each.start * np.exp(0.2 * rng.normal(size=each.start.shape)))
        if each.is_positive
        else np.asarray(0.3 * rng.normal(size=each.start.shape))
        for name, each in prior.parameters().items()
    }


def leaf(*fields, **more):
    return Covariance.of(Leaf(*fields, **more))


def given_groups(owners):
    return Covariance.of(GivenGroups.beside(owners, "group"))


def setting(n=70, d=3, has_groups=False, is_linear=False):
    """A prior, a point and some rows."""
    rng, owners = np.random.default_rng(0), np.arange(d)
    Z = rng.normal(size=(n, d))
    units = ProjectionUnits(rng.normal(size=(d, 8)), rng.normal(size=8), "sigmoid"), IdentityUnits(d)
    random, plain, steps = (HiddenMap(each, owners) for each in (*units, StepUnits.place(Z, owners, 20)))
    kernel = leaf("smooth", Linear() if is_linear else Matern52(), random)
    kernel += leaf("linear", Linear(), plain) + leaf("additive", Linear(), steps)
    if not is_linear:
        kernel += leaf("rough", RBF(), steps)
    if has_groups:
        kernel += given_groups(owners)
    prior = Process.of(kernel.mapped(lambda each: each.measured(Z)), np.array([0.3]), np.asarray(0.8), Z[:40])
    y = np.sin(Z[:, :1]) + 0.3 * rng.normal(size=(n, 1))
    return prior, random_point(prior), EncodedRows(Z, y, np.arange(n), groups=np.arange(n) % 7 if has_groups else None)


def with_parts(prior, rows, kernel):
    return replace(prior, covariance=prior.covariance + kernel.mapped(lambda each: each.measured(rows.Z)))


def evidence_of(prior, rows, likelihood, own=(), tolerance=0.02):
    """`own` names the likelihood's parameters."""
    parameters = {name: Parameter(1.0, FLAT, is_positive="power" not in name) for name in own}
    data = {} if rows.exposure is None else {"exposure": rows.exposure}
    observations = Observations(likelihood, parameters, likelihood.coded(rows.Y), rows.weights, data, rows.censored)
    return LatentEvidence(prior, rows, observations, tolerance)


def dense(process, Z, groups=None):
    """The prior covariance of the first latent function, with its level."""
    states, (amplitude, level) = process.covariance.states(Inputs(Z, groups=groups)), process.scales(0)
    return amplitude**2 * process.covariance.matrix(states, states) + level**2
