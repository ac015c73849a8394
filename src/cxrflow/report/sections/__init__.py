"""The report's sections, in order. Each yields blocks; one that yields nothing is left out."""

from collections.abc import Callable, Iterator

from cxrflow.report.blocks import Block
from cxrflow.report.facts import Facts
from cxrflow.report.sections import cohort, groups, models, performance

SECTIONS: dict[str, Callable[[Facts], Iterator[Block]]] = {
    "Cohort flow": cohort.flow,
    "Checks": cohort.checks,
    "Cohort": cohort.makeup,
    "Performance": performance.served,
    "Models compared": models.compared,
    "Earlier phases": models.earlier_phases,
    "Baseline against fine-tuned": models.baselines,
    "Search": models.search,
    "Learning curve": models.learning_curve,
    "Lung cropping": models.cropping,
    "Calibration": performance.calibration,
    "Subgroups": groups.subgroups,
    "Readers": groups.readers,
    "Heat maps": lambda facts: iter(facts.localization),
    "Agreement on boxes": lambda facts: iter(facts.agreement),
    "Registered versions": models.versions,
    "How to read the figures": performance.methods,
}
