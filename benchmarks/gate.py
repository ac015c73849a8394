"""How often the gate promotes a simulated candidate, by its true loss of AUC against staging."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cxrflow.audit.finding import PASS
from cxrflow.audit.gate import check_against_staged
from cxrflow.audit.settings import GateSettings
from cxrflow.evaluation.scored import Scored

RUNS, STAGED_AUC, CORRELATION, FOLDS = 300, 0.85, 0.8, 5


def passes(patients: int, folds: bool, loss: float, random: np.random.Generator) -> bool:
    """A third of the patients are positive, and each has one radiograph."""
    numbers = np.arange(patients)
    truth = (numbers % 3 == 0)[:, None]
    shared, *own = random.normal(size=(3, patients, 1))
    staged, candidate = (
        2**0.5 * ndtri(auc) * truth + CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * noise
        for auc, noise in zip((STAGED_AUC, STAGED_AUC - loss), own, strict=True)
    )
    rows = pd.DataFrame({"fold": (1 + numbers % FOLDS) * folds})
    scored = Scored("binary", ("no", "yes"), truth, candidate, numbers, rows)
    return check_against_staged(scored, staged, "1", GateSettings()).verdict == PASS


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for count, folded in ((30, False), (30, True), (100, True), (300, True), (1000, True)):
        shares = (
            np.mean([passes(count, folded, loss, generator) for _ in range(RUNS)])
            for loss in (0, 0.03, 0.05, 0.1, 0.2)
        )
        print(f"| {count}{', in folds' * folded} |", " | ".join(f"{s:.0%}" for s in shares), "|")
