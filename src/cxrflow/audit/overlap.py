"""Overlap: how those a model is judged on relate to the pictures and patients in its history."""

import numpy as np
import pandas as pd

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Finding
from cxrflow.digest import digest

PICTURES = "overlap_pictures", "Overlap of pictures"
PATIENTS = "overlap_patients", "Overlap of patients"
FAMILIAR = "unfamiliar", "Unfamiliar pictures"
MOST_UNFAMILIAR = 0.5


def split_mark(split: pd.DataFrame) -> str:
    """One hash for all of a split's training and validation patients."""
    return digest(sorted(set(split.patient_id[split.split != "test"])))


def audit_pictures(met: np.ndarray, *, whole: bool, advice: str) -> Finding:
    """`met` says of each held-out radiograph whether the model's history holds its picture."""
    figure = f"{met.sum():,} of {len(met):,} held-out pictures were met earlier in its history."
    if met.any():
        return Finding(*PICTURES, FAIL, figure, advice)
    if not whole:
        figure += " Some of its weights came without fingerprints."
        advice = "Make sure that those weights were trained on none of these patients."
        return Finding(*PICTURES, NOT_CHECKED, figure, advice)
    return Finding(*PICTURES, PASS, figure)


def audit_familiar(flags: np.ndarray | None) -> Finding:
    """For another hospital's radiographs: how many are unlike those the model was trained on."""
    if flags is None:
        return Finding(*FAMILIAR, NOT_CHECKED, "The model does not describe its training pictures.")
    figure = f"{flags.sum():,} of {len(flags):,} radiographs are unlike its training pictures."
    if flags.mean() > MOST_UNFAMILIAR:
        advice = "See predictions.csv: they may be negatives, other views or another population."
        return Finding(*FAMILIAR, FAIL, figure, advice)
    return Finding(*FAMILIAR, PASS, figure)


def audit_patients(
    rows: pd.DataFrame, met: pd.Series, *, whole: bool, advice: str, naming: str
) -> Finding:
    """`met` marks the rows whose patient is in the splits at hand, which may not be `whole`."""
    shared, total = rows.patient_group[met].nunique(), rows.patient_group.nunique()
    figure = f"{shared:,} of {total:,} held-out patients were met earlier in its history."
    if shared:
        return Finding(*PATIENTS, FAIL, figure, advice)
    if not whole:
        figure = (
            "A model carries no patient ids, and the split of a study in its history is absent."
        )
        return Finding(*PATIENTS, NOT_CHECKED, figure, f"Name that study's split.csv {naming}.")
    return Finding(*PATIENTS, PASS, figure)
