"""The cross-validated AUC of out-of-fold scores, with the patient as the sampling unit.

Two of these on the same radiographs are compared with `stats.auc.paired`.
"""

from cxrflow.stats.auc import Auc, mean_auc, stratified_auc
from cxrflow.stats.estimate import Bools, Floats, Ints


def cross_validated_auc(truth: Bools, scores: Floats, patients: Ints, folds: Ints) -> Auc | None:
    """The mean over classes of `cross_validated_class_aucs`; None if no class has an AUC."""
    return mean_auc(cross_validated_class_aucs(truth, scores, patients, folds))


def cross_validated_class_aucs(
    truth: Bools, scores: Floats, patients: Ints, folds: Ints
) -> list[Auc | None]:
    """Each class's AUC over pairs of radiographs in one fold, which one model scored.

    `truth` and `scores` are (radiographs, scored classes); the others have one entry per
    radiograph. A class has None if no fold holds both its positives and its negatives.
    """
    return [stratified_auc(y, s, patients, folds) for y, s in zip(truth.T, scores.T, strict=True)]
