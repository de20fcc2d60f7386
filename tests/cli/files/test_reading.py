import csv
import datetime
import decimal
import gzip
import io
import os
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayeselm.cli.files import delimited, reading
from bayeselm.cli.files.options import ReadOptions
from bayeselm.cli.files.reading import is_large, read_chunks, read_table
from bayeselm.errors import InputError


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "table"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="module")
def read(save):
    return lambda content, **options: read_table(save(content), ReadOptions(**options))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 500)
    monkeypatch.setattr(reading, "_BATCH_BYTES", 2000)


def column(cells, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("x", "n"), *((cell, 1) for cell in cells)])
    return file.getvalue()


def in_utc(time):
    return time.tz_localize("UTC")


def values(series):
    return [None if pd.isna(cell) else cell for cell in series]


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def strict(content):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as usual, zipfile.ZipFile(file, "w") as packed:
        for name in usual.namelist():
            part = usual.read(name).replace(
                b"schemas.openxmlformats.org/spreadsheetml/2006", b"purl.oclc.org/ooxml/spreadsheetml"
            )
            packed.writestr(name, part)
    return file.getvalue()


def merged(rows, *areas):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for area in areas:
        book.active.merge_cells(area)
    book.save(file)
    return file.getvalue()


def parquet(**columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def archive():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        packed.writestr("table.csv", "a,b\n1,2\n")
    return file.getvalue()


JANUARY_31, FEBRUARY_1 = pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+2", ".5", " 7 "], [1000, 2, 0.5, 7]),
        (["−1.5", "(2.5)", "3.5-", "４"], [-1.5, -2.5, -3.5, 4]),
        (["1,234,567", "12,34,567", "1,000"], [1234567, 1234567, 1000]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.250", "2.500"], [1.25, 2.5]),
        (["$1,200.50", "-$3", "0"], [1200.5, -3, 0]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["50%", "12.5 %"], [0.5, 0.125]),
        (["3 kg", "4.5 kg"], [3, 4.5]),
        (["5.77kg", "12kg", "-0.5 kg"], [5.77, 12, -0.5]),
        (["5,77m2", "12,5m2"], [5.77, 12.5]),
        (["2WD", "4WD"] * 3, ["2WD", "4WD"] * 3),
        (["1st", "2nd", "3rd"], ["1st", "2nd", "3rd"]),
        (["5:46", "12:05.5", "-0:30", "NA"], [346, 725.5, -30, None]),
        (["5:46:10", "100:00:00"], [20770, 360000]),
        (["12:15 AM", "12:15 PM", "5:46pm"], [15, 735, 1066]),
        (["8:00", "20:00"] * 3, ["8:00", "20:00"] * 3),
        (["5.770", "812", "0.5"], [5.77, 812, 0.5]),
        (["5.770", "0"], [5.77, 0]),
        (["1.234.567", "5.770", "812"], [1234567, 5770, 812]),
        (["99-01-31", "24-02-01"], [pd.Timestamp("1999-01-31"), FEBRUARY_1]),
        (["31-01-99", "01-02-24"], [pd.Timestamp("1999-01-31"), FEBRUARY_1]),
        (["31/01/24", "01/02/24"], [JANUARY_31, FEBRUARY_1]),
        (["1", "-", "None", ".", "#DIV/0!", "n/a"], [1, None, None, None, None, None]),
        (["+", "-", "none", "NA"], ["+", "-", "none", None]),
        (["TRUE", "false", ""], [True, False, None]),
        (["2", "3", "4.0", "more", "more"], ["2", "3", "4", "more", "more"]),
        (["A11", "A12"], ["A11", "A12"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["45-67-89", "55-67-89", "65-67-89"], ["45-67-89", "55-67-89", "65-67-89"]),
        (["9007199254740992", "9007199254740993"], ["9007199254740992", "9007199254740993"]),
        (["cafe\u0301", "a\xa0b", "'=c", "two\nlines"], ["café", "a b", "=c", "two\nlines"]),
        (["31/01/2024", "01/02/2024"], [JANUARY_31, FEBRUARY_1]),
        (["1/31/24", "2/1/24"], [JANUARY_31, FEBRUARY_1]),
        (["01.02.2024", "-"], [FEBRUARY_1, None]),
        (["2024/1/31", "2024-02-01T02:00:00+02:00"], [in_utc(JANUARY_31), in_utc(FEBRUARY_1)]),
        (["31 Jan 2024", "February 1, 2024", "01-Feb-24"], [JANUARY_31, FEBRUARY_1, FEBRUARY_1]),
        (["1/31/2024 1:30 PM", "2/1/2024 0:00"], [pd.Timestamp("2024-01-31 13:30"), FEBRUARY_1]),
    ],
)
def test_cells_are_understood(read, cells, expected):
    assert values(read(column(cells)).frame["x"]) == expected


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        (column(["1,234", "2,500"]), "'1,234' in row 2.*--decimal", {"decimal": "."}, [1234, 2500]),
        (column(["1.234", "500"], ";"), "'1.234' in row 2.*--decimal", {"decimal": ","}, [1234, 500]),
        (column(["01/02/2024"]), "row 2.*--date-order", {"date_order": "dmy"}, [FEBRUARY_1]),
        (column(["02/01/2024"]), "row 2.*--date-order", {"date_order": "mdy"}, [FEBRUARY_1]),
        (column(["812", "5.770"]), "'5.770' in row 3.*--decimal", {"decimal": ","}, [812, 5770]),
        (column(["812", "5.771"]), "'5.771' in row 3.*--decimal", {"decimal": "."}, [812, 5.771]),
        ("x,n\n812,0.5\n5.770,1.5\n", "'5.770' in row 3.*--decimal", {"decimal": "."}, [812, 5.77]),
        (workbook(a=[["x"], [812], ["5.770"]]), "'5.770' in row 3.*--decimal", {"decimal": ","}, [812, 5770]),
        (column(["24-01-31"]), "'24-01-31' in row 2.*--date-order dmy or ymd", {"date_order": "ymd"}, [JANUARY_31]),
        (column(["31-01-24"]), "'31-01-24' in row 2.*--date-order dmy or ymd", {"date_order": "dmy"}, [JANUARY_31]),
        (column(["24/01/31", "24/02/01"]), "--date-order dmy or ymd", {"date_order": "ymd"}, [JANUARY_31, FEBRUARY_1]),
        (column([1, 0, "lost"]), "row 4 holds 'lost'.*--missing", {"missing": ("lost",)}, [1, 0, None]),
        (column([1, 0, "lost"]), "--categorical 'x'", {"categorical": ("X",)}, ["1", "0", "lost"]),
        ("x,n\nВасилий,1\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, ["Василий"]),
        ("1,2\n3,4\n", "--header-row 0", {"header_row": 0, "only": ("column_1",)}, [1, 3]),
        ("2020,2021\n3,4\n", "--header-row 1", {"header_row": 1}, [3]),
        ("x,,n\n1,note,2\n", "'note' in row 2.*--drop column_2", {"drop": ("column_2",)}, [1]),
        (workbook(a=[["x"], [1.234], ["2,5"]]), "'2,5' in row 3.*--decimal", {"decimal": ","}, [1.234, 2.5]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguity_names_the_option_that_settles_it(read, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        read(content)
    assert values(read(content, **options).frame.iloc[:, 0]) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n\n", "no rows"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Row 3 runs past"),
        ("a,b,c\n1,2,3\n4,5\n", "Row 3.*only 2"),
        ("a,b\n" + "1,2\n" * 200 + "3\n", "Row 202.*only 1"),
        ('a,b\n1,"open\n2,x\n', "Row 2.*quote"),
        ("a,b\n" + "1,x\n" * 200 + '1,"open\n2,x\n3,"y"\n', "Row 202.*quote"),
        ("a,b\nkg,cm\n1,2\n3,4\n", "row 2 holds 'kg'.*--header-row"),
        (column(["1.5", "2.5", "3,5"]), "row 4 holds '3,5'.*--decimal"),
        (column(["1.5", "3,5"], ";"), "--decimal"),
        (column(["50%", "20%", "0.3"]), "row 4 holds '0.3'"),
        (column(["3 kg", "4 kg", "5 lb"]), "row 4 holds '5 lb'"),
        (column([*range(20), *["<LOD"] * 30]), "row 22 holds '<LOD'"),
        (column(["2024-01-31", "2024-02-01", "2024-13-01"]), "dates, but row 4"),
        (column(["31/01/2024", "30/01/2024", "01/29/2024"]), "row 4.*--date-order"),
        ("a,b\néèü,1\n".encode() + b"\xe9,2\n", "mixes UTF-8"),
        ('[{"a": 1}]', "JSON"),
        ("<!DOCTYPE html><p>Sign in", "HTML"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old or password-protected Excel"),
        (bytes(range(256)), "binary"),
        (archive(), "zip archive"),
        (strict(workbook(a=[["x"], [1]])), "is a Strict Open XML workbook; save it as an Excel Workbook"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "damaged"),
        (workbook(a=[["x"], [1]])[:-30], "damaged"),
        (parquet(x=[1])[:-9], "damaged"),
        (parquet(x=[[1, 2]]), "--drop 'x'"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_faulty_file_gets_one_line_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(content)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"delimiter": "::"}, "--delimiter"),
        ({"decimal": ";"}, "--decimal"),
        ({"encoding": "zip"}, "--encoding"),
        ({"encoding": "utf-16"}, "--encoding"),
        ({"date_order": "ydm"}, "--date-order"),
        ({"header_row": -1}, "--header-row"),
        ({"header_row": 9}, "nothing in row 9"),
        ({"sheet": "data"}, "--sheet"),
        ({"drop": ("wieght",)}, "--drop 'wieght'.*did you mean 'weight'"),
        ({"categorical": ("z",)}, "--categorical 'z'.*'weight', 'b'"),
    ],
)
def test_a_wrong_option_is_named(read, options, message):
    with pytest.raises(InputError, match=message):
        read("weight,b\n1,2\n", **options)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_rows_are_numbered_as_in_a_spreadsheet_and_repairs_are_noted(read):
    table = read('Title\n\n;a;b\n0;1,5;"x\ny"\n;;\n1;?;é\n'.encode("cp1252"))
    assert list(table.frame.index) == [4, 6]
    for part in ("Windows-1252", "Row 3 was taken as the header", "1 empty row", "'?'", "decimal marks", "index"):
        assert part in " ".join(table.notes)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n\n1\n\n2\n\n\n", [None, 1, None, 2]),
        ('x\n1\n""\n', [1, None]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
        ("x\na|b\nc\nd\n", ["a|b", "c", "d"]),
        (workbook(a=[["x"], [1], [], [2]]), [1, None, 2]),
        (parquet(x=[1, None, None]), [1, None, None]),
        ("x,n\n1,1\n,\nNA,NA\n", [1, None]),
        ("x,n\nmean,1\nmax,5\nsum,3\n", ["mean", "max", "sum"]),
        ("x   n\n 1.5  2\n-3    4\n", [1.5, -3]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_real_rows_are_kept(read, content, expected):
    assert values(read(content).frame["x"]) == expected


def test_only_wanted_columns_are_read_and_identifiers_are_untouched(read):
    content = "Id,junk,junk, SIZE ,zip\n007,1,01/02/2024,,01234\nNA,2,,2,99\n1.0,x,,3,99\n"
    frame = read(content, only=("size", "Zip", "absent"), verbatim=("id",), categorical=("Zip", "absent")).frame
    assert {name: values(cells) for name, cells in frame.items()} == {
        "id": ["007", "NA", "1.0"],
        "size": [None, 2, 3],
        "Zip": ["01234", "99", "99"],
    }
    assert frame["Zip"].dtype == "category"


def test_rows_remain_when_no_wanted_column_does(read):
    assert read("a,b\n1,2\n3,4\n", only=("c",)).frame.shape == (2, 0)


def test_names_that_differ_in_case_are_matched_exactly_or_refused(read):
    assert read("t,T\n1,2\n", only=("T", "t")).frame.to_dict("list") == {"t": [1], "T": [2]}
    with pytest.raises(InputError, match="could mean"):
        read("age,AGE\n1,2\n", only=("Age",))


def test_a_missing_code_matches_by_value(read):
    for content in (column(["-999.0", "1.5"]), parquet(x=[-999.0, 1.5])):
        assert values(read(content, missing=("-999",)).frame["x"]) == [None, 1.5]


@pytest.mark.parametrize("other", ["Cat", "cat.", "ｃａｔ"])
def test_labels_that_barely_differ_are_noted(read, other):
    assert "differ only in case, width or a full stop" in read(column([other, "cat"])).notes[0]


def test_serial_dates_are_noted(read):
    (note,) = read("start date,salary,days\n45497,45497,3\n45180.5,31000,45000\n").notes
    assert "numbers in 'start date' may be a spreadsheet's serial dates" in note


def test_sheets(read):
    content = workbook(Cover=[["Read me"]], Old=[["x", "n"], [1, 1]], New=[["x", "n"], [2, 1]])
    table = read(content)
    assert values(table.frame["x"]) == [1]
    assert "--sheet" in table.notes[0]
    assert values(read(content, sheet="new").frame["x"]) == values(read(content, sheet="3").frame["x"]) == [2]
    with pytest.raises(InputError, match="'Cover', 'Old', 'New'"):
        read(content, sheet="Newer")


def test_a_sheet_may_have_margins(read):
    table = read(workbook(a=[[], [None, None, "Title"], [None, None, "x", "y"], [None, None, 1, 2]]))
    assert table.frame.to_dict() == {"x": {4: 1}, "y": {4: 2}}
    assert len(table.notes) == 1


def test_formulas_that_were_never_computed_are_named(read):
    table = read(workbook(a=[["x", "twice", "y"], [1, "=A2*2", None], [2, "=A3*2", 5]]))
    assert values(table.frame["twice"]) == [None, None]
    (note,) = table.notes
    assert note.startswith("No values are saved in 'twice'. To compute any formulas")


def test_a_cell_merged_down_fills_its_rows(read):
    rows = [["site", "n", "dose"], *([site, n, 1.5] for n, site in enumerate("aaabbcc"))]
    table = read(merged(rows, "A2:A4", "A5:A6", "C2:C7"))
    assert table.frame.to_dict("list") == {"site": list("aaabbcc"), "n": list(range(7)), "dose": [1.5] * 7}
    assert table.notes == ()


def test_merged_headings_and_tall_rows_add_no_rows(read):
    grouped = read(merged([["id", "size"], [None, "w", "h"], [7, 1, 2], [8, 3, 4]], "A1:A2", "B1:C1"))
    assert grouped.frame.to_dict("list") == {"id": [7, 8], "w": [1, 3], "h": [2, 4]}
    tall = read(merged([["x", "y"], [], [1, 2], [], [3, 4]], "A1:A2", "B1:B2", "A3:A4", "B3:B4"))
    assert tall.frame.to_dict("list") == {"x": [1, 3], "y": [2, 4]}


def test_cells_merged_across_are_named(read):
    assert "'B3:C3'" in read(merged([["n", "low", "high"], [1, 2, 3], [2, 5]], "B3:C3")).notes[0]


def test_excel_times_and_durations_are_seconds(read):
    clock = [datetime.time(5, 46), datetime.time(0, 0), datetime.time(23, 0, 1, 500_000)]
    spans = [datetime.timedelta(minutes=346), datetime.timedelta(days=2, seconds=1), datetime.timedelta(seconds=0.5)]
    table = read(workbook(a=[["clock", "span"], *zip(clock, spans, strict=True)]))
    assert table.frame.to_dict("list") == {"clock": [20760, 0, 82801.5], "span": [20760, 172801, 0.5]}
    assert "Times were counted" in table.notes[0]
    assert values(read(parquet(x=clock)).frame["x"]) == [20760, 0, 82801.5]


def test_true_numbers_are_never_doubted(read):
    for content in (workbook(a=[["x"], [812], [5.771]]), parquet(x=[812, 5.771]), "x,n\n812,0.5\n5.771,1\n"):
        assert values(read(content).frame["x"]) == [812, 5.771]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["5.77kg", "6.1kg", "12.5lb"], "not as numbers in 'kg', because of '12.5lb' in row 4"),
        (["58:10", "59:30", "1:02:03"], "not as numbers in '0:00', because of '1:02:03' in row 4"),
    ],
)
def test_measurements_that_stay_text_are_explained(read, cells, cause):
    table = read(column(cells))
    assert values(table.frame["x"]) == cells
    assert cause in table.notes[0]


@pytest.mark.parametrize("code", ["-200", "-999", "-99.9", "9999", "99999"])
def test_a_likely_missing_code_is_named(read, code):
    content = column([*np.linspace(5, 40, 50).round(1), code, code])
    assert read(content).notes == (
        f"{code} repeats far from the other values in 'x'; if it means no value, pass --missing {code}.",
    )
    assert read(content, not_missing=(code,)).notes == ()
    assert values(read(content, missing=(code,)).frame["x"])[-3:] == [40, None, None]


@pytest.mark.parametrize(
    "cells",
    [
        [*range(50), -999],
        [*range(-200, 200, 5), -200],
        [*range(100), 99],
        [0, 0, *range(500, 550)],
        [-1, 0, 1] * 5,
        [-1, 1] * 5,
        [-5, -2.4, -2.3, -2.2, 0] * 5,
    ],
    ids=["once", "near", "top", "zero", "signs", "two values", "a design"],
)
def test_ordinary_values_are_not_taken_for_codes(read, cells):
    assert read(column(cells)).notes == ()


def test_skipped_rows_are_named(read):
    assert read("a,b\n\n1,2\n,\n3,4\n\n").notes == ("Skipped 2 empty rows: rows 2, 4.",)
    assert read("a,b\n" + "1,2\n\n" * 13).notes[0].endswith("19, 21 and more.")


@pytest.mark.parametrize("cell", ["5 €", "12°C", "Größe", "µg/m³"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_encodings_are_told_apart(read, cell, encoding):
    content = "x,n\n" + f"{cell},2\n" * 40
    assert set(read(content.encode(encoding), verbatim=("x",)).frame["x"]) == {cell}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_unicode_may_come_late_or_across_the_end_of_the_sample(read, monkeypatch, encoding):
    monkeypatch.setattr(delimited, "_ENCODING_BYTES", 400)
    for padding in range(16):
        content = "x,n\n" + "a,1\n" * 96 + "a" * padding + "Zürich €,1\nMünchen,1\n"
        assert values(read(content.encode(encoding)).frame["x"])[-2:] == ["a" * padding + "Zürich €", "München"]


def test_windows_1252_that_first_shows_after_the_sample_asks_for_the_encoding(read, monkeypatch):
    content = ("x,n\n" + "a,1\n" * 197 + "München,1\n").encode("cp1252")
    assert values(read(content).frame["x"])[-1] == "München"
    monkeypatch.setattr(delimited, "_ENCODING_BYTES", 400)
    with pytest.raises(InputError, match="--encoding"):
        read(content)
    assert values(read(content, encoding="cp1252").frame["x"])[-1] == "München"


def test_parquet_types(read):
    content = parquet(
        money=[decimal.Decimal("1.234")],
        day=[datetime.date(2024, 1, 31)],
        time=[pd.Timestamp("2024-02-01 01:00", tz="Europe/Berlin")],
        wait=[datetime.timedelta(minutes=1)],
        code=pa.array(["1"]).dictionary_encode(),
        nothing=[None],
    )
    assert values(read(content, decimal=",").frame.iloc[0]) == [1.234, JANUARY_31, in_utc(FEBRUARY_1), 60, "1", None]


@pytest.mark.parametrize("content", [b"x\n1\n", gzip.compress(b"x\n1\n"), parquet(x=[1])], ids=["csv", "gz", "parquet"])
def test_standard_input(monkeypatch, content):
    out, into = os.pipe()
    os.write(into, content)
    os.close(into)
    with os.fdopen(out) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        assert not is_large("-")
        assert values(read_table("-").frame["x"]) == [1]


def test_is_large_counts_unpacked_bytes(save, monkeypatch):
    monkeypatch.setattr(reading, "_LARGE_BYTES", 1000)
    for rows, expected in ((10, False), (1000, True)):
        content = b"x\n" + b"1\n" * rows
        for form in (content, gzip.compress(content), parquet(x=[1] * rows)):
            assert is_large(save(form)) is expected


def test_chunks_agree_with_the_whole(save, small_batches):
    lines = [f'{row};{row},5;"a;{row % 3}"' for row in range(900)]
    lines[300], lines[301], lines[500], lines[700] = "", ";;", '1,5;1.000;"two\n\nlines"', "NA;-;"
    path = save("n;x;label\n" + "\n".join(lines) + "\nTotal;405000;\n")
    chunks, whole = list(read_chunks(path, chunk_rows=70)), read_table(path)
    pd.testing.assert_frame_equal(pd.concat(chunk.frame for chunk in chunks), whole.frame)
    assert max(len(chunk.frame) for chunk in chunks) == 70
    assert values(whole.frame.loc[502]) == [1.5, 1000, "two\n\nlines"]
    assert list(whole.frame.index) == [row for row in range(2, 902) if row not in (302, 303)]
    assert "decimal marks" in chunks[0].notes[0]
    assert sum("2 empty rows" in note for chunk in chunks for note in chunk.notes) == 1


@pytest.mark.parametrize(
    ("early", "late", "message"),
    [("1", "word", "--categorical"), ("1", "1.234", "--decimal"),
     ("1,5", "1.5", "--decimal"), ("01/01/2024", "01/02/2024", "--date-order"), ("true", "maybe", "--categorical")],
)  # fmt: skip
def test_a_late_contradiction_is_an_error(save, small_batches, early, late, message):
    chunks = read_chunks(save(column([early] * 2000 + [late], ";")))
    assert len(next(chunks).frame) < 2000
    with pytest.raises(InputError, match=f"row 2002.*{message}"):
        list(chunks)


@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [("", "word", "word"), ("", "2024-01-31", JANUARY_31), ("1", "1,5", 1.5), ("01/01/2024", "01/31/2024", JANUARY_31)],
)
def test_what_early_rows_leave_open_is_settled_later(save, small_batches, early, late, expected):
    *_, last = read_chunks(save(column([early] * 2000 + [late], ";")))
    assert last.frame["x"].iloc[-1] == expected


def test_a_missing_code_is_named_once_however_late(save, small_batches):
    chunks = read_chunks(save(column([*range(10)] * 100 + [*range(10), -999] * 100)))
    assert sum("--missing -999" in note for chunk in chunks for note in chunk.notes) == 1


WORDS = st.text("abé漢 ,;|\t\"\n'=1", max_size=6).map(lambda middle: f"w{middle}w")
NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.none()


@given(
    rows=st.lists(st.tuples(WORDS, NUMBERS, st.booleans()), min_size=1, max_size=8),
    repeats=st.sampled_from([1, 110]),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_table_survives_any_dialect(read, rows, repeats, delimiter, mark, encoding, line_end):
    frame = pd.DataFrame([("w", 0.5, True), *rows * repeats], columns=["word", "number", "flag"])
    content = frame.to_csv(index=False, sep=delimiter, decimal=mark, lineterminator=line_end).encode(encoding)
    result = read(content).frame
    assert [values(result[name]) for name in frame] == [values(frame[name]) for name in frame]


@given(st.lists(st.integers(-5, 5) | st.floats(-1e6, 1e6), min_size=1, max_size=30), st.integers(0, 30))
def test_one_stray_word_is_always_reported(read, numbers, position):
    position = min(position, len(numbers))
    with pytest.raises(InputError, match=f"row {position + 2} holds 'oops'"):
        read(column([*numbers[:position], "oops", *numbers[position:]]))


PIECES = st.sampled_from([*',,;\t\n\n\n\r" .-%$(\0é', "a", "b", "1", "234", "NA", "true", "1/2/2024", "Total"])
SOUND_FILES = [parquet(x=[1.5, 2.5], y=["a", "b"]), workbook(a=[["x", "y"], [1, "a"]]), gzip.compress(b"x,y\n1,a\n")]


@st.composite
def damaged_files(draw):
    content = bytearray(draw(st.sampled_from(SOUND_FILES)))
    content[draw(st.integers(0, len(content) - 1))] = draw(st.integers(0, 255))
    return bytes(content)


@pytest.mark.parametrize("contents", [st.lists(PIECES, max_size=40).map("".join), st.binary(), damaged_files()])
@given(data=st.data())
def test_any_content_gives_a_table_or_one_line(read, contents, data):
    try:
        frame = read(data.draw(contents)).frame
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(frame)
        assert (np.diff(frame.index) > 0).all()
