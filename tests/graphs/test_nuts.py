"""The wrapper round the samplers: options, interruptions, spawned chains and nutpie's threads."""

import _thread
import os
import subprocess
import sys
from pathlib import Path

import arviz_stats
import numpy as np
import pytest
from joblib import Parallel, delayed
from samples import waves

import bayeselm as be
from bayeselm.graphs.backend import interpreted, pm
from bayeselm.graphs.nuts import STATISTICS, parallel_chains
from bayeselm.versions import as_tree

X, Y = waves(30, noise=0.3)
BRIEF = {"draws": 20, "tune": 20, "chains": 2, "cores": 1}


def readout(**options):
    settings = {"relevance": False, "inference": "nuts", "progress": False, "random_state": 0}
    return be.BayesianELMRegressor(5, sampler_kwargs=BRIEF | options, **settings)


def mixture(**options):
    return be.ContextRBF(2, 1, width=4, inference="nuts", sampler_kwargs=BRIEF | options, random_state=0)


def test_options_under_nuts_reach_the_sampler():
    nuts = {"max_treedepth": 1, "early_max_treedepth": 1, "target_accept": 0.6}
    nested = readout(nuts=nuts).fit(X, Y).to_arviz()
    assert nested.sample_stats["tree_depth"].max() == 1 and len(nuts) == 3
    flat = readout(nuts={"early_max_treedepth": 1}, max_treedepth=1, target_accept=0.6).fit(X, Y).to_arviz()
    np.testing.assert_array_equal(nested.posterior["noise"], flat.posterior["noise"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"nuts": 3}, "must be a dict"),
        ({"nuts": {"target_accept": 0.9}, "target_accept": 0.8}, "target_accept twice"),
        ({"nuts": {"target_accept": 90}}, "between 0 and 1"),
        ({"nuts": {"depht": 3}}, "depht"),
        ({"drawz": 3}, "drawz"),
        ({"cores": 0}, "at least 1"),
        ({"nuts_sampler": "stan"}, "stan"),
    ],
)
def test_bad_options_are_named_in_one_line(options, cause):
    with pytest.raises(be.InputError, match=cause) as refusal:
        readout(**options).fit(X, Y)
    assert "\n" not in str(refusal.value)


def test_a_missing_nutpie_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "nutpie", None)
    with pytest.raises(be.InputError, match="pip install nutpie"):
        readout(nuts_sampler="nutpie").fit(X, Y)


@pytest.mark.parametrize(("make", "stop"), [(readout, 10), (readout, 70), (mixture, 8)])
def test_one_interruption_ends_the_run_with_no_fit(make, stop):
    seen = []

    def interrupt(trace, draw):
        seen.append(draw.chain)
        if len(seen) == stop:
            raise KeyboardInterrupt

    brevity = {"tune": 2, "max_treedepth": 2} if make is mixture else {}
    with interpreted(), pytest.raises(KeyboardInterrupt):
        make(callback=interrupt, **brevity).fit(X, Y)
    assert len(seen) == stop


UNGUARDED = """
import multiprocessing, sys
import numpy as np
from samples import waves
import bayeselm as be

print("began", flush=True)
multiprocessing.set_start_method(sys.argv[1], force=True)
main, draws = sys.modules["__main__"], []
for cores in (1, 2):
    options = {"draws": 20, "tune": 20, "chains": 2, "cores": cores}
    model = be.KernelMachineRegressor(
        5, kernel="rbf", relevance=False, inference="nuts", sampler_kwargs=options, progress=False, random_state=0
    )
    draws.append(model.fit(*waves(120)).to_arviz().posterior["noise"])
np.testing.assert_allclose(*draws)
assert sys.modules["__main__"] is main
print("ended")
"""


@pytest.mark.slow
def test_spawned_chains_need_no_main_guard(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(UNGUARDED)
    paths = os.pathsep.join(str(Path(file).parents[1]) for file in (__file__, be.__file__))
    command, environment = [sys.executable, script, "spawn"], os.environ | {"PYTHONPATH": paths}
    result = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=600)
    assert result.stdout.split() == ["began", "ended"], result.stderr


@pytest.mark.slow
def test_a_joblib_worker_runs_its_chains_in_turn():
    settings = {"chains": 2, "cores": 2}
    assert parallel_chains(settings) == 2
    assert Parallel(2)([delayed(parallel_chains)(settings)]) == [1]


@pytest.mark.slow
def test_nutpie_gives_the_same_posterior_under_the_same_names(tmp_path):
    pytest.importorskip("nutpie")
    run = {"draws": 600, "tune": 200}
    ours = readout(**run).fit(X, Y).to_arviz()
    readout(**run, nuts_sampler="nutpie", cores=2, nuts={"max_treedepth": 8}).fit(X, Y).save(tmp_path / "model.belm")
    theirs = be.load(tmp_path / "model.belm").to_arviz()
    assert set(theirs.posterior) == set(ours.posterior) and set(theirs.sample_stats) == set(STATISTICS)
    for name in ("noise", "amplitude"):
        expected, found = np.log(ours.posterior[name]), np.log(theirs.posterior[name])
        assert float(found.mean()) == pytest.approx(float(expected.mean()), abs=0.25 * float(expected.std()))


@pytest.mark.slow
def test_nutpie_samples_a_mixture_from_its_mode():
    pytest.importorskip("nutpie")
    layer = mixture(nuts_sampler="nutpie", draws=300, tune=200).fit(X, Y)
    assert set(layer.to_arviz().posterior) == {"weights", "means", "precisions"}
    np.testing.assert_allclose(layer.means_, be.ContextRBF(2, 1, width=4, random_state=0).fit(X, Y).means_, atol=0.1)


@pytest.mark.slow
def test_an_interrupted_nutpie_is_no_fit(monkeypatch):
    nutpie = pytest.importorskip("nutpie")
    start = nutpie.sample

    def start_and_interrupt(*arguments, **options):
        running = start(*arguments, **options)
        wait = running.wait
        running.wait = lambda: _thread.interrupt_main() or wait()
        return running

    monkeypatch.setattr(nutpie, "sample", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        readout(nuts_sampler="nutpie", draws=3_000).fit(X, Y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Numba will use object mode")
def test_the_graph_is_safe_in_nutpies_threads():
    pytest.importorskip("nutpie")
    rows = waves(120)
    graph = be.KernelMachineRegressor(20, kernel="rbf", relevance=False, random_state=0).fit(*rows).pymc_model(*rows)
    run = {"draws": 200, "tune": 200, "chains": 2, "cores": 2, "target_accept": 0.9, "random_seed": 0}
    tree = as_tree(pm.sample(model=graph, nuts_sampler="nutpie", progressbar=False, **run))
    assert tree["sample_stats"]["diverging"].sum() <= 4
    assert arviz_stats.rhat(tree["posterior"].to_dataset()).to_dataarray().max() < 1.1
