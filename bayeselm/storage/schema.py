"""The kinds of record in a saved model, and the fields of each.

The names here are the file format. Classes may move or change only if this table keeps every name working.
"""

from ..data.columns import NumericColumn, TextColumn, UnusedColumn
from ..data.encoding import Ellipsoid, TableEncoder
from ..data.rows import EncodedRows
from ..data.targets import ClassTargets, RealTargets
from ..estimators import models
from ..estimators.fitted import Fitted
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer, RandomLayer
from ..hidden.units import EllipsoidUnits, HiddenMap, IdentityUnits, ProjectionUnits, RadialUnits
from ..inference.chains import Chains
from ..likelihoods.class_link import ClassLink
from ..linalg.sums import Spectrum
from ..selection.training import Readout
from ..solvers.exact import ExactPosterior
from ..solvers.hyperparameters import Spread
from ..solvers.neighbours import NeighbourPosterior
from ..solvers.posterior import Features, KernelPrior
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
    "random rbf layer": (RandomRBF, "width"),
    "fuzzy rbf layer": (FuzzyRBF, "width"),
    "context rbf layer": (
        ContextRBF,
        "width n_contexts n_clusters contexts output_classes output_mean output_scale weights means covariances",
    ),
}
"""With the attributes that each learns, which end in "_" on the class."""

RECORDS: dict[str, tuple[type, str]] = {
    "fit": (Fitted, "layer targets readout link count fingerprint reservoir"),
    "table encoding": (TableEncoder, "columns named hull"),
    "numeric column": (
        NumericColumn,
        "name is_date low high median unit flags_missing soft_tails anchor bend centre scale",
    ),
    "text column": (TextColumn, "name levels shares pools_rare scaling"),
    "unused column": (UnusedColumn, "name reason"),
    "hull": (Ellipsoid, "positions centre whitener"),
    "real targets": (RealTargets, "names flat"),
    "class targets": (ClassTargets, "name classes counts"),
    "class link": (ClassLink, "base_rates offsets sharpness caution"),
    "projection units": (ProjectionUnits, "weights biases activation"),
    "radial units": (RadialUnits, "centres precisions"),
    "ellipsoid units": (EllipsoidUnits, "centres whiteners"),
    "identity units": (IdentityUnits, "size"),
    "hidden map": (HiddenMap, "units owners"),
    "states": (Features, "hidden relevance origin length_scale"),
    "inducing features": (NystromFeatures, "states kernel inducing factor"),
    "readout": (
        Readout,
        "posterior point spread kernel approximation priors log_evidence graph_rows widening chains n_components notes",
    ),
    "spread": (Spread, "deviation floor"),
    "linear posterior": (LinearPosterior, "features spectrum ridge noise_variance own_share deterministic rows"),
    "spectrum": (Spectrum, "count state_origin target_origin basis eigenvalues coordinates residual"),
    "kernel prior": (KernelPrior, "states kernel centre signal_variance noise_variance"),
    "exact posterior": (ExactPosterior, "prior Z Y coefficients"),
    "neighbour posterior": (NeighbourPosterior, "prior Z Y size"),
    "chains": (Chains, "values statistics seed interpolated"),
    "rows": (EncodedRows, "Z Y positions"),
}
