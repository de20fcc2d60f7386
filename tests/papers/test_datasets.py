import gzip
import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pooch
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from bayeselm.errors import DataWarning, InputError
from bayeselm.papers import datasets

SONG_COLUMNS = [
    *(f"timbre_avg_{i}" for i in range(1, 13)),
    *(f"timbre_cov_{i}" for i in range(1, 79)),
    "year",
]


def numbers(count, start):
    return ",".join(f"{start + i:.6f}" for i in range(count))


def tarred(name, text):
    member = tarfile.TarInfo(name)
    member.size = len(text)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("CaliforniaHousing/cal_housing.domain"))
        archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zipped(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


SONG_TEXT = "".join(f"{2000 + row},{numbers(90, row)}\n" for row in range(5))

# Invented rows, in the format of each source's file.
ORIGINALS = {
    "auto_mpg": (
        b"mpg,cylinders,displacement,horsepower,weight,acceleration,model_year,origin,name\n"
        b"20.5,6,200.0,90.0,3000,15.5,75,usa,one car\n31.0,4,95.0,,2000,18.0,80,japan,another car\n"
    ),
    "pima": b"2,100,70,30,0,25.5,0.250,40,1\n0,90,60,20,80,22.0,0.500,25,0",
    "california": tarred("CaliforniaHousing/cal_housing.data", f"{numbers(9, 0)}\n{numbers(9, 10)}\n"),
    "audio_scenes": (
        "@RELATION scenes\n"
        + "".join(f"@ATTRIBUTE features{i} NUMERIC\n" for i in range(1, 69))
        + f"@ATTRIBUTE class {{Speech,Shots}}\n\n@DATA\n{numbers(68, 0)},Speech\n{numbers(68, 100)},Shots\n"
    ).encode(),
    "songs": zipped("YearPredictionMSD.txt", SONG_TEXT),
}
PREPARED_NAMES = {
    "auto_mpg": "auto_mpg.csv",
    "pima": "pima.csv",
    "california": "california_housing.csv.gz",
    "audio_scenes": "audio_scenes.csv.gz",
}


def load(name):
    return getattr(datasets, f"load_{name}")()


def assert_same(loaded, expected):
    assert_frame_equal(loaded[0], expected[0])
    assert_series_equal(loaded[1], expected[1])


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.lstrip("/")
        self.server.requests.append(name)
        if name not in self.server.files:
            self.send_error(404)
        elif self.server.files[name] is not None:  # None hangs up without an answer.
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.server.files[name])

    def log_message(self, *_):
        """Keep the tests' output clean."""


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Point every source at a local server, so that no test can reach a real one."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = dict(ORIGINALS), []
        for name, source in datasets.SOURCES.items():
            url = f"http://127.0.0.1:{server.server_port}/{name}"
            sha256 = source.sha256 and hashlib.sha256(ORIGINALS[name]).hexdigest()
            monkeypatch.setitem(datasets.SOURCES, name, replace(source, url=url, sha256=sha256))
        monkeypatch.setattr(pooch, "os_cache", lambda project: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("BAYESELM_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(monkeypatch, tmp_path):
    folder = tmp_path / "data"
    folder.mkdir()
    monkeypatch.setenv("BAYESELM_DATA", str(folder))
    return folder


@pytest.fixture
def five_songs_are_all(monkeypatch):
    monkeypatch.setattr(datasets, "SONGS_TRAIN_ROWS", 3)
    monkeypatch.setattr(datasets, "SONGS_TEST_ROWS", 2)


def write_extract(path, rows):
    pd.DataFrame([[row + 0.5] * 90 + [1990 + row] for row in rows], columns=SONG_COLUMNS).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("name", "width", "column", "values", "target", "targets"),
    [
        ("auto_mpg", 8, "horsepower", [90, np.nan], "mpg", [20.5, 31]),
        ("pima", 8, "pedigree", [0.25, 0.5], "diabetes", [1, 0]),
        ("california", 8, "total_rooms", [3, 13], "median_house_value", [8, 18]),
        ("audio_scenes", 68, "zcr_std", [34, 134], "scene", ["Speech", "Gunshots"]),
    ],
)
def test_an_original_is_downloaded_once_and_parsed(server, name, width, column, values, target, targets):
    X, y = load(name)
    assert X.shape == (2, width)
    np.testing.assert_array_equal(X[column], values)
    assert (y.name, list(y)) == (target, targets)
    assert_same(load(name), (X, y))
    assert server.requests == [name]


@pytest.mark.parametrize("name", PREPARED_NAMES)
def test_an_original_in_the_folder_needs_no_download(server, folder, name):
    (folder / datasets.SOURCES[name].name).write_bytes(ORIGINALS[name])
    assert len(load(name)[0]) == 2
    assert server.requests == []


@pytest.mark.parametrize("name", PREPARED_NAMES)
def test_a_prepared_file_comes_first_and_gives_the_same_table(folder, name):
    X, y = load(name)
    X.join(y).to_csv(folder / PREPARED_NAMES[name], index=False)
    (folder / datasets.SOURCES[name].name).write_text("never read")
    assert_same(load(name), (X, y))


def test_iris_needs_neither_a_file_nor_a_download(server, folder):
    X, y = datasets.load_iris()
    assert list(X.columns) == ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    assert y.value_counts().to_dict() == {"setosa": 50, "versicolor": 50, "virginica": 50}
    assert server.requests == []
    X.join(y).head(3).to_csv(folder / "iris.csv", index=False)
    assert_same(datasets.load_iris(), (X.head(3), y.head(3)))


def test_downloaded_songs_have_the_official_split(five_songs_are_all):
    songs = datasets.load_songs()
    assert [*songs.X.columns, songs.year.name] == SONG_COLUMNS
    assert list(songs.X["timbre_cov_1"]) == [12, 13, 14, 15, 16]
    assert list(songs.year[songs.is_test]) == [2003, 2004]


@pytest.mark.parametrize(
    ("name", "content"),
    [("YearPredictionMSD.txt", SONG_TEXT.encode()), ("YearPredictionMSD.txt.zip", ORIGINALS["songs"])],
    ids=["text", "zip"],
)
def test_the_full_song_file_comes_before_extracts(server, folder, five_songs_are_all, name, content):
    write_extract(folder / "msd_year_sample.csv.gz", [0, 1])
    (folder / name).write_bytes(content)
    assert list(datasets.load_songs().is_test) == [False, False, False, True, True]
    assert server.requests == []


def test_song_extracts_are_joined_without_their_shared_rows(server, folder):
    write_extract(folder / "msd_year_sample.csv.gz", [0, 1, 2])
    assert len(datasets.load_songs().X) == 3
    write_extract(folder / "msd_year_head.csv.gz", [2, 3])
    songs = datasets.load_songs()
    assert songs.year.to_dict() == {0: 1990, 1: 1991, 2: 1992, 3: 1993}
    assert songs.is_test is None
    assert server.requests == []


def test_a_short_song_file_has_no_split():
    with pytest.warns(DataWarning, match="5 rows, not 515,345"):
        assert datasets.load_songs().is_test is None


@pytest.mark.parametrize("name", ORIGINALS)
def test_offline_the_error_says_what_to_get_from_where_and_where_to_put_it(server, name):
    server.files[name] = None
    source = datasets.SOURCES[name]
    with pytest.raises(InputError, match=rf"^.*{source.name}.*{source.url} .*set BAYESELM_DATA.*$"):
        load(name)


def test_a_failed_download_names_the_users_folder(server, folder):
    del server.files["pima"]
    with pytest.raises(InputError) as error:
        datasets.load_pima()
    assert str(folder) in str(error.value)
    assert error.value.__cause__.response.raw.closed


def test_a_download_with_the_wrong_checksum_is_not_kept(server, tmp_path):
    server.files["pima"] += b"\n1,1,1,1,1,1,1,1,1"
    with pytest.raises(InputError, match="checksum is wrong"):
        datasets.load_pima()
    assert list((tmp_path / "cache").iterdir()) == []


def test_a_damaged_cache_is_downloaded_again(server, tmp_path):
    expected = datasets.load_pima()
    (tmp_path / "cache/pima-indians-diabetes.csv").write_text("damaged")
    assert_same(datasets.load_pima(), expected)
    assert server.requests == ["pima", "pima"]


@pytest.mark.parametrize("name", ORIGINALS)
@pytest.mark.parametrize("content", [b"", b"<html>\nSign in\n</html>", b"\xff\xfe\x00", None])
def test_a_wrong_or_cut_original_is_named_in_one_line(folder, name, content):
    path = folder / datasets.SOURCES[name].name
    path.write_bytes(ORIGINALS[name][:20] if content is None else content)
    with pytest.raises(InputError, match=rf"^Cannot read .*{path.name}.*$"):
        load(name)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b"longitude\n1\n"), "no column latitude"),
        (gzip.compress(b"longitude\n1\n")[:-9], "ended"),
    ],
    ids=["other columns", "cut short"],
)
def test_a_wrong_prepared_file_is_named(folder, content, cause):
    (folder / "california_housing.csv.gz").write_bytes(content)
    with pytest.raises(InputError, match=f"california_housing.*{cause}"):
        datasets.load_california()


def test_a_mistyped_folder_is_an_error_not_a_download(server, monkeypatch, tmp_path):
    monkeypatch.setenv("BAYESELM_DATA", str(tmp_path / "nowhere"))
    with pytest.raises(InputError, match="nowhere, which is not a folder"):
        datasets.load_songs()
    assert server.requests == []


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("iris", (150, 4)),
        ("auto_mpg", (398, 8)),
        ("pima", (768, 8)),
        ("california", (20_640, 8)),
        ("audio_scenes", (3_040, 68)),
    ],
)
def test_the_real_tables_have_their_published_sizes(data_dir, monkeypatch, name, shape):
    monkeypatch.setenv("BAYESELM_DATA", str(data_dir))
    X, y = load(name)
    assert X.shape == shape
    assert y.notna().all()
