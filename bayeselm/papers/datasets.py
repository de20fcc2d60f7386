"""The tables that the papers' experiments run on. docs/datasets.md gives their origins and licences.

Each loader prefers a prepared CSV file in the ``BAYESELM_DATA`` folder to the source's original file.
Both give the same table.
"""

import tarfile
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn.datasets
from scipy.io import arff

from ..errors import DataWarning, InputError, warn
from .sources import Download, fetch, find_local

_GITHUB = "https://raw.githubusercontent.com"

SOURCES = {
    "auto_mpg": Download(
        "mpg.csv",
        f"{_GITHUB}/mwaskom/seaborn-data/2fae127e7dfdb4080e82396c47194c3acb22c86f/mpg.csv",
        "c14b8b855ea7ee86cb9736bf8caaf281c4685ca08826f3eb2acaccaaf40f0d5a",
    ),
    "pima": Download(
        "pima-indians-diabetes.csv",
        f"{_GITHUB}/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f/pima-indians-diabetes.csv",
        "6bfe5d0f379d17a0e0819b996407e3c09bf80febd4287f2ed212190dfff154af",
    ),
    # The archive that scikit-learn downloads. Its own loader returns ratios in place of the raw totals.
    "california": Download(
        "cal_housing.tgz",
        "https://ndownloader.figshare.com/files/5976036",
        "aaa5c9a6afe2225cc2aed2723682ae403280c4a3695a2ddda4ffb5d8215ea681",
    ),
    "audio_scenes": Download(
        "knnMovies8classes.arff",
        f"{_GITHUB}/tyiannak/pyAudioAnalysis/dd29d57c7690b6a7af03327a5b21f416f7061fc4"
        "/pyAudioAnalysis/data/knnMovies8classes.arff",
        "3a9e4b61a8eb25abefeb7f144fad0732c9b3045a46d0b9553297c262b19af014",
    ),
    "songs": Download(
        "YearPredictionMSD.txt.zip",
        "https://archive.ics.uci.edu/ml/machine-learning-databases/00203/YearPredictionMSD.txt.zip",
        None,
    ),
}

# The official split: the full file's first rows train, and no artist is on both sides.
SONGS_TRAIN_ROWS, SONGS_TEST_ROWS = 463_715, 51_630


def _numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(1, count + 1)]


# Each table's columns and their types, with the target last.
_Columns = dict[str, type]

_IRIS: _Columns = {
    **dict.fromkeys(["sepal_length", "sepal_width", "petal_length", "petal_width"], float),
    "species": str,
}
_AUTO_MPG: _Columns = {
    "cylinders": int,
    **dict.fromkeys(["displacement", "horsepower", "weight", "acceleration"], float),
    "model_year": int,
    "origin": str,
    "name": str,
    "mpg": float,
}
_PIMA: _Columns = {
    **dict.fromkeys(["pregnancies", "glucose", "blood_pressure", "skin_thickness", "insulin"], float),
    **dict.fromkeys(["bmi", "pedigree", "age"], float),
    "diabetes": int,
}
_CALIFORNIA: _Columns = {
    **dict.fromkeys(["longitude", "latitude", "housing_median_age", "total_rooms", "total_bedrooms"], float),
    **dict.fromkeys(["population", "households", "median_income", "median_house_value"], float),
}
_SHORT_TERM_FEATURES = [
    *("zcr", "energy", "energy_entropy"),
    *(f"spectral_{name}" for name in ("centroid", "spread", "entropy", "flux", "rolloff")),
    *_numbered("mfcc", 13),
    *_numbered("chroma", 12),
    "chroma_std",
]
_AUDIO_SCENES: _Columns = {
    **{f"{name}_{statistic}": float for statistic in ("mean", "std") for name in _SHORT_TERM_FEATURES},
    "scene": str,
}
_TIMBRE = [*_numbered("timbre_avg", 12), *_numbered("timbre_cov", 78)]
_SONGS: _Columns = {**dict.fromkeys(_TIMBRE, float), "year": int}


@dataclass(frozen=True, eq=False)
class Songs:
    """Timbre features and release years. `is_test` marks the official test rows, if all rows are there."""

    X: pd.DataFrame
    year: pd.Series
    is_test: np.ndarray | None


def load_iris() -> tuple[pd.DataFrame, pd.Series]:
    """Four measurements of 150 flowers, and the species. Needs no download."""
    if prepared := find_local("iris.csv"):
        return _split(_read(prepared, pd.read_csv, _IRIS))
    iris = sklearn.datasets.load_iris()
    inputs = pd.DataFrame(iris.data, columns=list(_IRIS)[:-1])
    return inputs, pd.Series(iris.target_names[iris.target], name="species")


def load_auto_mpg() -> tuple[pd.DataFrame, pd.Series]:
    """398 cars and their miles per gallon. Six lack `horsepower`; `origin` and `name` are text."""
    return _load("auto_mpg.csv", SOURCES["auto_mpg"], pd.read_csv, _AUTO_MPG)


def load_pima() -> tuple[pd.DataFrame, pd.Series]:
    """768 patients, and whether each has diabetes (0 or 1). Zeros that stand for missing values are kept."""
    return _load("pima.csv", SOURCES["pima"], _parse_pima, _PIMA)


def load_california() -> tuple[pd.DataFrame, pd.Series]:
    """Raw census totals of 20,640 districts, and the median house value in dollars."""
    return _load("california_housing.csv.gz", SOURCES["california"], _parse_california, _CALIFORNIA)


def load_audio_scenes() -> tuple[pd.DataFrame, pd.Series]:
    """68 features of 3,040 film clips, and which of the paper's eight scenes each one is."""
    return _load("audio_scenes.csv.gz", SOURCES["audio_scenes"], _parse_audio_scenes, _AUDIO_SCENES)


def load_songs() -> Songs:
    """YearPredictionMSD: the full file in the data folder, or else extracts there, or else a download."""
    source = SOURCES["songs"]
    full = find_local("YearPredictionMSD.txt", source.name)
    extracts = [path for part in ("sample", "head") if (path := find_local(f"msd_year_{part}.csv.gz"))]
    if extracts and not full:
        table = pd.concat([_read(path, pd.read_csv, _SONGS) for path in extracts])
        return Songs(*_split(table.drop_duplicates(ignore_index=True)), is_test=None)
    path = full or fetch(source)
    table = _read(path, _parse_songs, _SONGS)
    return Songs(*_split(table), is_test=_official_split(path, len(table)))


def _official_split(path: Path, n_rows: int) -> np.ndarray | None:
    expected = SONGS_TRAIN_ROWS + SONGS_TEST_ROWS
    if n_rows == expected:
        return np.arange(n_rows) >= SONGS_TRAIN_ROWS
    message = f"{path} has {n_rows:,} rows, not {expected:,}, so the official split does not apply."
    warn(message, DataWarning)
    return None


def _load(
    prepared_name: str, source: Download, parse_original: Callable[[Path], pd.DataFrame], columns: _Columns
) -> tuple[pd.DataFrame, pd.Series]:
    if prepared := find_local(prepared_name):
        return _split(_read(prepared, pd.read_csv, columns))
    return _split(_read(fetch(source), parse_original, columns))


# What pandas, SciPy's ARFF reader and the archive modules raise on a damaged or a different file.
_DAMAGE = (OSError, ValueError, KeyError, EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error)


def _read(path: Path, parse: Callable[[Path], pd.DataFrame], columns: _Columns) -> pd.DataFrame:
    """Parse a file into exactly these columns, so that every route to a table gives the same one."""
    try:
        table = parse(path)
        if missing := [name for name in columns if name not in table]:
            raise ValueError(f"it has no column {missing[0]}")
        if table.empty:
            raise ValueError("it has no rows")
        return table[list(columns)].astype(columns)
    except _DAMAGE as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot read {path} ({cause}). Replace it, or delete it to download it.") from error


def _split(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    target = table.pop(table.columns[-1])
    return table, target


def _parse_pima(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, header=None).set_axis(list(_PIMA), axis=1)


def _parse_california(path: Path) -> pd.DataFrame:
    with tarfile.open(path) as archive:
        member = archive.extractfile("CaliforniaHousing/cal_housing.data")
        return pd.read_csv(member, header=None).set_axis(list(_CALIFORNIA), axis=1)


def _parse_audio_scenes(path: Path) -> pd.DataFrame:
    try:
        records, _ = arff.loadarff(path)
    except (StopIteration, IndexError) as error:
        raise ValueError("it ends too soon, or is not an ARFF file") from error
    table = pd.DataFrame(records).set_axis(list(_AUDIO_SCENES), axis=1)
    return table.assign(scene=table["scene"].str.decode("ascii").replace("Shots", "Gunshots"))


def _parse_songs(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, header=None).set_axis(["year", *_TIMBRE], axis=1)
