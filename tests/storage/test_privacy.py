"""Text that a model does not use, and the labels of its rows, are in nothing that is handed on."""

import zipfile

import pandas as pd
import pytest
from samples import waves

import bayeselm as be

pytestmark = pytest.mark.filterwarnings("ignore::bayeselm.DataWarning")
N = 300


@pytest.fixture(scope="module")
def clinic():
    """With a column that is left out, one whose rare entries are pooled, and a slip that the model names."""
    X, y = waves(N)
    table = pd.DataFrame(X, columns=list("abc"), index=[f"SECRET name {row}" for row in range(N)])
    table["letter"] = [f"SECRET letter {row}" for row in range(N)]
    table["remark"] = [f"SECRET remark {row}" if row % 2 else "routine" for row in range(N)]
    y[17] = 5_000.0
    model = be.BayesianELMRegressor(10, relevance=False, random_state=0).fit(table, pd.Series(y, table.index))
    assert list(model.outliers_) == [17]
    return model, table, pd.Series(y, table.index)


def test_a_saved_model(clinic, tmp_path):
    clinic[0].save(tmp_path / "model.belm")
    with zipfile.ZipFile(tmp_path / "model.belm") as archive:
        content = b"".join(map(archive.read, archive.namelist())).replace(b"\0", b"")
    assert b"routine" in content and b"SECRET" not in content


def test_a_pooled_category_is_still_told_from_a_new_one(clinic):
    model, table, _ = clinic
    with pytest.warns(be.DataWarning, match="unseen in training") as caught:
        model.predict(table[:2].assign(remark=["never said", "SECRET remark 1"]))
    assert "never said" in str(caught[0].message) and "SECRET" not in str(caught[0].message)


@pytest.mark.slow
def test_a_report(clinic, tmp_path):
    page = be.report(*clinic, tmp_path / "report.html", folds=2).read_text()
    assert "Row 17 " in page and "SECRET" not in page
