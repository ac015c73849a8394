"""The radiographs that go out to readers, under names that give nothing away."""

import hashlib

import numpy as np

from cxrflow.data.sampling import stratified_order
from cxrflow.evaluation.scored import rarest_class
from cxrflow.stats.estimate import Bools, Ints

BLIND = "case-"


def blind_name(image_id: str) -> str:
    """A name that shows nothing of the radiograph and sorts at random. It needs no key file."""
    return BLIND + hashlib.sha256(image_id.encode()).hexdigest()[:12]


def choose_reading_set(targets: Bools, patients: Ints, size: int, seed: int) -> Ints:
    """At most `size` images, one per patient, as many of each class as of any other."""
    shuffled = np.random.default_rng(seed).permutation(len(patients))
    kind = rarest_class(targets)
    # A patient in two classes goes to the rarer.
    order = shuffled[np.argsort(np.bincount(kind)[kind[shuffled]], kind="stable")]
    free = np.zeros(len(patients), bool)
    free[order[np.unique(patients[order], return_index=True)[1]]] = True
    images, ranks = stratified_order(kind, shuffled[free[shuffled]])
    counts = np.unique(kind[images], return_counts=True)[1]
    return images[ranks < min(size // len(counts), *counts)]
