"""An evaluation's figures. Each takes the material and gives a figure, or None."""

from cxrflow.report.figures import calls, cohort, curves, models

FIGURES = {
    "makeup": cohort.makeup,
    "roc": curves.roc,
    "distributions": calls.distributions,
    "confusion": calls.confusion,
    "sankey": calls.sankey,
    "tsne": models.tsne,
    "learning_curve": models.learning_curve,
    "reliability": curves.reliability,
    "forest": cohort.forest,
    "subgroup_rocs": curves.subgroup_rocs,
    "reader_rocs": curves.reader_rocs,
}
