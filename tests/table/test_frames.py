"""X and y in containers other than NumPy's and pandas'."""

import numpy as np
import pandas as pd
import pytest
from samples import waves
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import bayeselm as be

X, Y = waves(60)


@pytest.mark.parametrize("model", [be.ELMRegressor(20, random_state=0), be.RandomLayer(5, random_state=0)], ids=repr)
def test_the_output_of_one_hot_encoder_gives_the_dense_answer(model):
    codes, answers = (2 * X).round(), []
    for is_sparse in (True, False):
        pipeline = make_pipeline(OneHotEncoder(sparse_output=is_sparse), model).fit(codes, Y)
        answers.append(getattr(pipeline, "predict" if hasattr(model, "predict") else "transform")(codes))
    np.testing.assert_allclose(*answers)


@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_rows_can_be_streamed_and_compared(container):
    dense, model = be.ELMRegressor(10, random_state=0).fit(X, Y), be.ELMRegressor(10, random_state=0)
    np.testing.assert_allclose(model.partial_fit(container(X), Y).predict(container(X)), dense.predict(X))
    found, expected = (be.compare({"ELM": dense}, rows, Y, method="loo")["elpd"] for rows in (container(X), X))
    assert found.item() == pytest.approx(expected.item())


def test_a_sparse_matrix_too_large_to_be_dense_is_refused():
    with pytest.raises(be.InputError, match=r"sparse matrix .* 8,000.0 GB"):
        be.ELMRegressor().fit(sparse.coo_array((1_000_000, 1_000_000)), np.zeros(1_000_000))


@pytest.mark.parametrize("names", ["height", ["height"], ["height", "weight"]])
def test_a_polars_target_keeps_its_names(names):
    polars = pytest.importorskip("polars")
    targets = pd.DataFrame({"height": Y, "weight": Y**2})
    expected = be.ELMRegressor(10, random_state=0).fit(X, targets[names])
    found = be.ELMRegressor(10, random_state=0).fit(X, polars.from_pandas(targets)[names])
    assert list(found._fitted.targets.outputs) == list(np.atleast_1d(names))
    np.testing.assert_allclose(found.predict(X), expected.predict(X), strict=True)


def test_a_polars_target_without_a_name_gets_the_usual_one():
    polars = pytest.importorskip("polars")
    found, expected = (be.ELMRegressor(10).fit(X, y)._fitted.targets.outputs for y in (polars.Series(Y), Y))
    assert found == expected
