"""The tables and notes that only a study has: its models, thresholds and calibration."""

from collections.abc import Iterator, Sequence
from typing import Any

from cxrflow.evaluation import decision as rules
from cxrflow.evaluation.comparison import model_row, paired_row
from cxrflow.evaluation.performance import Row
from cxrflow.evaluation.phase_scores import PhaseScores
from cxrflow.stats.estimate import UNDEFINED

FIXED = "fixed, on the uncalibrated score"
FACTS = ("kind", "backbone", "parameters", "share_kept", "train_images")


def model_tables(
    phases: Sequence[PhaseScores], candidates: Sequence[dict[str, Any]], split: str
) -> dict[str, list[Row]]:
    """Every model of every phase, each on its own phase's patients."""
    tables: dict[str, list[Row]] = {
        name: [] for name in ("models", "earlier_phases", "baselines", "learning_curve")
    }
    for phase in phases:
        data = phase.data
        own = {one["name"]: one for one in candidates if one["phase"] == data.name}
        if not (data.rows["split"] == split).any():
            continue
        models, validation = (phase.models(list(own), name) for name in (split, "validation"))
        for name, one in own.items():
            row = {"phase": data.name, "classes": ", ".join(data.classes), "name": name}
            row |= {key: one[key] for key in FACTS}
            if split != "validation":
                row |= (validation[name].auc or UNDEFINED).columns("validation_auc")
            last = "learning_curve" if one["kind"] == "curve" else "models"
            table = last if phase is phases[-1] else "earlier_phases"
            tables[table].append(row | model_row(models[name]))
            if one["baseline"] in models:
                test = paired_row(models[name], models[one["baseline"]])
                tables["baselines"].append(row | {"baseline": one["baseline"]} | test)
    if curve := tables["learning_curve"]:
        # The curve ends at the same backbone's first member, which had all the training data.
        wanted = ("member", curve[0]["backbone"])
        curve += [row for row in tables["models"] if (row["kind"], row["backbone"]) == wanted][:1]
        curve.sort(key=lambda row: row["train_images"])
    return tables


def threshold_rows(decision: rules.Decision) -> Iterator[Row]:
    for point, fitted in decision.points.items():
        ((kind, target),) = fitted.rule.model_dump(exclude_none=True).items()
        names = decision.classes[-len(fitted.thresholds) :]
        for name, threshold in zip(names, fitted.thresholds, strict=True):
            if kind == "threshold":
                rule = FIXED
            elif name in decision.unfitted:
                rule = "not fitted: the validation data lack positives or negatives"
            else:
                rule = f"{kind} of at least {100 * target:g}% on validation data"
            yield {"point": point, "class": name, "rule": rule, "threshold": threshold}


def calibration_note(decision: rules.Decision) -> str:
    if decision.calibration is None:
        return "The served score is the ensemble's own; no calibration was fitted."
    shares = decision.calibration.prevalence
    names = decision.classes[-len(shares) :]
    listed = ", ".join(f"{name} {share:.1%}" for name, share in zip(names, shares, strict=True))
    return (
        "The served score was calibrated on validation data, and reads as a probability at this "
        f"prevalence: {listed}. At any other, the reliability curve leaves the diagonal."
    )
