"""Which classes a macro mean is over."""

import pandas as pd

from cxrflow.evaluation.results import Evaluation
from cxrflow.report.blocks import listed


def averaged_classes(evaluation: Evaluation) -> tuple[list[str], list[str]]:
    """The classes that have an AUC, and so enter the macro means, and those that have none."""
    if evaluation.about["task"] == "binary":
        return evaluation.about["classes"][-1:], []
    # A stored table is read back as text, with an empty cell for an undefined AUC.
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
