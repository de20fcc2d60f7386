"""A DataFrame's text is read by the parser that reads files, and a layer infers the task as the command line does."""

import numpy as np
import pandas as pd
import pytest

from bayeselm.errors import InputError
from bayeselm.hidden.outputs import OutputCoding
from bayeselm.table.columns import NumericColumn, TextColumn, learn_column
from bayeselm.table.task import infer_task


def learned(cells):
    column = pd.Series(cells, dtype=object)
    return learn_column("x", column, "robust"), column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["−1.5", "(2)", " 3 ", "#DIV/0!", None], [-1.5, -2, 3, np.nan, np.nan]),
        ([True, "false", np.True_, 2, np.float32(0.1)], [1, 0, 1, 2, float(np.float32(0.1))]),
        (["1970-01-02", "1970/1/3", "4 Jan 1970", "NA", "1970-01-05T12:00+12:00"], [1, 2, 3, np.nan, 4]),
    ],
)
def test_text_is_read_as_in_a_file(cells, expected):
    rule, column = learned(cells)
    assert isinstance(rule, NumericColumn)
    np.testing.assert_array_equal(rule.numbers(column), expected)


@pytest.mark.parametrize("cells", [["1,234", "2,500"], ["01/02/2024", "03/04/2024"], ["5 kg", "6 kg"]])
def test_what_needs_an_option_or_a_unit_is_not_guessed(cells):
    assert isinstance(learned(cells * 5)[0], TextColumn)
    with pytest.raises(InputError, match="holds numbers, but row 0"):
        learned([1, 2, 3])[0].numbers(pd.Series(cells))


def test_codes_in_the_shape_of_dates_are_categories_but_one_wrong_date_is_named():
    assert isinstance(learned(["1234-56-78", "2345-67-89"] * 5)[0], TextColumn)
    with pytest.raises(InputError, match="row 2 holds '2024-02-31'"):
        learned(["2024-01-31", "2024-02-01", "2024-02-31"])


def test_a_category_is_known_under_another_spelling():
    levels = ["1.50", "True", "", "9007199254740992", "word"]
    rule, column = learned(levels * 2)
    respelled = rule.encode(pd.Series(["1.5", "TRUE", "N/A", "9007199254740993", "Word"]))
    np.testing.assert_array_equal(respelled.values[:3], rule.encode(column).values[:3])
    assert list(respelled.outside) == [False, False, False, True, True]


@pytest.mark.parametrize("y", [[0, 1, 2] * 20, [3, 4, 5, 6] * 20, [*range(25)] * 4, [5, 9], ["a", "b"], [True, False]])
def test_a_layer_infers_the_task_by_the_common_rule(y):
    targets = pd.DataFrame({"y": y})
    assert bool(OutputCoding.learn(targets).classes) == (infer_task(targets)[0] == "classification")


def test_a_layer_takes_floats_for_quantities():
    assert OutputCoding.learn(pd.DataFrame({"y": [0.0, 1.0] * 20})).classes == []
