import re

import numpy as np
import pytest

from bayeselm import ContextRBF, ELMRegressor, InputError
from bayeselm.papers import cgmm_elm
from bayeselm.papers.page import Page, table


def errors_over_seeds(layer, X, y, n_seeds=1):
    models = (ELMRegressor(hidden=layer, random_state=seed).fit(X[::2], y[::2]) for seed in range(n_seeds))
    return np.array([np.sqrt(np.mean((model.predict(X[1::2]) - y[1::2]) ** 2)) for model in models])


def test_iris_reaches_the_papers_error():
    assert errors_over_seeds(ContextRBF(3, 3), *cgmm_elm.iris_rows()).mean() <= 0.265


def test_auto_mpg_beats_the_papers_error(data_dir):
    X, y = cgmm_elm.auto_mpg_rows()
    assert X.shape == (392, 2)
    assert errors_over_seeds(ContextRBF(4, 4), X, y).mean() <= 3.10


@pytest.mark.parametrize("experiment", [cgmm_elm.IRIS, cgmm_elm.AUTO_MPG], ids=lambda each: each.name)
def test_a_random_start_moves_the_error_by_less_than_the_paper_reports(experiment, request):
    if experiment is cgmm_elm.AUTO_MPG:
        request.getfixturevalue("data_dir")
    X, y = cgmm_elm.iris_rows() if experiment is cgmm_elm.IRIS else cgmm_elm.auto_mpg_rows()
    printed = experiment.variance[-1]
    errors = errors_over_seeds(ContextRBF(*printed.setup.shape, init="random"), X, y, 20)
    assert len(np.unique(errors.round(6))) > 5
    assert errors.var() < printed.test


def test_tables_keep_every_run_and_filter_only_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(cgmm_elm, "run_once", lambda setup, X, y, seed: [[0.2, 0.3], [0.3, 0.1], [0.1, 0.8]][seed])
    steps = []
    text = cgmm_elm.reproduce_iris(tmp_path / "new", quick=True, step=lambda *pair: steps.append(pair)).read_text(
        "utf-8"
    )

    assert "| CGMM-ELM | 3 × 3 | 0.1655 | 0.3000 | 0.1906 | 0.1000 |" in text
    assert "| CGMM-ELM | 2 × 3 | 0.2662 | 0.2000 | 0.2651 | 0.4000 | 0.2000 | 2 |" in text
    assert "| CGMM-ELM | 2 × 3 | 0.0049 | 0.0067 | 0.0064 | 0.0867 | 0.0100 | 2 |" in text
    assert "| `KernelMachineRegressor()` | 3 | 0.2000 | 0.4000 | 0.8000 |" in text
    assert "best test error is reached by all three methods." in text
    assert "mean test error is **missed** by FCM-ELM and CGMM-ELM." in text
    assert steps == [(done, len(steps)) for done in range(1, len(steps) + 1)]
    assert (tmp_path / "new" / "iris-contexts.png").exists()


@pytest.mark.slow
def test_auto_mpg_page_has_its_tables_and_figures(data_dir, tmp_path):
    path = cgmm_elm.reproduce_auto_mpg(tmp_path, quick=True)
    text = path.read_text("utf-8")
    assert re.findall(r"## (Table \d|Figure \d)", text) == ["Table 4", "Table 5", "Table 6", "Figure 3"]
    assert {path.name, *re.findall(r"\]\((.*)\)", text)} == {file.name for file in tmp_path.iterdir()}


def test_a_page_refuses_a_file_as_its_folder(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="cannot be made"):
        Page(tmp_path / "taken", "iris", "Iris")


def test_a_bar_in_a_cell_does_not_split_it():
    assert table(["a", "b"], [["x|y", 1]]) == "| a | b |\n| --- | ---: |\n| x\\|y | 1 |"
