"""How often cxrflow's 95% intervals hold the truth, and its tests reject a true null.

    python benchmarks/statistics_coverage.py [auc|rates|readers|groups] [--runs N]

Scores are binormal. A patient has one label and 1 + a geometric number of images (2.7 on average,
as in Zhang 2021), or one image where the correlation is shown as "-".
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from cxrflow.evaluation.readers import against_model
from cxrflow.evaluation.scored import Scored
from cxrflow.stats.auc import class_aucs, compare_auc, macro_auc, unpaired
from cxrflow.stats.bootstrap import Bootstrap
from cxrflow.stats.estimate import wald
from cxrflow.stats.measures import MEASURES, measure


def cohort(random, patients, correlation, share=0.5):
    """Each image's patient and label, and a function that draws unit noise for the images."""
    images = np.ones(patients, int) if correlation is None else random.geometric(1 / 2.7, patients)
    patient, shared = np.repeat(np.arange(patients), images), correlation or 0

    def noise():
        own = random.normal(size=len(patient))
        return shared**0.5 * random.normal(size=patients)[patient] + (1 - shared) ** 0.5 * own

    return patient, patient < share * patients, noise


def shift(area):
    return 2**0.5 * ndtri(area)


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def auc_run(random, patients, correlation, area, share, classes, mislabelled):
    patient, label, noise = cohort(random, patients, correlation, share)
    truth = label[:, None] if classes == 2 else np.eye(classes, dtype=bool)[patient % classes]
    # A mislabelled positive looks like a negative in every image: a tail that normal scores lack.
    looks = truth & (random.random(patients) >= mislabelled)[patient, None]
    scores = shift((area - mislabelled / 2) / (1 - mislabelled)) * looks
    scores += np.column_stack([noise() for _ in truth.T])
    default = macro_auc(truth, scores, patients=patient)
    return {
        "default": holds(default, area),
        "Obuchowski": holds(wald(default.value, default.variance), area),
        "DeLong": holds(wald(default.value, macro_auc(truth, scores).variance), area),
        "score used": default.method == "score",
    }


def rates_run(random, patients, correlation, rate):
    patient, label, noise = cohort(random, patients, correlation)
    calls = label == (noise() < ndtri(rate))
    (found,) = measure(label[:, None], calls[:, None], Bootstrap(patient, label.astype(int)))
    table = np.array([rate, 1 - rate, 1 - rate, rate])
    return {name: holds(found[name], MEASURES[name](*table)) for name in MEASURES}


def readers_run(random, patients, correlation, specificity):
    """A model and a reader who both have an AUC of 0.9, and whose errors correlate at 0.5."""
    patient, label, noise = cohort(random, patients, correlation)
    common = noise()
    model, reader = (shift(0.9) * label + 0.5**0.5 * (common + noise()) for _ in range(2))
    rows = pd.DataFrame(index=range(len(patient)))
    scored = Scored("binary", ("0", "1"), label[:, None], ndtr(model)[:, None], patient, rows)
    row = against_model(scored, reader > ndtri(specificity))
    return {
        "default rejects": row["p"] < 0.05,
        "McNemar rejects": row["p_mcnemar"] < 0.05,
        "interval holds 0": row["gain_low"] <= 0 <= row["gain_high"],
    }


def groups_run(random, patients, correlation, area, share):
    """Two equal models, and two equal groups: `share` of the patients against the rest."""
    patient, label, noise = cohort(random, patients, correlation)
    a, b = (shift(area) * label + noise() for _ in range(2))
    inside = patient % round(1 / share) == 0
    first, second = (
        class_aucs(label[own, None], a[own, None], patient[own])[0] for own in (inside, ~inside)
    )
    models = compare_auc(label, a, b, patients=patient)
    return {
        "paired rejects": models.p_value < 0.05,
        "paired interval holds 0": models.low <= 0 <= models.high,
        "unpaired rejects": unpaired(first, second).p_value < 0.05,
    }


STUDIES = {
    "auc": (
        auc_run,
        ("patients", "correlation", "area", "share", "classes", "mislabelled"),
        [
            (2000, 0.7, 0.92, 0.5, 2, 0),
            (2000, 0.7, 0.99, 0.5, 2, 0),
            (2000, 0.7, 0.999, 0.5, 2, 0),
            (2000, 0.7, 0.994, 0.5, 2, 0.01),
            (500, None, 0.97, 0.5, 2, 0.05),
            (500, 0.7, 0.92, 0.5, 2, 0),
            (500, None, 0.97, 0.5, 2, 0),
            (500, 0.7, 0.9, 0.1, 2, 0),
            (500, None, 0.8, 0.07, 2, 0),
            (144, None, 0.91, 0.5, 2, 0),
            (120, 0.7, 0.85, 0.5, 2, 0),
            (70, None, 0.75, 0.5, 2, 0),
            (40, None, 0.97, 0.5, 2, 0),
            (40, 0.7, 0.97, 0.5, 2, 0),
            (40, 0.7, 0.8, 0.5, 2, 0),
            (10, 0.7, 0.9, 0.5, 2, 0),
            (45, 0.7, 0.97, 0.5, 3, 0),
            (600, 0.7, 0.92, 0.5, 3, 0),
        ],
    ),
    "rates": (
        rates_run,
        ("patients", "correlation", "rate"),
        [(40, None, 0.97), (40, 0.7, 0.97), (40, 0.7, 0.8), (200, 0.7, 0.9), (600, 0.7, 0.85)],
    ),
    "readers": (
        readers_run,
        ("patients", "correlation", "specificity"),
        [
            (500, None, 0.85),
            (500, None, 0.96),
            (500, None, 0.55),
            (100, 0.7, 0.85),
            (40, None, 0.85),
        ],
    ),
    "groups": (
        groups_run,
        ("patients", "correlation", "area", "share"),
        [
            (1000, 0.7, 0.9, 0.25),
            (400, 0.7, 0.9, 0.05),
            (60, 0.7, 0.9, 0.33),
            (40, None, 0.97, 0.5),
        ],
    ),
}


def simulate(study, case, runs):
    random = np.random.default_rng(0)
    return 100 * pd.DataFrame([STUDIES[study][0](random, *case) for _ in range(runs)]).mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", nargs="?", choices=STUDIES)
    parser.add_argument("--runs", type=int, default=2000)
    args = parser.parse_args()
    for study in [args.study] if args.study else STUDIES:
        _, names, cases = STUDIES[study]
        results = pd.DataFrame([simulate(study, case, args.runs) for case in cases]).round(1)
        print(f"\n{study}: % of {args.runs} runs")
        print(pd.DataFrame(cases, columns=names).join(results).to_string(index=False, na_rep="-"))
