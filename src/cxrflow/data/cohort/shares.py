"""Place new patients so that each class stays within one patient of its shares.

Patients are placed one at a time, on a side that keeps their class within one patient of every
share. There always is one: the side that is furthest behind. Where there is a choice, it goes to
the side on which the patient's label, source and vendor are furthest behind.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from cxrflow.data.cohort.strata import deal, lots
from cxrflow.data.splits import FEWEST_PATIENTS, SPLITS

Counts = list[int]
Shares = tuple[float, float, float]
_NUMBERS = range(len(SPLITS))
_FEWEST = [FEWEST_PATIENTS[side] for side in SPLITS]
# Just under one patient, so that rounding in floating point cannot tip a class over.
_TOLERANCE = 0.999


def assign(rows: pd.DataFrame, *, test: float, validation: float, seed: int) -> pd.Series:
    """The side of each patient group in `rows`, as a number.

    `rows.classes` holds each row's classes joined by |, and `rows.side` its earlier side or NaN.
    """
    shares = (1 - test - validation, validation, test)
    if rows.side.notna().any():
        return _top_up(rows, shares, seed)
    dealt = deal(rows, test=test, validation=validation, seed=seed)
    if (miss := _largest_miss(rows, dealt, shares)) <= 1 + 1e-9:
        return dealt
    one_by_one = _top_up(rows, shares, seed)
    return one_by_one if _largest_miss(rows, one_by_one, shares) < miss - 1e-9 else dealt


def _largest_miss(rows: pd.DataFrame, sides: pd.Series, shares: Shares) -> float:
    """By how many patients the worst class misses a share."""
    members = _exploded(rows[["patient_group", "classes"]], "classes")
    counts = members.groupby(["classes", members.patient_group.map(sides)]).size()
    table = counts.unstack(fill_value=0).reindex(columns=_NUMBERS, fill_value=0).to_numpy()
    return float(np.abs(table - np.outer(table.sum(axis=1), shares)).max())


def _exploded(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    rows = rows.assign(**{column: rows[column].str.split("|")}).explode(column)
    return rows.drop_duplicates().reset_index(drop=True)


def _top_up(rows: pd.DataFrame, shares: Shares, seed: int) -> pd.Series:
    classes = _counters(_exploded(rows[["patient_group", "classes"]], "classes"))
    detail = _exploded(rows[["patient_group", "label", "source", "vendor"]], "label")
    labels = _counters(detail[["patient_group", "label"]])
    strata = [labels, _counters(detail.drop(columns="vendor")), _counters(detail)]
    strata += [classes, _counters(detail[["patient_group"]])]

    groups = rows.groupby("patient_group").side.max().reset_index()
    groups["single"] = [len(classes[group]) == 1 for group in groups.patient_group]
    groups = groups.assign(new=groups.side.isna(), lot=lots(groups.patient_group, seed))
    # Patients of one class come last, since they can make up for those of several.
    groups = groups.sort_values(["new", "single", "lot"], kind="stable")
    sides = {}
    for group, kept in zip(groups.patient_group.tolist(), groups.side.tolist(), strict=True):
        own = [counts for level in strata for counts in level[group]]
        side = _choose(classes[group], labels[group], own, shares) if np.isnan(kept) else int(kept)
        for counts in own:
            counts[side] += 1
        sides[group] = side
    return pd.Series(sides)


def _counters(members: pd.DataFrame) -> dict[str, list[Counts]]:
    """For each group, the counts by side of its strata. A stratum's members share one list."""
    strata: dict[Hashable, Counts] = defaultdict(lambda: [0, 0, 0])
    of_group = defaultdict(list)
    # Sorted, so that sums of deficits do not depend on the order of the rows.
    for group, *stratum in sorted(members.drop_duplicates().to_numpy().tolist()):
        of_group[group].append(strata[tuple(stratum)])
    return of_group


def _choose(
    classes: Sequence[Counts], labels: Sequence[Counts], strata: Sequence[Counts], shares: Shares
) -> int:
    def merit(side: int) -> tuple[float, ...]:
        return (
            any(counts[side] < _FEWEST[side] for counts in classes),
            -round(sum(_excess(counts, side, shares) for counts in classes), 9),
            any(counts[side] < _FEWEST[side] for counts in labels),
            sum((sum(counts) + 1) * shares[side] - counts[side] for counts in strata),
        )

    return max((side for side in _NUMBERS if shares[side]), key=merit)


def _excess(counts: Counts, side: int, shares: Shares) -> float:
    """How far beyond the tolerance a class would be with one more patient on `side`."""
    total = sum(counts) + 1
    misses = (abs(counts[each] + (each == side) - total * shares[each]) for each in _NUMBERS)
    return sum(miss - _TOLERANCE for miss in misses if miss > _TOLERANCE)
