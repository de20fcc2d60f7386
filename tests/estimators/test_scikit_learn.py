"""The estimators inside scikit-learn's machinery."""

import pickle

import numpy as np
import pytest
from samples import CLASSIFIERS, answers, each_estimator, sample_for
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import bayeselm as be

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")


# These take a weight for a number of copies. Here it is a precision, and a weight of zero has its own test.
NOT_COPIES = {f"check_sample_weight_equivalence_on_{kind}_data": "a precision" for kind in ("dense", "sparse")}


def failed_checks(estimator):
    results = check_estimator(estimator, expected_failed_checks=NOT_COPIES, on_fail=None)
    return {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


@pytest.mark.slow
@each_estimator
def test_estimator_checks(kind):
    settings = {"relevance": False, "kernel": "rbf", "likelihood": "gaussian"}
    model = kind(20)
    assert failed_checks(model.set_params(**{name: settings[name] for name in settings if hasattr(model, name)})) == {}


@pytest.mark.slow
@each_estimator
def test_estimator_checks_with_every_default(kind):
    assert failed_checks(kind()) == {}


@pytest.mark.parametrize("layer", [be.RandomLayer(5), be.IdentityLayer()], ids=repr)
def test_transformer_checks(layer):
    assert failed_checks(layer) == {}


@pytest.mark.slow
@each_estimator
def test_pipelines_searches_and_parallel_folds(kind):
    X, y = sample_for(kind, 240)
    pipeline = make_pipeline(StandardScaler(), kind(random_state=0))
    parameter = f"{kind.__name__.lower()}__hidden"
    search = GridSearchCV(pipeline, {parameter: [1, 40]}, cv=2).fit(X, y)
    assert search.best_params_ == {parameter: 40}
    parallel, serial = (cross_val_score(search.best_estimator_, X, y, cv=3, n_jobs=jobs) for jobs in (2, 1))
    assert parallel == pytest.approx(serial) and parallel.mean() > (0.65 if kind in CLASSIFIERS else 0.85)
    np.testing.assert_array_equal(
        answers(pickle.loads(pickle.dumps(search.best_estimator_[-1])), X), answers(search.best_estimator_[-1], X)
    )
