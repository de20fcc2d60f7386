"""Two real, untidy tables for the manual's examples. They are read from scikit-learn's copies, and need no network."""

import gzip
import io
import re
from pathlib import Path

import pandas as pd
from sklearn import datasets

__all__ = ["load_penguins", "load_titanic"]

_COPIES = Path(datasets.__file__).parent / "tests" / "data" / "openml"


def load_penguins() -> pd.DataFrame:
    """The species, island, sex and size of 344 Antarctic penguins, as Kristen Gorman measured them at Palmer Station.

    Returns
    -------
    DataFrame
        Two birds were not measured, and ten have no sex. For one more, the sex is a stray "_".

    Examples
    --------
    >>> penguins = load_penguins()
    >>> penguins.shape, penguins["sex"].isna().sum().item()
    ((344, 7), 10)
    """
    return _openml_table(42585)


def load_titanic() -> pd.DataFrame:
    """The 1,309 passengers of the Titanic, as Thomas Cason and Frank Harrell compiled them.

    Returns
    -------
    DataFrame
        `pclass` is the class of travel, and `sibsp` and `parch` count siblings or spouses, and parents or children,
        on board. `fare` is the price of the whole `ticket` in pounds, and is repeated for each passenger on it. Many
        ages and most cabins are blank. `boat` and `body` give away who `survived`.

    Examples
    --------
    >>> passengers = load_titanic()
    >>> passengers.shape, passengers["age"].isna().sum().item()
    ((1309, 14), 263)
    """
    return _openml_table(40945)


def _openml_table(number: int) -> pd.DataFrame:
    """Some builds of scikit-learn leave its test files out, and the table is then downloaded."""
    copy = next(_COPIES.glob(f"id_{number}/data-*.arff.gz"), None)
    if copy is None:
        text = datasets.fetch_openml(data_id=number, as_frame=True).frame.to_csv(index=False)
        return pd.read_csv(io.StringIO(text), na_values="?")
    head, rows = re.split(r"(?im)^@data\s*$", gzip.decompress(copy.read_bytes()).decode())
    names = re.findall(r"(?im)^@attribute\s+'?([^'\s]+)", head)
    return pd.read_csv(io.StringIO(rows), names=names, na_values="?", escapechar="\\")
