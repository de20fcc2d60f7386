"""Saved models: whole, safe, and clear about damage."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_components import Bumps, ByDepth, Damped
from samples import SHORT_RUN, answers, labelled, messy

import bayeselm as be
from bayeselm.budget import Budget
from bayeselm.gp.basis import Basis
from bayeselm.gp.partition import Partition
from bayeselm.stack import weights
from bayeselm.storage import schema

X, Y = messy(40)
PRIOR = {"noise": be.Prior("HalfNormal", sigma=1.0), "amplitude": "flat"}
MODELS = {
    "elm": be.ELMRegressor(6, ridge=0),
    "cgmm-elm-classes": be.ELMClassifier(be.ContextRBF(3, 2, covariance="full")),
    "fcm-belm": be.BayesianELMRegressor(be.FuzzyRBF(5), relevance=True, priors=PRIOR),
    "belm-classes-sampled": be.BayesianELMClassifier(5, relevance=True, **SHORT_RUN),
    "kernel-outputs": be.KernelMachineRegressor(6),
    "gp-sampled": be.KernelMachineRegressor(be.IdentityLayer(), kernel="matern32", relevance=False, **SHORT_RUN),
    "neighbours-classes": be.KernelMachineClassifier(be.RandomRBF(5), approximation="neighbors", approximation_size=8),
    "inducing": be.KernelMachineRegressor(6, approximation="inducing", approximation_size=10),
    "parts-amounts": be.KernelMachineRegressor(varying_noise=True),
    "belm-counts": be.BayesianELMRegressor((5, be.StepLayer(12)), likelihood="negative-binomial"),
    "ordinal-classes": be.KernelMachineClassifier(6, likelihood="ordinal"),
    "grouped": be.KernelMachineRegressor(5),
    "forest-classes": be.KernelMachineClassifier(),
    "boosted": be.KernelMachineRegressor(),
    "boosted-classes": be.KernelMachineClassifier(),
    "blocks": be.KernelMachineRegressor(6, kernel="rbf", likelihood="student-t"),
    "hurdle": be.KernelMachineRegressor(6, kernel="rbf", likelihood="hurdle"),
    "censored": be.KernelMachineRegressor(6, kernel="rbf"),
    "trend": be.KernelMachineRegressor(6, kernel="rbf", monotonic_cst={"depth": 1}),
    "seasons": be.KernelMachineRegressor(likelihood="gaussian"),
    "periodic": be.KernelMachineRegressor(5, kernel=[be.kernels.Periodic(365.0, columns=["day"]), "linear"]),
    "product": be.KernelMachineRegressor(
        5, kernel=be.kernels.RBF() * be.kernels.Group("site") + be.kernels.Group("site")
    ),
    "series": be.KernelMachineRegressor(),
    "factors": be.KernelMachineRegressor(),
    "late-entry": be.KernelMachineRegressor(6, kernel="rbf"),
    "shocks-and-copies": be.KernelMachineRegressor(5, kernel="rbf"),
}
OWN = {
    "own-layer": be.BayesianELMRegressor(Bumps(8)),
    "own-kernel": be.KernelMachineRegressor(5, kernel=Damped(columns=["depth"])),
    "own-likelihood": be.KernelMachineRegressor(5, kernel="rbf", likelihood=ByDepth()),
}
EXTRAS = {"grouped": {"groups": np.arange(40) // 4}, "censored": {"censored": np.resize([0, 1, 0, -1], 40)}}
EXTRAS["factors"] = {"groups": pd.DataFrame({"plot": np.arange(40) // 4, "rater": np.arange(40) % 3})}
EXTRAS["late-entry"] = {"censored": np.resize([0, 1], 40), "entry": np.exp(Y) * np.resize([0.0, 0.5, 0.2], 40)}


def inputs(name):
    if name == "shocks-and-copies":
        return pd.concat([X, X[:5]])
    return X.assign(day=pd.date_range("2020-01-01", periods=40)) if name in ("seasons", "series") else X


def targets(name):
    if "ordinal" in name:
        return pd.Series(pd.Categorical(labelled(Y), ["low", "middle", "high"], ordered=True))
    if name == "shocks-and-copies":
        return pd.concat([Y + 500.0 * (Y.index >= 38), Y[:5]])
    if name == "late-entry":
        return np.exp(Y)
    if name == "hurdle":
        return np.maximum(Y, 0.0)
    if "amounts" in name or "counts" in name:
        return np.round(np.exp(1.0 + Y), 2 * ("amounts" in name))
    return labelled(Y) if "classes" in name else pd.DataFrame({"a": Y, "b": Y**2}) if "outputs" in name else Y


def fitted(name):
    """Forty rows are made to take the routes of a large table, and a stack to keep all its members."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Budget, "trees", 16)
        patch.setattr(Budget, "boosting_rounds", 5)
        if "boosted" in name or "forest" in name:
            patch.setattr(weights, "pruned_weights", lambda loss, count, *_: np.full(count, 1.0 / count))
            patch.setattr(Budget, "pilot_rows", 35 if "boosted" in name else 700)
        model = (MODELS | OWN)[name].set_params(random_state=0).fit(inputs(name), targets(name), **EXTRAS.get(name, {}))
    if name == "blocks":
        whole = (readout := model._fitted.readout).posterior
        partition, blocks = Partition.of(whole.process.covariance, whole.rows, 15)
        basis = Basis.through_points(whole.process.covariance, whole.rows.Z, 6)
        posterior = replace(whole, basis=basis, partition=partition, blocks=blocks)
        model._adopt(replace(model._fitted, readout=replace(readout, posterior=posterior, is_whole=False)))
    return model


def held_out(model, name):
    own = model._fitted
    forecast = own.readout.held_out(own.training_rows(inputs(name), targets(name)))
    return forecast.mean() if own.link is None else own.log_probabilities(forecast)


HOLDS = {
    "series": '"kind": "later dates"',
    "factors": '"kind": "known groups"',
    "forest-classes": '"kind": "forest"',
    "boosted": '"kind": "boosted trees"',
    "boosted-classes": '"kind": "boosted trees"',
    "seasons": '"class": "Cycle"',
    "shocks-and-copies": '"kind": "shock rate"',
}


@pytest.mark.parametrize("name", MODELS | OWN)
def test_a_model_comes_back_whole(name, tmp_path):
    model = fitted(name)
    model.save(tmp_path / "first.belm")
    loaded = be.load(tmp_path / "first.belm")
    np.testing.assert_array_equal(answers(loaded, X), answers(model, X))
    assert repr(loaded) == repr(model) and loaded.notes_ == model.notes_ and loaded.members_ == model.members_
    np.testing.assert_array_equal(held_out(loaded, name), held_out(model, name))
    assert loaded.to_arviz().posterior.equals(model.to_arviz().posterior)
    loaded.save(tmp_path / "second.belm")
    assert (tmp_path / "second.belm").read_bytes() == (tmp_path / "first.belm").read_bytes()
    if name in HOLDS:
        with zipfile.ZipFile(tmp_path / "first.belm") as archive:
            assert HOLDS[name] in archive.read("model.json").decode()


@pytest.mark.slow
def test_a_sampled_layer_keeps_its_draws(tmp_path):
    layer = be.ContextRBF(2, 2, inference="nuts", sampler_kwargs={"draws": 300, "tune": 300, "chains": 2, "cores": 1})
    model = be.ELMRegressor(layer, random_state=0).fit(X[["depth"]], Y)
    model.save(tmp_path / "m.belm")
    assert be.load(tmp_path / "m.belm").hidden_.to_arviz().posterior.equals(model.hidden_.to_arviz().posterior)


@pytest.mark.parametrize("labels", [[True, False], [3, -1], [1.0, 2.0], ["=1", "日本"]])
def test_labels_keep_their_kind(labels, tmp_path):
    model = be.ELMClassifier(5, random_state=0).fit(X, np.resize(labels, 40))
    model.save(tmp_path / "m.belm")
    assert repr(be.load(tmp_path / "m.belm").classes_) == repr(model.classes_)


def test_the_schema_names_every_field():
    assert {kind: names.split() for kind, (_, names) in schema.RECORDS.items()} == {
        kind: list(getattr(cls, "_fields", None) or [field.name for field in fields(cls)])
        for kind, (cls, _) in schema.RECORDS.items()
    }


WITHOUT_PYMC = """
import json, sys
sys.modules.update(dict.fromkeys(["pymc", "pytensor", "matplotlib", "arviz"]))
import bayeselm as be, numpy as np, pandas as pd
from pathlib import Path
folder = Path(sys.argv[1])
X = pd.read_csv(folder / "inputs.csv", parse_dates=["day"], float_precision="round_trip")
for name, expected in json.loads((folder / "predictions.json").read_text()).items():
    model = be.load(folder / f"{name}.belm")
    found = model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X, return_std=True)
    np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)
    print(name)
"""


def write_models(folder):
    """Also how the files of a new format version are made, once."""
    rows = messy(6, seed=1)[0]
    folder.mkdir(exist_ok=True)
    rows.to_csv(folder / "inputs.csv", index=False)
    for name in MODELS:
        fitted(name).save(folder / f"{name}.belm")
    (folder / "predictions.json").write_text(
        json.dumps({name: answers(model, rows).tolist() for name, model in MODELS.items()})
    )


def checked_without_pymc(folder, python=sys.executable):
    run = subprocess.run([python, "-c", WITHOUT_PYMC, folder], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.mark.parametrize(("version", "n_models"), [(1, 8), (2, 13), (3, 21), (4, 26)])
def test_models_of_each_format_predict_as_they_did_where_pymc_cannot_be_imported(version, n_models):
    assert checked_without_pymc(Path(__file__).parent / f"version-{version}") == list(MODELS)[:n_models]


@pytest.mark.slow
def test_models_saved_here_predict_the_same_on_the_other_stack(tmp_path):
    if not os.environ.get("BAYESELM_OTHER_PYTHON"):
        pytest.skip("needs another environment: set BAYESELM_OTHER_PYTHON to its interpreter")
    write_models(tmp_path)
    assert checked_without_pymc(tmp_path, os.environ["BAYESELM_OTHER_PYTHON"]) == list(MODELS)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "m.belm"
    fitted("elm").save(path)
    return path


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_a_changed_byte_is_refused_or_harmless(saved, where, flip):
    content, path = bytearray(saved.read_bytes()), saved.with_name("damaged.belm")
    position = int(where * len(content))
    content[position] ^= flip
    path.write_bytes(content if flip % 4 else content[:position])
    try:
        loaded = be.load(path)
    except be.InputError as error:
        assert "damaged.belm" in str(error) and "\n" not in str(error)
    else:
        np.testing.assert_array_equal(loaded.predict(X), be.load(saved).predict(X))


def repacked(saved, changes, resign):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members |= {name: change(members[name]) for name, change in changes.items()}
    if resign:
        del members["checksums.json"]
        members["checksums.json"] = json.dumps(
            {name: hashlib.sha256(content).hexdigest() for name, content in members.items()}
        )
    with zipfile.ZipFile(path := saved.with_name("repacked.belm"), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def as_npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "resign", "words"),
    [
        ("model.json", lambda text: text.replace(b'"version": 4', b'"version": 5'), False, "newer.*upgrade"),
        ("model.json", lambda text: text.replace(b"depth", b"width"), False, "was altered"),
        ("arrays/1.npy", lambda content: content[:-1] + b"\x01", False, "was altered"),
        ("model.json", lambda text: text.replace(b"ProjectionUnits", b"os.system"), True, "not part of bayeselm"),
        ("model.json", lambda text: text.replace(b"hidden map", b"os.system"), True, "do not fit together"),
        ("model.json", lambda text: b"[" * 100_000, True, "corrupt"),
        ("arrays/3.npy", lambda _: as_npy(np.zeros((2, 99))), True, "do not fit together"),
        ("arrays/1.npy", lambda _: as_npy(np.array([print], dtype=object)), True, "corrupt"),
    ],
)
def test_altered_and_newer_files_are_named(saved, member, change, resign, words):
    with pytest.raises(be.InputError, match=words):
        be.load(repacked(saved, {member: change}, resign))


def array_of(record, kind, field):
    """The member of the archive that holds this field of the first record of this kind."""
    if isinstance(record, dict) and record.get("kind") == kind:
        return record[field]["file"]
    inner = record.values() if isinstance(record, dict) else record if isinstance(record, list) else ()
    return next(filter(None, (array_of(each, kind, field) for each in inner)), None)


def with_entry(value, content):
    array = np.load(io.BytesIO(content))
    array.flat[array.size // 2] = value
    return as_npy(array)


@pytest.mark.parametrize(
    ("name", "kind", "indices"),
    [
        ("forest-classes", "trees", "roots inputs children"),
        ("forest-classes", "forest", "leaf_starts leaf_cells"),
        ("boosted-classes", "boosted trees", "tree_folds tree_outputs row_folds"),
        ("blocks", "partition", "children"),
    ],
)
def test_trees_with_a_cycle_or_a_bad_index_are_refused(name, kind, indices, tmp_path):
    path = shutil.copy(Path(__file__).parent / "version-4" / f"{name}.belm", tmp_path)
    with zipfile.ZipFile(path) as archive:
        document = json.loads(archive.read("model.json"))
    for field in indices.split():
        # A child that is the root closes a cycle.
        for value in (10**4, -(10**4), *[0] * (field == "children")):
            changes = {array_of(document, kind, field): partial(with_entry, value)}
            with pytest.raises(be.InputError, match="do not fit together"):
                be.load(repacked(Path(path), changes, resign=True))


def test_other_files_are_named(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n")
    for name, words in (("t.csv", "not a bayeselm model"), ("absent", "cannot be opened"), (".", "cannot be opened")):
        with pytest.raises(be.InputError, match=words):
            be.load(tmp_path / name)


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
@pytest.mark.slow
def test_an_oversized_model_is_refused_under_a_memory_cap(tmp_path):
    with (
        zipfile.ZipFile(tmp_path / "big.belm", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("arrays/0.npy", "w") as member,
    ):
        for _ in range(101):
            member.write(bytes(10_000_000))
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2);"
        "import bayeselm; bayeselm.load(sys.argv[1])"
    )
    run = subprocess.run([sys.executable, "-c", script, tmp_path / "big.belm"], capture_output=True, text=True)
    assert "unpacks to 1,010 MB of arrays; the limit is 1,000 MB" in run.stderr


def test_an_interrupted_save_leaves_the_old_file(saved, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    before, model = saved.read_bytes(), be.ELMRegressor(3).fit(X, Y)
    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(saved)
    assert saved.read_bytes() == before
