"""Cross-validation in words: what it is, what was chosen on it, and which AUC to quote."""

from cxrflow.data.cohort.folds import FEWEST_TESTED
from cxrflow.data.splits import TEST
from cxrflow.report.blocks import count, interval, listed
from cxrflow.report.facts import Facts

OTHER_FOLDS_THRESHOLDS = (
    "Each fold's rates use thresholds set on the other folds, not the final model's thresholds."
)


def auc_title(facts: Facts) -> str:
    """Cross-validated AUC 0.740 (0.630 to 0.830)"""
    auc = interval(facts.cross_validation["auc"])
    mark = ", optimistic" * bool(choices(facts))
    return f"Cross-validated {'macro ' * len(facts.by_class)}AUC {auc}{mark}"


def explanation(facts: Facts) -> str:
    return (
        f"The {count(facts.cross_validation['patients'], 'patient')} were divided into "
        f"{facts.folds} groups (folds), and each was scored only by networks trained on the "
        "other folds. The final model averages the networks of all folds."
    )


def choices(facts: Facts) -> list[str]:
    """What was chosen on the out-of-fold scores, and so flatters their AUC.

    Calibration and thresholds are not: a fold gets those of the other folds.
    """
    return facts.about.get("optimistic", [])


def optimism(facts: Facts) -> str:
    if not (chosen := choices(facts)):
        return "This run did not use these results to choose its networks or their settings."
    return (
        f"The cross-validated results are optimistic: they also served to choose {listed(chosen)}."
    )


def which_to_quote(facts: Facts) -> str:
    """It goes by the study's design, and never by which AUC is higher."""
    if facts.out_of_fold:
        then = ", and say that it is optimistic" * bool(choices(facts))
        return f"Quote this as a cross-validated AUC, with its interval{then}."
    rows = facts.by_split("cohort")
    fewest = rows["patients"][rows["split"] == TEST].astype(int).min()
    if choices(facts):
        why = "nothing was chosen on the test patients"
    elif facts.params["split"]["kind"] != "patient":
        why = "the test patients were not drawn at random, so they show how the model transfers"
    elif fewest >= FEWEST_TESTED:
        why = "the test set measures the final model itself, on patients who were set aside"
    else:
        return (
            "Quote the cross-validated AUC, and give the test AUC beside it: the smallest class "
            f"has only {count(fewest, 'test patient')}, too few for a precise result."
        )
    return f"Quote the test AUC, and give the cross-validated AUC beside it: {why}."
