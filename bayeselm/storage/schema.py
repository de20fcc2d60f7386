"""The kinds of record in a saved model, and the fields of each.

The names here are the file format. Classes may move or change only if this table keeps every name working.
"""

from ..data.columns import NumericColumn, TextColumn, UnusedColumn
from ..data.encoding import Ellipsoid, TableEncoder
from ..data.fillings import Donors
from ..data.rows import EncodedRows
from ..data.targets import ClassTargets, RealTargets
from ..estimators import models
from ..estimators.fitted import Fitted
from ..hidden.context import ContextRBF
from ..hidden.forest import Forest, Trees
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer, RandomLayer
from ..hidden.steps import StepLayer
from ..hidden.units import HiddenMap
from ..inference.chains import Chains
from ..likelihoods.class_link import ClassLink, ProbitLink
from ..likelihoods.observations import Sites
from ..likelihoods.varying_noise import NoiseFunction
from ..linalg.sums import Spectrum
from ..readouts.gaussian import GaussianReadout
from ..readouts.latent import LatentReadout
from ..readouts.per_target import PerTarget
from ..solvers.basis import Basis, BasisPosterior, WeightedSums
from ..solvers.covariance import Covariance, Features, Part, SumOfParts, Term
from ..solvers.exact import ExactPosterior
from ..solvers.hyperparameters import Spread
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.posterior import KernelPrior
from ..solvers.weight_space import LinearPosterior, NystromFeatures

ESTIMATORS: dict[str, type] = {
    "elm regressor": models.ELMRegressor,
    "elm classifier": models.ELMClassifier,
    "belm regressor": models.BayesianELMRegressor,
    "belm classifier": models.BayesianELMClassifier,
    "kernel machine regressor": models.KernelMachineRegressor,
    "kernel machine classifier": models.KernelMachineClassifier,
}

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

_READOUT = "point kernel approximation priors log_evidence graph_rows widening chains n_components notes positions"

RECORDS: dict[str, tuple[type, str]] = {
    "fit": (
        Fitted,
        "layer targets readout link count fingerprint reservoir other_layers weight_unit extras n_left_out "
        "gap_variances",
    ),
    "table encoding": (TableEncoder, "columns named hull donors"),
    "donors": (Donors, "Z is_blank gap_counts"),
    "numeric column": (
        NumericColumn,
        "name is_date low high median unit flags_missing soft_tails anchor bend centre scale is_whole",
    ),
    "text column": (TextColumn, "name levels shares pools_rare scaling pooled"),
    "unused column": (UnusedColumn, "name reason"),
    "hull": (Ellipsoid, "positions centre whitener"),
    "real targets": (RealTargets, "names flat"),
    "class targets": (ClassTargets, "name classes counts"),
    "class link": (ClassLink, "base_rates offsets sharpness damping"),
    "probit link": (ProbitLink, "offsets sharpness"),
    "hidden map": (HiddenMap, "units owners"),
    "states": (Features, "hidden relevance origin length_scale"),
    "inducing features": (NystromFeatures, "states kernel inducing factor"),
    "gaussian readout": (GaussianReadout, f"{_READOUT} posterior spread"),
    "latent readout": (
        LatentReadout,
        f"{_READOUT} model likelihood names posterior sites rows given_weights is_whole noise doubted shares averaged "
        "highest forest group_spread",
    ),
    "readout for each target": (PerTarget, f"{_READOUT} readouts"),
    "forest": (Forest, "trees positions out_of_bag weight sharpness"),
    "trees": (Trees, "roots inputs thresholds children shares"),
    "sum of parts": (SumOfParts, "parts centre spread learns_relevance reference has_groups"),
    "part": (Part, "name hidden kernel distance"),
    "covariance": (Covariance, "terms constant"),
    "term": (Term, "states kernel share"),
    "sites": (Sites, "targets variances"),
    "noise function": (NoiseFunction, "knots coefficients intercept limits"),
    "basis": (Basis, "covariance inducing factor"),
    "weighted sums": (WeightedSums, "scatter cross"),
    "basis posterior": (BasisPosterior, "prior basis sums"),
    "spread": (Spread, "deviation floor"),
    "linear posterior": (LinearPosterior, "features spectrum ridge noise_variance intercept_share deterministic rows"),
    "spectrum": (Spectrum, "count state_origin target_origin basis eigenvalues coordinates residual"),
    "kernel prior": (KernelPrior, "covariance centre signal_variance noise_variance group_variance"),
    "exact posterior": (ExactPosterior, "prior Z Y coefficients variances groups"),
    "neighbour posterior": (NeighbourPosterior, "prior Z Y size variances"),
    "chains": (Chains, "values statistics seed interpolated"),
    "rows": (EncodedRows, "Z Y positions weights exposure groups"),
}

OPTIONAL_FIELDS: dict[str, dict[str, None]] = {"fit": {"gap_variances": None}}
"""What a record may leave out, with the value that it then has."""
