# The public names. Type checkers, `lazy_loader` and the docs site all read this list.

from . import audio as audio
from . import kernels as kernels
from . import likelihoods as likelihoods
from . import plots as plots
from .active import ActiveLearner as ActiveLearner
from .comparison.comparison import compare as compare
from .errors import DataWarning as DataWarning
from .errors import InputError as InputError
from .errors import SamplingWarning as SamplingWarning
from .estimators.loading import load as load
from .estimators.models import BayesianELMClassifier as BayesianELMClassifier
from .estimators.models import BayesianELMRegressor as BayesianELMRegressor
from .estimators.models import ELMClassifier as ELMClassifier
from .estimators.models import ELMRegressor as ELMRegressor
from .estimators.models import KernelMachineClassifier as KernelMachineClassifier
from .estimators.models import KernelMachineRegressor as KernelMachineRegressor
from .explanation.contrasts import contrast as contrast
from .explanation.contributions import explain as explain
from .explanation.effects import effects as effects
from .explanation.group_effects import group_effects as group_effects
from .explanation.importance import importance as importance
from .explanation.variances import variance_components as variance_components
from .hidden.context import ContextRBF as ContextRBF
from .hidden.custom import Layer as Layer
from .hidden.radial import FuzzyRBF as FuzzyRBF
from .hidden.radial import RandomRBF as RandomRBF
from .hidden.random import IdentityLayer as IdentityLayer
from .hidden.random import RandomLayer as RandomLayer
from .hidden.steps import StepLayer as StepLayer
from .latent.function import Latent as Latent
from .priors import Prior as Prior
from .reporting.document import report as report

__version__: str
