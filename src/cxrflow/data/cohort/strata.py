"""Deal patients to the sides so that each label, source and vendor gets its share."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cxrflow.data.splits import FEWEST_PATIENTS

# Where a patient could go to two sides, the higher number wins.
TRAIN, VALIDATION, TEST = range(3)


def lots(names: pd.Series, seed: int) -> NDArray[np.uint64]:
    """A random number for each name that depends on nothing but the name and the seed."""
    return pd.util.hash_array(names.to_numpy(dtype=object), hash_key=f"{seed:016x}")


def deal(rows: pd.DataFrame, *, test: float, validation: float, seed: int) -> pd.Series:
    """The side of each patient group in `rows`, as a number."""
    groups = _strata(rows, seed)
    sides = np.full(len(groups), TRAIN)
    start = 0
    for size in groups.groupby(["label", "source"], sort=False).size():
        # Rounding the running total gives many small strata their share between them.
        counts = [round((start + size) * s) - round(start * s) for s in (test, validation)]
        sides[start : start + size] = _spread(size, *counts, needs=(test > 0, validation > 0))
        start += size
    return pd.Series(sides, index=groups.patient_group)


def _strata(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row per group, filed under its rarest label, in the order in which they are dealt."""
    labels = rows[["patient_group", "source", "vendor"]].assign(label=rows.label.str.split("|"))
    labels = labels.explode("label").drop_duplicates()
    labels["common"] = labels.groupby(["source", "label"]).patient_group.transform("nunique")
    labels["labels"] = labels.groupby("patient_group").label.transform("nunique")
    labels["unlabelled"] = labels.label == ""
    groups = labels.sort_values(["unlabelled", "common", "label", "source", "vendor"])
    groups = groups.drop_duplicates("patient_group")
    groups = groups.assign(lot=lots(groups.patient_group, seed))
    return groups.sort_values(["label", "source", "vendor", "labels", "lot", "patient_group"])


def _spread(size: int, test: int, validation: int, *, needs: tuple[bool, bool]) -> NDArray[np.int_]:
    """Sides at even steps along a stratum, so that any run of it (a vendor) gets its share."""
    if size >= FEWEST_PATIENTS["train"] + sum(needs):
        room = size - FEWEST_PATIENTS["train"]
        test = min(max(test, needs[0]), room - needs[1])
        validation = min(max(validation, needs[1]), room - test)
    sides = np.full(size, TRAIN)
    sides[_evenly(test, size)] = TEST
    rest = np.flatnonzero(sides == TRAIN)
    sides[rest[_evenly(min(validation, len(rest)), len(rest))]] = VALIDATION
    return sides


def _evenly(count: int, size: int) -> NDArray[np.int_]:
    return (2 * np.arange(count) + 1) * size // max(2 * count, 1)
