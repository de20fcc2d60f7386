"""The 1HNBKM paper's protocols, and runs that resume."""

import numpy as np
import pandas as pd
import pytest
from samples import waves

from bayeselm.cli import main
from bayeselm.papers import comparators, datasets, kernel_machine, protocols
from bayeselm.papers.experiments import EXPERIMENTS


def test_an_interrupted_run_resumes_and_gives_the_same_page(tmp_path, monkeypatch):
    X, y = waves(60)
    monkeypatch.setattr(datasets, "load_pima", lambda: (pd.DataFrame(X), pd.Series(y > 0.5)))
    fits = []

    def errors(study, method, run, quick):
        fits.append(method)
        return [len(method) + run, 1.0]

    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(kernel_machine.Study, "errors", errors)
    with pytest.raises(KeyboardInterrupt):
        kernel_machine.reproduce_pima(tmp_path, quick=True, step=interrupt)
    resumed = kernel_machine.reproduce_pima(tmp_path, quick=True).read_text(encoding="utf-8")
    assert len(fits) == 14 and [path.name for path in tmp_path.iterdir()] == ["pima.md"]
    assert resumed == kernel_machine.reproduce_pima(tmp_path, quick=True).read_text(encoding="utf-8")
    assert "| ELM | 22.4 (2.9) | 3.5 (0.7) |" in resumed and "**does not reproduce**: it loses to ELM" in resumed


@pytest.mark.parametrize("has_classes", [False, True])
@pytest.mark.parametrize(("name", "kernel"), [(comparators.PUBLISHED, "rbf"), ("BELM", "linear")])
def test_the_papers_models_stay_as_published_on_a_target_that_the_default_would_transform(name, kernel, has_classes):
    X, y = waves(60)
    model = comparators.paper_model(name, has_classes, 10, X.shape[1], 0).fit(X, y > 0.5 if has_classes else np.exp(y))
    assert (model.likelihood_, getattr(model, "kernel_", "linear"), model.hidden_.n_units_) == ("gaussian", kernel, 10)
    assert set(model.hyperparameters_) <= {"amplitude", "noise", "length_scale"}


def test_the_full_song_file_keeps_its_official_split():
    years = pd.Series(np.tile(np.arange(1975, 2012), 20))
    is_test = np.arange(len(years)) >= 600
    split = protocols.song_split(datasets.Songs(years.to_frame("year"), years, is_test), 0)
    assert split.X_train.index.max() < 600 <= split.X_test.index.min()
    assert set(split.X_train["year"][split.y_train == "1990s"]) == {1995, 1996, 1997}


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_quick_reproductions(data_dir, tmp_path, name):
    assert main(["reproduce", name, "--quick", "-o", str(tmp_path)]) == 0
    text = (tmp_path / f"{name}.md").read_text(encoding="utf-8")
    assert f"bayeselm reproduce {name} --quick" in text and "| " in text and "nan" not in text.split()
