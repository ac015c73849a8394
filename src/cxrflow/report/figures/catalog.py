"""Every figure of an evaluation. Each takes the evaluation, and gives None if it does not apply."""

from cxrflow.evaluation.results import Evaluation
from cxrflow.report.figures import calls, cohort, curves, models, usefulness
from cxrflow.report.figures.plotting import draw

# A section of the report shows one with `facts.picture(name, caption)`.
FIGURES = {
    "makeup": cohort.makeup,
    "roc": curves.roc,
    "distributions": calls.distributions,
    "confusion": calls.confusion,
    "sankey": calls.sankey,
    "tsne": models.tsne,
    "learning_curve": models.learning_curve,
    "search": models.search,
    "reliability": curves.reliability,
    "precision_recall": usefulness.precision_recall,
    "decision_curve": usefulness.decision_curve,
    "forest": cohort.forest,
    "subgroup_rocs": curves.subgroup_rocs,
    "reader_rocs": curves.reader_rocs,
}


def draw_figures(evaluation: Evaluation) -> dict[str, str]:
    """Each figure that applies, as SVG, by name."""
    return {name: svg for name, plot in FIGURES.items() if (svg := draw(plot, evaluation))}
