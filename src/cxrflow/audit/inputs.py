"""What the audits look at: a model, and held-out radiographs with its scores."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cxrflow.data.sampling import assign_folds, sample_balanced
from cxrflow.data.store import ImageStore
from cxrflow.evaluation.scored import Scored, rarest_class
from cxrflow.localization.settings import MapChoice
from cxrflow.models.contents import BATCH

if TYPE_CHECKING:
    from cxrflow.models.predictor import Predictor

FOLDS = 5
Probe = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From features and truths to learn on, and features to score, to a score for each class."""


@dataclass(frozen=True)
class AuditInputs:
    scored: Scored
    probe_train: Scored | None
    """Other patients, on whom a shortcut is learned. Without them it is cross-validated."""
    predictor: "Predictor"
    store: ImageStore
    choice: MapChoice

    def pixels(self, radiographs: Scored, label: str) -> Iterator[np.ndarray]:
        return self.store.batches(radiographs.rows["file_hash"].tolist(), BATCH, label)


def learn(
    probe: Probe, features: np.ndarray, scored: Scored, probe_train: Scored | None
) -> np.ndarray:
    """A probe's scores for patients it has not seen. In `features`, probe_train rows come last."""
    own, theirs = np.split(features, [len(scored.truth)])
    if probe_train:
        return probe(theirs, probe_train.truth, own)
    # Patients are dealt out class by class, so that no fold's share of positives marks it.
    _, first, patient = np.unique(scored.patients, return_index=True, return_inverse=True)
    folds = assign_folds(rarest_class(scored.targets)[first], FOLDS)[patient]
    scores = np.zeros(scored.truth.shape)
    for held in (folds == fold for fold in np.unique(folds)):
        scores[held] = probe(own[~held], scored.truth[~held], own[held])
    return scores


def sample(radiographs: Scored, most: int) -> Scored:
    """At most so many, by lot. Rare classes are kept whole for as long as possible."""
    return radiographs.take(sample_balanced(rarest_class(radiographs.targets), most))
