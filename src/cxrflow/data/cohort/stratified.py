"""Assign patient groups to splits so that each class, label, source and vendor gets its shares.

A first draw is a systematic sample. Patients who come later, or a first draw that misses a share,
are assigned one at a time, to a split that keeps their class within one patient of every share.
Where there is a choice, it is the split in which their label, source and vendor are shortest.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow.data.sampling import assign_systematic
from cxrflow.data.splits import FEWEST_PATIENTS, SPLITS, TEST, TRAIN, VALIDATION

Counts = dict[Any, int]
Shares = Mapping[Any, float]
"""By split, or by fold."""
# Just under one patient, so that rounding in floating point cannot tip a class over.
_TOLERANCE = 0.999


def as_ordered(splits: pd.Series) -> pd.Series:
    """Split names as a categorical in which train < validation < test. Anything else is NaN."""
    return splits.where(splits.isin(SPLITS)).astype(pd.CategoricalDtype(SPLITS, ordered=True))


def hash_order(names: pd.Series, seed: int) -> NDArray[np.uint64]:
    """A random sort key for each name that depends on nothing but the name and the seed."""
    return pd.util.hash_array(names.to_numpy(dtype=object), hash_key=f"{seed:016x}")


def assign_stratified(
    rows: pd.DataFrame, *, test: float, validation: float, seed: int
) -> pd.Series:
    """The split of each patient group in `rows`.

    `rows.classes` holds each row's classes joined by |, and `rows.split` its earlier split or NaN.
    """
    shares = {TRAIN: 1 - test - validation, VALIDATION: validation, TEST: test}
    if rows.split.notna().any():
        return assign_in_turn(rows, shares, seed)
    first = first_draw(rows, test=test, validation=validation, seed=seed)
    if (miss := _largest_miss(rows, first, shares)) <= 1 + 1e-9:
        return first
    second = assign_in_turn(rows, shares, seed)
    return second if _largest_miss(rows, second, shares) < miss - 1e-9 else first


def first_draw(rows: pd.DataFrame, *, test: float, validation: float, seed: int) -> pd.Series:
    """Each group's split by systematic sampling. A group counts under its rarest label."""
    labels = _exploded(rows[["patient_group", "label", "source", "vendor"]], "label")
    labels["common"] = labels.groupby(["source", "label"]).patient_group.transform("nunique")
    labels["labels"] = labels.groupby("patient_group").label.transform("nunique")
    labels["unlabelled"] = labels.label == ""
    groups = labels.sort_values(["unlabelled", "common", "label", "source", "vendor"])
    groups = groups.drop_duplicates("patient_group")
    groups = groups.assign(order=hash_order(groups.patient_group, seed))
    groups = groups.sort_values(["label", "source", "vendor", "labels", "order", "patient_group"])
    sizes = groups.groupby(["label", "source"], sort=False).size()
    parts = assign_systematic(sizes, (test, validation), reserve=FEWEST_PATIENTS[TRAIN])
    return pd.Series(np.array([TEST, VALIDATION, TRAIN])[parts], index=groups.patient_group)


def _largest_miss(rows: pd.DataFrame, splits: pd.Series, shares: Shares) -> float:
    """By how many patients the worst class misses a share."""
    members = _exploded(rows[["patient_group", "classes"]], "classes")
    counts = members.groupby(["classes", members.patient_group.map(splits)]).size()
    table = counts.unstack(fill_value=0).reindex(columns=list(shares), fill_value=0).to_numpy()
    return float(np.abs(table - np.outer(table.sum(axis=1), list(shares.values()))).max())


def _exploded(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    rows = rows.assign(**{column: rows[column].str.split("|")}).explode(column)
    return rows.drop_duplicates().reset_index(drop=True)


def assign_in_turn(rows: pd.DataFrame, shares: Shares, seed: int) -> pd.Series:
    """Each group's key of `shares`: its `rows.split`, or if that is NaN where it is needed most."""
    classes = _counters(_exploded(rows[["patient_group", "classes"]], "classes"))
    detail = _exploded(rows[["patient_group", "label", "source", "vendor"]], "label")
    labels = _counters(detail[["patient_group", "label"]])
    strata = [labels, _counters(detail.drop(columns="vendor")), _counters(detail)]
    strata += [classes, _counters(detail[["patient_group"]])]

    groups = rows.groupby("patient_group").split.max().reset_index()
    groups["single"] = [len(classes[group]) == 1 for group in groups.patient_group]
    groups = groups.assign(new=groups.split.isna(), order=hash_order(groups.patient_group, seed))
    # Patients of one class come last, since they can make up for those of several.
    groups = groups.sort_values(["new", "single", "order"], kind="stable")
    splits = {}
    for group, kept, new in groups[["patient_group", "split", "new"]].to_numpy().tolist():
        own = [counts for level in strata for counts in level[group]]
        splits[group] = _choose(classes[group], labels[group], own, shares) if new else kept
        for counts in own:
            counts[splits[group]] += 1
    return pd.Series(splits)


def _counters(members: pd.DataFrame) -> dict[str, list[Counts]]:
    """For each group, the patients by split of its strata. A stratum's members share one dict."""
    strata: dict[Hashable, Counts] = defaultdict(lambda: defaultdict(int))
    of_group = defaultdict(list)
    # Sorted, so that sums of deficits do not depend on the order of the rows.
    for group, *stratum in sorted(members.drop_duplicates().to_numpy().tolist()):
        of_group[group].append(strata[tuple(stratum)])
    return of_group


def _choose(
    classes: Sequence[Counts], labels: Sequence[Counts], strata: Sequence[Counts], shares: Shares
) -> str:
    def merit(split: str) -> tuple[float, ...]:
        return (
            any(counts[split] < FEWEST_PATIENTS.get(split, 1) for counts in classes),
            -round(sum(_excess(counts, split, shares) for counts in classes), 9),
            any(counts[split] < FEWEST_PATIENTS.get(split, 1) for counts in labels),
            sum((sum(counts.values()) + 1) * shares[split] - counts[split] for counts in strata),
        )

    return max((split for split, share in shares.items() if share), key=merit)


def _excess(counts: Counts, split: str, shares: Shares) -> float:
    """How far beyond the tolerance a class would be with one more patient in `split`."""
    total = sum(counts.values()) + 1
    misses = (abs(counts[each] + (each == split) - total * shares[each]) for each in shares)
    return sum(miss - _TOLERANCE for miss in misses if miss > _TOLERANCE)
