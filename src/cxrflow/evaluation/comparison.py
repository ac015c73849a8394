"""Models side by side on the same radiographs."""

from collections.abc import Mapping
from dataclasses import replace

from cxrflow.evaluation.performance import Row, flatten, point_estimates
from cxrflow.evaluation.scored import MOST_LIKELY, Scored, likeliest
from cxrflow.stats.auc import paired
from cxrflow.stats.estimate import UNDEFINED, Floats


def rescored(scored: Scored, scores: Floats) -> Scored:
    """The same radiographs under another model, which calls its most likely class."""
    return replace(scored, scores=scores, calls={MOST_LIKELY: likeliest(scores, scored.task)})


def model_row(model: Scored) -> Row:
    """The AUC and every measure; of several classes, their means."""
    row = model.counts | (model.auc or UNDEFINED).columns("auc")
    if model.are_probabilities or model.task == "multiclass":
        row |= flatten(point_estimates(model, MOST_LIKELY)[-1])
    return row


def paired_row(model: Scored, other: Scored) -> Row:
    """The model's AUC against another's."""
    if model.auc is None or other.auc is None:
        return {}
    aucs = {"auc": model.auc, "other_auc": other.auc}
    return flatten(aucs) | paired(model.auc, other.auc).columns()


def comparison_tables(scored: Scored, others: Mapping[str, Floats]) -> dict[str, list[Row]]:
    """Each model's figures, and each of the `others`' paired tests; no rows without others."""
    compared = {name: rescored(scored, scores) for name, scores in others.items()}
    models = {"score": rescored(scored, scored.scores), **compared} if compared else {}
    return {
        "models": [{"name": name} | model_row(one) for name, one in models.items()],
        "paired": [{"name": name} | paired_row(scored, one) for name, one in compared.items()],
    }
