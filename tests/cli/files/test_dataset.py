import pandas as pd
import pytest

from bayeselm.cli.files.dataset import make_dataset
from bayeselm.cli.files.names import find_column
from bayeselm.cli.files.reading import read_table
from bayeselm.errors import InputError
from bayeselm.table.groups import group_codes
from bayeselm.table.task import infer_task


@pytest.fixture
def table(tmp_path):
    (path := tmp_path / "table.csv").write_text(
        "site,size,Price,sold,day,empty\n"
        "a,1.5,1.5,0.0,2024-01-01,\n"
        "a,2.0,,1.0,2024-01-01,\n"
        "b,3.0,2,1.0,2024-01-01,\n"
        "b,inf,4,,2024-01-01,\n"
    )
    return read_table(path)._replace(notes=("A note.",))


def test_an_exact_name_wins_over_a_similar_one():
    assert find_column("age", ["Age", "age"], "--target") == "age"
    assert find_column(" AGE", ["Age", "size"], "--target") == "Age"
    with pytest.raises(InputError, match="could mean any of 'Age', 'age'"):
        find_column("AGE", ["Age", "age"], "--target")


def test_rows_with_no_target_are_left_out_and_counted(table):
    dataset = make_dataset(table, ["price"], group=["SITE"])
    assert dataset.y.to_dict() == {2: 1.5, 4: 2.0, 5: 4.0}
    assert dataset.groups.to_dict() == {2: "a", 4: "b", 5: "b"}
    assert list(dataset.X.columns) == ["size", "sold", "day", "empty"]
    assert list(dataset.X.index) == [2, 4, 5]
    assert dataset.notes == ("A note.", "Left out 1 row with no target (first: row 3).")


def test_several_targets_are_a_regression(table):
    dataset = make_dataset(table, ["Price", "sold"])
    assert dataset.task == "regression"
    assert dataset.y.to_dict("list") == {"Price": [1.5, 2.0], "sold": [0.0, 1.0]}


def test_classes_keep_the_look_they_had_in_the_file(table):
    assert list(map(str, make_dataset(table, ["sold"]).y)) == ["0", "1", "1"]
    assert list(make_dataset(table, ["Price"], task="classification").y) == ["1.5", "2", "4"]


@pytest.mark.parametrize(
    "labels",
    [["1.1", "1.10", "1.0"], ["01", "02", "10"], ["02", "2", "3"], ["1.0", "1.10", "beta", "rc"], ["1e3", "1000"]],
)
def test_labels_are_text(tmp_path, labels):
    (path := tmp_path / "table.csv").write_text("x,y\n1,\n" + "".join(f"1,{label}\n" for label in labels))
    assert list(make_dataset(read_table(path), ["y"], task="classification").y) == labels


@pytest.mark.parametrize(
    ("plots", "same_as"),
    [
        (["1.1", "1.10", "2", "2.0", "1.1"], [0, 1, 2, 2, 0]),
        (["02", "2", "3"], [0, 1, 2]),
        (["9007199254740992", "9007199254740993", "1"], [0, 1, 2]),
    ],
)
def test_groups_are_told_apart_as_they_were_typed(tmp_path, plots, same_as):
    (path := tmp_path / "table.csv").write_text("x,y,plot\n" + "".join(f"1,0.5,{plot}\n" for plot in plots))
    groups = make_dataset(read_table(path), ["y"], ["plot"], "regression").groups
    for codes in groups, group_codes(groups, groups.index):
        assert pd.factorize(codes)[0].tolist() == same_as


def test_whole_numbers_stay_numbers_and_so_keep_their_order(tmp_path):
    (path := tmp_path / "table.csv").write_text("x,y\n1,10\n1,2.0\n1,2\n1,-1\n")
    assert list(make_dataset(read_table(path), ["y"], task="classification").y) == [10, 2, 2, -1]


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (["prize"], {}, "--target 'prize' is not a column; did you mean 'Price'"),
        ([], {}, "--target"),
        (["Price"], {"group": ["price"]}, "both"),
        (["Price"], {"group": ["sold"]}, "empty in row 5"),
        (["Price"], {"task": "ranking"}, "--task"),
        (["site"], {"task": "regression"}, "'a' in row 2"),
        (["Price", "site"], {}, "Regression needs numbers"),
        (["Price", "sold"], {"task": "classification"}, "one --target"),
        (["size"], {}, "infinite in row 5"),
        (["day"], {}, "dates"),
        (["empty"], {}, "No row has a value"),
        (["site", "size", "Price", "sold", "day", "empty"], {}, "No column is left"),
    ],
)
def test_mistakes_are_named(table, target, options, message):
    with pytest.raises(InputError, match=message):
        make_dataset(table, target, **options)


@pytest.mark.parametrize(
    ("y", "task", "reason"),
    [
        (["a", "b", "c"], "classification", "3 labels"),
        (pd.Categorical([10, 20, 30]), "classification", "3 labels"),
        ([True, False], "classification", "true or false"),
        ([-1.0, 1.0], "classification", "two values"),
        ([0, 1, 2] * 5, "classification", "0 to 2"),
        ([0, 1, 2], "regression", "3 different numbers"),
        ([3, 4, 5, 6] * 20, "regression", "4 different numbers"),
        (list(range(30)) * 20, "regression", "30 different numbers"),
        ([0.5, 1.0], "regression", "fractions"),
    ],
)
def test_the_task_is_inferred_with_a_reason(y, task, reason):
    inferred, why = infer_task(pd.Series(y))
    assert inferred == task
    assert reason in why
