"""The kinds of record in a saved model, and the fields of each.

The names here are the file format. Classes may move or change only if this table keeps every name working.
"""

from ..distributions.class_link import ClassLink, ProbitLink
from ..distributions.histogram import TargetCells
from ..fitted import Fitted
from ..gp.basis import Basis, Indicators, Sums
from ..gp.gp import GP
from ..gp.neighbours import NeighbourPosterior
from ..gp.partition import Partition
from ..gp.posterior import Posterior
from ..gp.process import Process
from ..graphs.chains import Chains
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer, RandomLayer
from ..hidden.steps import StepLayer
from ..hidden.units import HiddenMap
from ..kernels.covariance import Covariance, Part
from ..kernels.leaves import GivenGroups, Leaf
from ..likelihoods.heteroscedastic import NoiseFunction
from ..likelihoods.observations import Sites
from ..linalg.sums import Spectrum
from ..members.bayesian import BayesianMember
from ..members.boosting import BoostedTrees
from ..members.differences import RelativeDifferences
from ..members.extrapolation import Damping
from ..members.forest import Forest
from ..members.per_target import PerTarget
from ..members.ridge import Ridge
from ..members.shocks import ShockRate, Shocks
from ..members.trees import Trees
from ..priors import Parameter
from ..stack.regimes import KnownGroups, LaterDates
from ..stack.stack import Stack
from ..table.columns import LabelColumn, NumericColumn, PooledNames, TextColumn, UnusedColumn
from ..table.copies import Copies
from ..table.encoding import Ellipsoid, TableEncoder
from ..table.fillings import Donors
from ..table.register import Register
from ..table.rows import EncodedRows, Inputs
from ..table.support import Support
from ..table.targets import ClassTargets, RealTargets
from .earlier import (
    EarlierBasis,
    EarlierForest,
    EarlierGeneral,
    EarlierPapers,
    EarlierRegister,
    EarlierStack,
)

LAYERS: dict[str, tuple[type, str]] = {
    "random layer": (RandomLayer, ""),
    "identity layer": (IdentityLayer, ""),
    "step layer": (StepLayer, ""),
    "random rbf layer": (RandomRBF, "width"),
    "fuzzy rbf layer": (FuzzyRBF, "width"),
    "context rbf layer": (
        ContextRBF,
        "width n_contexts n_clusters contexts output_classes output_mean output_scale weights means covariances",
    ),
}
"""With the attributes that each learns, which end in "_" on the class."""

_MEMBER = "notes outliers omission support"
_LATENT = f"{_MEMBER} gap_variances approximation log_evidence widening chains"
_BAYESIAN = f"{_LATENT} gp posterior is_whole is_summed leverage shares n_components damping"
_FOREST = f"{_MEMBER} trees positions leaf_starts leaf_cells leaf_shares n_cells in_bag cells power blur"
_LEAF = "name kernel hidden distance is_centred origin length_scale relevance values"
RECORDS: dict[str, tuple[type, str]] = {
    "fit": (
        Fitted,
        "layer targets readout link count register reservoir other_layers weight_unit n_left_out "
        "factors correlation greatest_target",
    ),
    "register": (Register, "keys rows copies"),
    "support": (Support, "floor ceiling step origin"),
    "copies": (Copies, "positions originals counts"),
    "table encoding": (TableEncoder, "columns named hull donors"),
    "donors": (Donors, "Z is_blank gap_counts"),
    "numeric column": (
        NumericColumn,
        "name is_date low high median unit flags_missing soft_tails anchor bend centre scale is_whole "
        "has_zone digit_layout is_duration",
    ),
    "text column": (TextColumn, "name levels shares pools_rare scaling pooled"),
    "label column": (LabelColumn, "name levels shares pools_rare scaling pooled"),
    "pooled names": (PooledNames, "hashes modulus"),
    "unused column": (UnusedColumn, "name reason"),
    "hull": (Ellipsoid, "positions centre whitener"),
    "real targets": (RealTargets, "names flat"),
    "class targets": (ClassTargets, "name classes counts"),
    "class link": (ClassLink, "base_rates offsets sharpness damping"),
    "probit link": (ProbitLink, "offsets sharpness"),
    "hidden map": (HiddenMap, "units owners is_read"),
    "ridge readout": (Ridge, f"{_LATENT} hidden spectrum spread ridge noise has_leverage"),
    "bayesian readout": (BayesianMember, _BAYESIAN),
    "forest": (Forest, _FOREST),
    "boosted trees": (
        BoostedTrees,
        f"{_MEMBER} trees positions node_values tree_folds tree_outputs intercept row_folds "
        "likelihood noise_deviation noise differences",
    ),
    "relative differences": (RelativeDifferences, "raw pairs"),
    "stack": (Stack, f"{_MEMBER} members weights shocks rare_rows regimes"),
    "known groups": (KnownGroups, "weights shock_share widening labels"),
    "later dates": (LaterDates, "weights shock_share widening position last"),
    "shocks": (Shocks, "member shift deviation likelihood rate positions count"),
    "damping": (Damping, "low high"),
    "shock rate": (ShockRate, "intercept inputs thresholds rises"),
    "readout for each target": (PerTarget, f"{_MEMBER} readouts"),
    "earlier general readout": (EarlierGeneral, f"{_BAYESIAN} averaged highest group_spread"),
    "earlier papers readout": (EarlierPapers, f"{_BAYESIAN} graph_rows graph_names"),
    "earlier basis": (EarlierBasis, "covariance inducing factor groups"),
    "earlier stack": (EarlierStack, f"{_MEMBER} members weights shocks rare_rows regimes"),
    "earlier forest": (EarlierForest, f"{_FOREST} out_of_bag"),
    "earlier register": (EarlierRegister, "keys rows copies fingerprint n_summed"),
    "trees": (Trees, "roots inputs thresholds children"),
    "target cells": (TargetCells, "lows means highs"),
    "gp": (
        GP,
        "prior likelihood parameters likelihood_names rows point columns labels noise precisions cavities complaint",
    ),
    "parameter": (Parameter, "start prior is_positive dims"),
    "process": (Process, "covariance centre spread amplitude level reference trend trend_weights"),
    "covariance": (Covariance, "parts"),
    "part": (Part, "leaves share"),
    "leaf": (Leaf, _LEAF),
    "given groups": (GivenGroups, f"{_LEAF} factor"),
    "sites": (Sites, "targets variances"),
    "noise function": (NoiseFunction, "knots coefficients intercept limits"),
    "basis": (Basis, "covariance inducing factor groups"),
    "indicators": (Indicators, "part labels"),
    "sums": (Sums, "count scatter cross squares log_precisions"),
    "partition": (Partition, "axes normals cuts children"),
    "posterior": (Posterior, "process basis positions sites sums partition rows blocks"),
    "neighbour posterior": (NeighbourPosterior, "process Z positions sites size"),
    "spectrum": (Spectrum, "count state_origin target_origin basis eigenvalues coordinates residual"),
    "chains": (Chains, "values statistics seed interpolated"),
    "rows": (EncodedRows, "Z Y positions weights exposure groups censored counts places other_groups entry"),
    "inputs": (Inputs, "Z exposure groups gaps encoder is_average_group other_groups"),
}
