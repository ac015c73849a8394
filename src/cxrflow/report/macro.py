"""Which classes a macro mean is over, and the line that gives the AUC on the console."""

import pandas as pd

from cxrflow.data.splits import CROSS_VALIDATION
from cxrflow.evaluation.results import Evaluation
from cxrflow.report.blocks import interval, listed

INTERVALS = {"normal": "Obuchowski's method", "score": "Newcombe's score method"}


def averaged_classes(evaluation: Evaluation) -> tuple[list[str], list[str]]:
    """The classes that have an AUC, and so enter the macro means, and those that have none."""
    if evaluation.about["task"] == "binary":
        return evaluation.about["classes"][-1:], []
    # A table stored by version 0.3.0 loads as text, with an empty cell for an undefined AUC.
    undefined = pd.to_numeric(evaluation.tables["classes"]["auc"], errors="coerce").isna()
    classes = list(zip(evaluation.about["classes"], undefined, strict=False))
    return [name for name, out in classes if not out], [name for name, out in classes if out]


def share_averaged(evaluation: Evaluation) -> str:
    """As "12 of 14 classes", or empty if every class enters the mean."""
    averaged, left_out = averaged_classes(evaluation)
    return f"{len(averaged)} of {len(averaged) + len(left_out)} classes" if left_out else ""


def left_out_note(evaluation: Evaluation) -> str:
    """Sentences that name the classes missing from the macro means, or empty if none is."""
    if not (left_out := averaged_classes(evaluation)[1]):
        return ""
    radiographs = f"{evaluation.about['split']} radiographs".strip()
    return (
        f"The macro AUC and rates are means over {share_averaged(evaluation)}. Left out, as the "
        f"{radiographs} have no positive or no negative case: {listed(left_out)}."
    )


def interval_note(evaluation: Evaluation) -> str:
    """How the AUC's interval was made, or empty if there is no AUC."""
    if not (method := INTERVALS.get(evaluation.about["interval"])):
        return ""
    unit = ", with the patient as the sampling unit" * evaluation.about["has_patients"]
    if not evaluation.about.get("out_of_fold"):
        return f"The 95% interval is by {method}{unit}."
    return (
        "It compares only radiographs of the same fold, which one model scored. The 95% interval "
        f"is by {method}{unit}, widened because the folds share training patients."
    )


def pooled_note(evaluation: Evaluation) -> str:
    """Why a curve of out-of-fold scores has another area than their AUC; otherwise empty."""
    aucs = evaluation.tables["auc"].set_index("method")["auc"]
    if not evaluation.about.get("out_of_fold") or "obuchowski" not in aucs:
        return ""
    return (
        f" The folds are pooled here, which gives an AUC of {float(aucs['obuchowski']):.3f}; the "
        f"cross-validated AUC of {float(aucs['default']):.3f} is taken within folds."
    )


def coinciding_notes(evaluation: Evaluation) -> list[str]:
    """A sentence for each group of operating points that cannot be told apart."""
    return [
        f"The operating points {listed(f'“{point}”'.replace('_', ' ') for point in points)} "
        "coincide: they make the same call on every one of these radiographs."
        for points in evaluation.about.get("coinciding", [])
    ]


def auc_line(evaluation: Evaluation) -> str:
    """As "Test AUC 0.915 (0.901 to 0.928) on 120 radiographs of 80 patients"."""
    about, figures = evaluation.about, evaluation.about["headline"]
    split = about["split"] or CROSS_VALIDATION * about.get("out_of_fold", False)
    auc = f"{split.capitalize()} AUC {interval(figures['auc'])}".lstrip()
    if left_out := averaged_classes(evaluation)[1]:
        auc += f", the mean over {share_averaged(evaluation)} (not {listed(left_out)}),"
    unit = f"of {figures['patients']:,} patients"
    if not about["has_patients"]:
        unit = "(with no patient_id column, each is taken as another patient)"
    return f"{auc} on {figures['images']:,} radiographs {unit}"
