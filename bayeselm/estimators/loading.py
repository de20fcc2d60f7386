"""Opening a saved model as an estimator."""

from os import PathLike
from typing import Any

from ..storage.archive import damaged
from ..storage.models import read
from . import models

_ESTIMATORS = {
    f"{kind._family} {kind._task}": kind
    for kind in (
        models.ELMRegressor,
        models.ELMClassifier,
        models.BayesianELMRegressor,
        models.BayesianELMClassifier,
        models.KernelMachineRegressor,
        models.KernelMachineClassifier,
    )
}


def load(path: str | PathLike[str]) -> Any:
    """Open a model written by `save` or `bayeselm fit`. No code in the file is run, and PyMC is not imported.

    Parameters
    ----------
    path : str or Path
        A file from this release or an earlier one.

    Returns
    -------
    estimator
        Fitted, and predicting as it did when it was saved.

    Raises
    ------
    InputError
        If the file is damaged or too new, or uses a likelihood, kernel or layer of yours that is not yet defined.

    Examples
    --------
    >>> import bayeselm as be
    >>> from tempfile import TemporaryDirectory
    >>> model = be.ELMRegressor(random_state=0).fit([[1.0], [2.0], [3.0]], [2.0, 4.0, 6.0])
    >>> with TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.belm")
    ...     loaded = be.load(f"{folder}/model.belm")
    >>> bool(loaded.predict([[2.5]]) == model.predict([[2.5]]))
    True
    """
    saved = read(path)
    try:
        model = _ESTIMATORS[saved.estimator](**saved.settings)
    except (KeyError, TypeError) as error:
        raise damaged(repr(str(path)), "its parts do not fit together (unknown estimator or setting)") from error
    return model._adopt(saved.fitted)
