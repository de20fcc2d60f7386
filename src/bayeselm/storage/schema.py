"""The kinds of record in a saved model, and the fields of each.

The names here are the file format. Classes may move or change only if this table keeps every name working.
"""

from ..estimators import models
from ..estimators.fitted import Fitted
from ..hidden.context import ContextRBF
from ..hidden.radial import FuzzyRBF, RandomRBF
from ..hidden.random import IdentityLayer, RandomLayer
from ..numerics.chains import Chains
from ..numerics.class_link import ClassLink
from ..numerics.exact_posterior import ExactPosterior
from ..numerics.hyperparameters import Spread
from ..numerics.linear_posterior import LinearPosterior, NystromFeatures
from ..numerics.posterior import Features, KernelPrior
from ..numerics.rows import EncodedRows
from ..numerics.sums import Spectrum
from ..numerics.units import EllipsoidUnits, HiddenMap, IdentityUnits, ProjectionUnits, RadialUnits
from ..readouts.neighbours import NeighbourPosterior
from ..readouts.training import Readout
from ..tables.columns import NumericColumn, TextColumn, UnusedColumn
from ..tables.encoding import Ellipsoid, TableEncoder
from ..tables.targets import ClassTargets, RealTargets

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
