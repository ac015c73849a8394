"""Cross-validation folds for the patients of the last phase who are not in test.

The three-way split is drawn first, and stored as it was drawn, so that turning folds on or off
moves nobody into or out of the test set.
"""

import pandas as pd

from cxrflow.data.cohort.phases import PhaseData, Task
from cxrflow.data.cohort.stratified import assign_in_turn
from cxrflow.data.splits import FEWEST_PATIENTS, NO_FOLD, TEST, TRAIN, VALIDATION
from cxrflow.errors import InputError

FEWEST_TESTED = 25
"""With fewer test patients of a class, the test AUC's interval is too wide to say much."""
FEWEST_FOLDS = 3
"""What a class of three patients, the smallest that `init` makes, can fill."""


def fit_to_cohort(
    patients: pd.Series, task: Task, *, test: float, folds: int
) -> tuple[dict[str, int], str]:
    """The `split` params that a small cohort needs changed, and why.

    `patients` is the number of patients of each class.
    """
    if (tested := round(test * patients.min())) >= FEWEST_TESTED:
        return {}, ""
    why = (
        f"A test set would hold about {tested} of the {patients.min()} patients with "
        f"{patients.idxmin()}, and it takes {FEWEST_TESTED} to say much. So every patient will be "
        "cross-validated instead (split.test: 0)"
    )
    # Not every class of a multi-label phase has to be in every fold.
    most = max(FEWEST_FOLDS, int(patients.max() if task == "multilabel" else patients.min()))
    return {"test": 0, "folds": min(folds, most)}, f"{why}, in {min(folds, most)} folds."


def draw_folds(rows: pd.DataFrame, earlier: pd.Series, *, folds: int, seed: int) -> pd.Series:
    """The fold, from 1, of each patient group in the last phase's `rows` that is not in test.

    `earlier` is the fold that each group had, or NaN. The others fill up their classes' folds.
    """
    rows = rows[rows.split != TEST]
    rows = rows.assign(classes=rows.label, split=rows.patient_group.map(earlier))
    return assign_in_turn(rows, dict.fromkeys(range(1, folds + 1), 1 / folds), seed).astype(int)


def with_folds(rows: pd.DataFrame, fold_of_group: pd.Series) -> pd.DataFrame:
    """The rows with their patients' `fold`. A label sheet's own column becomes `sheet_fold`."""
    fold = rows.patient_group.map(fold_of_group).where(rows.split != "").fillna(NO_FOLD)
    return rows.rename(columns={"fold": "sheet_fold"}).assign(fold=fold.astype(int))


def pool_development(rows: pd.DataFrame) -> pd.DataFrame:
    """Patients with a fold are training patients, even those who were drawn for validation."""
    return rows.assign(split=rows.split.mask(rows.fold != NO_FOLD, TRAIN))


def require_filled(phase: PhaseData, folds: int) -> None:
    """Each fold needs a patient of every class to score, and two in the other folds to train on.

    An earlier phase's own patients serve in every fold.
    """
    for what, member in phase.groups_to_count().items():
        patients = phase.rows[member].drop_duplicates("patient_group")
        counts = patients.fold.value_counts().reindex(range(1, folds + 1), fill_value=0)
        scored = counts.min() + (patients.split == VALIDATION).sum()
        if not scored or (patients.split == TRAIN).sum() - counts.max() < FEWEST_PATIENTS[TRAIN]:
            fewer = (
                f"set split.folds to {counts.sum()}, "
                if FEWEST_FOLDS <= counts.sum() < folds
                else ""
            )
            raise InputError(
                "too_few_patients",
                f"Phase {phase.name}: too few patients in {what} for {folds} folds: they hold "
                f"{', '.join(map(str, counts))}. Each needs one, and two in the others. In "
                f"params.yaml, {fewer}merge or drop the class under the phase's `classes`, or add "
                "patients.",
            )
