"""A month without a day is the date of its first day, in tables, in files and as a time."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bayeselm as be
from bayeselm.cli.files.reading import read_table

MONTHS = pd.date_range("2011-12-01", periods=40, freq="MS")
Y = np.arange(40) + np.random.default_rng(0).normal(size=40)
each_form = pytest.mark.parametrize(
    "form", ["%Y-%m", "%Y/%m", "%YM%m", "%m-%Y", "%m/%Y", "%b %Y", "%B %Y", "%b-%Y", "%Y %b"]
)


def fitted(cells):
    return be.ELMRegressor(10, random_state=0).fit(pd.DataFrame({"month": cells}), Y)


def read(folder, cells):
    pd.DataFrame({"month": cells, "y": Y}).to_csv(folder / "t.csv", index=False)
    return read_table(folder / "t.csv").frame["month"]


@each_form
def test_in_a_table(form):
    table = pd.DataFrame({"month": MONTHS.strftime(form)})
    expected = fitted(MONTHS).predict(pd.DataFrame({"month": MONTHS}))
    np.testing.assert_allclose((model := fitted(table["month"])).predict(table), expected)
    np.testing.assert_allclose(model.predict(table[:1]), expected[:1])


@each_form
def test_in_a_file(form, tmp_path):
    assert list(read(tmp_path, MONTHS.strftime(form))) == list(MONTHS)


@each_form
def test_as_a_time(form):
    tables = (
        be.compare({"elm": be.ELMRegressor(5, random_state=0)}, Y[::-1, None], Y, time=time, folds=2)
        for time in (MONTHS, MONTHS.strftime(form))
    )
    assert len({table["elpd"].item() for table in tables}) == 1


@pytest.mark.parametrize(
    "labels",
    [
        ["2008-09", "2009-10", "2010-11", "2011-12"],
        ["2010-11", "2011-12", "2009-10", "2012-13"],
        ["4410-01", "4410-02", "5120-01", "5120-07"],
        ["1/500", "1/1000", "1/2000", "1/4000"],
        ["Marketing 2019", "Marketing 2020", "Decor 2019", "Decor 2020"],
    ],
)
def test_seasons_and_codes_stay_categories(labels, tmp_path):
    assert list(read(tmp_path, labels * 10)) == labels * 10
    assert "4 categories" in fitted(labels * 10).notes_[0]


def test_a_thirteenth_month_is_named(tmp_path):
    with pytest.raises(be.InputError, match="holds dates, but row 41 holds '2015-13'"):
        read(tmp_path, [*MONTHS.strftime("%Y-%m")[:-1], "2015-13"])


@pytest.mark.parametrize("frequency", ["D", "M", "Q"])
def test_parquet_periods(frequency, tmp_path):
    periods = pd.Series(MONTHS.to_period(frequency)).shift()
    pd.DataFrame({"month": periods}).to_parquet(tmp_path / "t.parquet")
    np.testing.assert_array_equal(read_table(tmp_path / "t.parquet").frame["month"], periods.dt.start_time)


def test_parquet_periods_in_a_process_that_has_written_none(tmp_path):
    pd.DataFrame({"month": MONTHS.to_period("M"), "y": Y}).to_parquet(tmp_path / "t.parquet")
    command = [sys.executable, "-m", "bayeselm", "fit", "t.parquet", "-t", "y", "-m", "elm", "-o", "m.belm"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert "'month': dates were counted in days." in be.load(tmp_path / "m.belm").notes_


def test_dates_of_unknown_order_and_durations_are_told_how_to_come():
    days = pd.Series(pd.date_range("2018-01", periods=40, freq="MS"))
    X = pd.DataFrame({"day": days.dt.strftime("%d/%m/%Y"), "x": np.arange(40.0)})
    assert "pd.to_datetime" in " ".join(be.ELMRegressor(5).fit(X, X["x"]).notes_)
    with pytest.raises(be.InputError, match="durations"):
        be.ELMRegressor(5).fit(X, days - days[0])
