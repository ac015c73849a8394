"""How often test sets have been used. The best of many results flatters, as a search would."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from cxrflow.arrays import check_format
from cxrflow.atomic import read_json, write_json
from cxrflow.audit import gate
from cxrflow.audit.history import History, Judged, Tested
from cxrflow.digest import digest

FORMAT = 2
"""Format 1 has no patients, and its pictures are hashes of the stored pixels, not of the files."""
FILE = "pictures.json"
HASH_LENGTH = 12
SAME_SET = 0.5
"""Two test sets count as one if they share this much of the smaller one's patients."""


@dataclass(frozen=True)
class Reuse:
    count: int
    """Models evaluated on this test set."""
    other_splits: int = 0
    on_other_splits: int = 0
    """Models evaluated on those other splits' test sets."""
    refusals: int = 0
    """Models that the gate refused before its present verdict."""


def save_test_set(rows: pd.DataFrame, folder: Path) -> str:
    """Note who is in a test set, among the study's own files. Returns its key."""
    content = {
        "patients": sorted(set(rows.patient_id)),
        "pictures": sorted(set(rows.file_hash.str[:HASH_LENGTH])),
    }
    write_json(folder / (key := digest(content)) / FILE, {"format": FORMAT} | content)
    return key


def count_reuse(
    history: History, cohort: pd.DataFrame, tested: set[str], folder: Path, verdict: Judged | None
) -> Reuse:
    """`tested` are the present test set's patient groups, and `verdict` is the present one."""
    splits: list[tuple[set[str], set[str]]] = [(tested, set())]
    for key in dict.fromkeys(event.test_set for event in history.of(Tested)):
        # A test set whose file has not been pulled may be this one, so it counts as this one.
        groups = _groups(file, cohort) if (file := folder / key / FILE).exists() else tested
        candidates = {event.candidate for event in history.of(Tested, test_set=key)}
        if same := next((split for split in splits if _are_one(groups, split[0])), None):
            same[1].update(candidates)
        else:
            splits.append((groups, candidates))
    refused = {
        event.model
        for event in history.of(Judged)
        if set(event.failures) - {gate.ROLLBACK[0]}
        and not (verdict and verdict.failures and event.model == verdict.model)
    }
    here, *elsewhere = (len(candidates) for _, candidates in splits)
    return Reuse(here, len(elsewhere), sum(elsewhere), len(refused))


def _groups(file: Path, cohort: pd.DataFrame) -> set[str]:
    """An earlier test set's patients as they are grouped now, known by their id or a picture."""
    saved = read_json(file)
    check_format(file, saved["format"], FORMAT)
    hashes = cohort.file_hash if saved["format"] > 1 else cohort.pixel_hash
    known = hashes.str[:HASH_LENGTH].isin(saved["pictures"])
    return set(cohort.patient_group[known | cohort.patient_id.isin(saved.get("patients", []))])


def _are_one(groups: set[str], others: set[str]) -> bool:
    return len(groups & others) >= max(1, SAME_SET * min(len(groups), len(others)))
