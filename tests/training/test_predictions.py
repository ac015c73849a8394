import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow import InputError
from cxrflow.training.predictions import prediction_rows, scores_of

FILES = np.array(["f0", "f1", "f2", "f3"])
SCORES = np.arange(12).reshape(4, 3) / 12
TABLE = pd.concat(
    [
        prediction_rows("early", FILES, SCORES[:, :2], "bx"),
        prediction_rows("late", FILES, SCORES, "abc"),
    ]
)


@given(st.permutations(range(8)), st.lists(st.integers(0, 3), min_size=1))
def test_scores_follow_the_model_radiograph_and_class_in_any_order(order, asked):
    table = TABLE.iloc[list(order), ::-1]
    assert np.array_equal(scores_of(table, "late", FILES[asked], "abc"), SCORES[asked])
    assert np.array_equal(scores_of(table, "early", FILES[asked], "bx"), SCORES[asked, :2])


@pytest.mark.parametrize(
    "key", [("late", ["f9"], "abc"), ("gone", ["f0"], "ab"), ("late", ["f0"], "z")]
)
def test_a_score_that_the_table_lacks_is_refused(key):
    with pytest.raises(InputError, match="dvc repro"):
        scores_of(TABLE, *key)
