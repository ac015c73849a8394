"""Which of a patient's lab tests labels a radiograph."""

import datetime as dt
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

import pandas as pd

from cxrflow.errors import InputError


class Test(NamedTuple):
    day: int
    label: str
    row: int


def choose_tests(
    images: pd.DataFrame, tests: pd.DataFrame, *, date: str, window: int, discordant: str
) -> pd.DataFrame:
    """For each image the `row` of its test, or else `excluded` and `detail`.

    The nearest test within `window` days gives the label, the earlier of two equally near. When
    tests in the window disagree, `discordant` is the rule: exclude, nearest, or a label that wins.
    """
    rule = discordant.lower()
    if rule not in ("exclude", "nearest", *tests["label"].unique()):
        raise InputError(
            "unknown_label",
            f'discordant: "{discordant}" is not exclude, nearest or a label in the sheet.',
        )
    of_patient = defaultdict(list)
    tests = tests[tests["label"].ne("") & tests[date].ne("")]
    for patient, when, label, row in tests[["patient_id", date, "label", "row"]].to_numpy():
        of_patient[patient].append(Test(_day(when), label, row))
    for history in of_patient.values():
        history.sort()
    choices = [
        _choose(of_patient[patient], when, window, rule)
        for patient, when in images[["patient_id", "study_date"]].to_numpy()
    ]
    chosen = pd.DataFrame(choices, images.index, ["row", "excluded", "detail"])
    return chosen.astype({"row": "Int64"})


def _choose(history: list[Test], date: str, window: int, rule: str) -> tuple[int | None, str, str]:
    if not date:
        return None, "unlabelled", "The radiograph has no study date to set against the sheet's."
    day = _day(date)
    first = bisect_left(history, day - window, key=lambda test: test.day)
    last = bisect_right(history, day + window, key=lambda test: test.day)
    near = sorted(history[first:last], key=lambda test: abs(test.day - day))
    if not near:
        return None, "unlabelled", f"The patient has no result within {window} days of it."
    if rule == "nearest":
        near = [test for test in near if abs(test.day - day) == abs(near[0].day - day)]
    near = [test for test in near if test.label == rule] or near
    others = [test for test in near if test.label != near[0].label]
    if others:
        detail = (
            f"Rows {near[0].row} and {others[0].row} are both within {window} days of it, and "
            "disagree. To keep it, set this source's `discordant` to the label that wins."
        )
        return None, "discordant_tests", detail
    return near[0].row, "", ""


def _day(date: str) -> int:
    return dt.date.fromisoformat(date).toordinal()
