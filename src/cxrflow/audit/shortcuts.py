"""The one rule by which a shortcut could account for a result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cxrflow.audit.finding import FAIL, NOT_CHECKED, PASS, Finding
from cxrflow.evaluation.scored import Scored
from cxrflow.stats.auc import Auc, class_aucs, stratified_auc
from cxrflow.stats.estimate import UNDEFINED, Estimate, Floats, Ints

CHANCE = 0.5
# Shares of the model's margin over chance. benchmarks/controls.py holds them to the controls.
NEARLY_ALL = 0.9
MUCH = 0.5
MOST = 2 / 3
MOST_STRATA, PER_STRATUM = 10, 20


@dataclass(frozen=True)
class Shortcut:
    """How one thing other than the lungs predicts one class."""

    variable: str
    name: str
    alone: Auc
    model: Auc
    within: Auc | None
    """The model's AUC among radiographs that are alike in this thing."""
    enough: float = NEARLY_ALL
    """The share at which it accounts for the result, whatever the model does within strata."""

    def _share(self, auc: Auc) -> float:
        return (auc.value - CHANCE) / (self.model.value - CHANCE)

    @property
    def share(self) -> float:
        return self._share(self.alone)

    @property
    def accounts_for_it(self) -> bool:
        if self.alone.low <= CHANCE or self.share < MUCH:
            return False
        if self.share >= self.enough or self.within is None:
            return True
        return self.within.low <= CHANCE or self._share(self.within) < MOST

    def row(self, audit: str) -> dict[str, object]:
        return {
            "audit": audit,
            "class": self.name,
            "variable": self.variable,
            **self.alone.columns("auc"),
            **self.model.columns("model_auc"),
            **(self.within or UNDEFINED).columns("within"),
            "verdict": FAIL if self.accounts_for_it else PASS,
        }


def measure(
    scored: Scored,
    variable: str,
    guesses: Floats,
    strata: Ints | None = None,
    enough: float = NEARLY_ALL,
) -> Iterator[Shortcut]:
    """For each class that the model tells from chance. By default, strata go by the guess."""
    alone = class_aucs(scored.truth, guesses, scored.patients)
    for column, (name, model, own) in enumerate(zip(scored.names, scored.aucs, alone, strict=True)):
        if model and own and model.low > CHANCE:
            groups = _quantiles(guesses[:, column]) if strata is None else strata
            truth, scores = scored.truth[:, column], scored.scores[:, column]
            within = stratified_auc(truth, scores, scored.patients, groups)
            yield Shortcut(variable, name, own, model, within, enough)


def _quantiles(values: Floats) -> Ints:
    count = int(np.clip(len(values) // PER_STRATUM, 2, MOST_STRATA))
    edges = np.quantile(values, np.linspace(0, 1, count + 1)[1:-1])
    # Values equal to an edge get a stratum of their own, so that a guess of 0 or 1 is kept apart.
    tied = np.unique(edges[[np.count_nonzero(values == edge) > 1 for edge in edges]])
    return np.digitize(values, edges) + np.digitize(values, tied, right=True)


def judge(name: str, title: str, shortcuts: Sequence[Shortcut], advice: str) -> Finding:
    """The verdict, with the figures of the worst shortcut. Of equals, the first is named."""
    if not shortcuts:
        figure = "The model does not tell any class from chance, so there is no result to explain."
        return Finding(name, title, NOT_CHECKED, figure)
    worst = max(shortcuts, key=lambda one: (one.accounts_for_it, one.alone.low > CHANCE, one.share))
    within = "It divides the classes completely, so the model cannot be shown to know more."
    if worst.within:
        within = f"Among radiographs alike in this, the model has {written(worst.within)}."
    figure = (
        f'For "{worst.name}", {worst.variable} gives an AUC of {written(worst.alone)}, '
        f"against the model's {worst.model.value:.2f}. {within}"
    )
    if worst.accounts_for_it:
        return Finding(name, title, FAIL, figure, advice)
    return Finding(name, title, PASS, figure)


def written(estimate: Estimate, style: str = ".2f") -> str:
    return f"{estimate.value:{style}} ({estimate.low:{style}} to {estimate.high:{style}})"
