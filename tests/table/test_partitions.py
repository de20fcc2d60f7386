"""Columns of one Dask table stay paired, whatever Dask does to the order of its rows."""

from operator import add

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.table import partitions
from bayeselm.table.partitions import Partitioned

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("error::bayeselm.errors.DataWarning")

N, INPUTS = 2_000, ["a", "b"]
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.uniform(-1, 1, (N, 2)), columns=INPUTS).assign(k=RNG.permutation(N), tie=np.arange(N) % 50)
ROWS = ROWS.assign(y=ROWS["a"] - 2 * ROWS["b"], w=ROWS["a"] + 2)


def table(columns=ROWS.columns):
    return dd.from_pandas(ROWS[columns], npartitions=4)


SHUFFLED = {
    "merge": lambda: table(["k", "a", "w"]).merge(table(["k", "b", "y"]), on="k"),
    "set_index": lambda: table().set_index("tie"),
    "shuffle": lambda: table().shuffle("k"),
}


@pytest.fixture(params=["threads", pytest.param("cluster", marks=pytest.mark.slow)], scope="module")
def scheduler(request):
    """Dask shuffles through the disk on one machine, and from worker to worker on a cluster."""
    if request.param == "threads":
        yield
        return
    distributed = pytest.importorskip("distributed")
    with distributed.Client(processes=False, n_workers=2, threads_per_worker=1, dashboard_address=None):
        yield


@pytest.mark.parametrize("how", SHUFFLED)
def test_a_shuffled_table_keeps_its_pairs_and_one_order(scheduler, how):
    rows = SHUFFLED[how]()
    model = be.ELMRegressor(20, random_state=0).fit(rows[INPUTS], rows["y"])
    assert model.score(ROWS[INPUTS], ROWS["y"]) > 0.999
    assert model.score(rows[INPUTS], rows["y"], sample_weight=rows["w"]) > 0.999
    source = Partitioned.of(rows[INPUTS], rows["y"])
    first, second = (source.reduce(lambda chunk: chunk.y["y"].tolist(), add) for _ in range(2))
    assert first == second and sorted(first) == sorted(ROWS["y"])
    with pytest.warns(be.DataWarning, match=r"persist\(\) the table"):
        model.predict(rows[INPUTS])
    kept = rows.persist()
    np.testing.assert_allclose(model.predict(kept[INPUTS]).compute(), kept["y"].compute(), atol=0.05)


def test_a_table_sorted_by_its_index_keeps_that_order():
    rows = table().set_index("k")
    found = Partitioned.of(rows[INPUTS], rows["y"]).reduce(lambda chunk: chunk.y["y"].tolist(), add)
    assert found == ROWS.sort_values("k")["y"].tolist()


def test_further_columns_reach_each_chunk_with_their_own_rows(monkeypatch):
    monkeypatch.setattr(partitions.Chunk, "of", lambda X, y, start, **extras: X.assign(y=y, **extras))
    rows = SHUFFLED["merge"]()
    source = Partitioned.of(rows[INPUTS], rows["y"], sample_weight=rows["w"], groups=None)
    found = source.reduce(lambda chunk: chunk, lambda *halves: pd.concat(halves))
    assert list(found) == [*INPUTS, "y", "sample_weight"] and len(found) == N
    np.testing.assert_array_equal(found["sample_weight"], found["a"] + 2)
    with pytest.raises(be.InputError, match="so exposure must be one too"):
        Partitioned.of(rows[INPUTS], rows["y"], exposure=np.ones(N))
    with pytest.raises(be.InputError, match="4 partitions but groups has 2"):
        Partitioned.of(table()[INPUTS], table()["y"], groups=table()["k"].repartition(npartitions=2))


def test_arrays_cut_from_a_shuffle_one_by_one_are_refused():
    rows = SHUFFLED["shuffle"]()
    with pytest.raises(be.InputError, match="separate shuffles"):
        Partitioned.of(rows[INPUTS].to_dask_array(), rows["y"].to_dask_array())


def test_a_classifier_is_scored_on_its_own_rows():
    rows = SHUFFLED["merge"]()
    labels = (rows["y"] > 0).map({True: "high", False: "low"}, meta=("y", object))
    assert be.ELMClassifier(20, random_state=0).fit(rows[INPUTS], labels).score(rows[INPUTS], labels) > 0.95


@pytest.mark.parametrize("least", [None, 500])
def test_parquet_files_keep_their_partitions_and_order(tmp_path, least):
    table().to_parquet(tmp_path, write_index=False)
    rows, expected = dd.read_parquet(tmp_path), ROWS
    if least:
        rows, expected = rows[rows["k"] >= least], ROWS[ROWS["k"] >= least]
    model = be.ELMRegressor(20, random_state=0).fit(rows.drop(columns="y"), rows["y"])
    local = be.ELMRegressor(20, random_state=0).fit(expected.drop(columns="y"), expected["y"])
    lazy = model.predict(rows.drop(columns="y"))
    assert lazy.numblocks == (4,)
    np.testing.assert_allclose(lazy.compute(), local.predict(expected.drop(columns="y")), atol=1e-6)


def test_parquet_columns_pair_with_an_array_cut_from_the_same_files(tmp_path):
    table().to_parquet(tmp_path, write_index=False)
    rows = dd.read_parquet(tmp_path)
    model = be.ELMRegressor(20, random_state=0).fit(rows[INPUTS].fillna(0), rows["y"].to_dask_array())
    assert model.score(ROWS[INPUTS], ROWS["y"]) > 0.999


def test_parquet_columns_that_are_not_used_are_not_read(tmp_path, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine

    table().to_parquet(tmp_path, write_index=False)
    rows, asked, read = dd.read_parquet(tmp_path), set(), ArrowDatasetEngine.read_partition

    def recording(fs, pieces, columns, *rest, **options):
        asked.update(columns)
        return read(fs, pieces, columns, *rest, **options)

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", recording)
    be.ELMRegressor(20, random_state=0).fit(rows[INPUTS], rows["y"])
    assert asked == {*INPUTS, "y"}
