"""cxrflow's bootstrap intervals against pROC's and scipy's, and a million rows end to end.

    python benchmarks/statistics_speed.py ../shared/reference/predictions.csv

Needs R with pROC (Debian: r-cran-proc). Everything runs on one thread, with 2,000 replicates and
the thresholds 0.4 and 0.6. Times leave out imports and reading the file, but for the million rows.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from cxrflow.stats.bootstrap import Bootstrap, percentiles
from cxrflow.stats.measures import RATES, measure
from cxrflow.stats.roc import replicate_aucs

THRESHOLDS = np.array([0.4, 0.6])
SCIPY = {"n_resamples": 2000, "method": "percentile", "batch": 100}
PROC = """
suppressMessages(library(pROC)); d <- read.csv(commandArgs(TRUE)[1])
r <- roc(d$label, d$score, levels = c(0, 1), direction = "<")
cat(min(replicate(3, system.time(ci.coords(r, x = c(0.4, 0.6), input = "threshold",
  ret = c("sensitivity", "specificity"), boot.n = 2000, progress = "none"))[["elapsed"]])))
"""


def our_rates(truth, scores, units):
    bootstrap = Bootstrap(units, truth.astype(int))
    return [measure(truth[:, None], scores[:, None] >= t, bootstrap, RATES) for t in THRESHOLDS]


def our_auc(truth, scores, units):
    return percentiles(replicate_aucs(truth, scores, Bootstrap(units, truth.astype(int))))


def scipy_rates(truth, scores, units):
    """Vectorised over replicates, on each unit's counts, with both thresholds in one draw."""

    def shares(images, *hits, axis):
        return np.array([one.sum(axis) for one in hits]) / images.sum(axis)

    for side in (truth, ~truth):
        unit = np.unique(units[side], return_inverse=True)[1]
        hits = [np.bincount(unit, scores[side] >= t) for t in THRESHOLDS]
        stats.bootstrap((np.bincount(unit), *hits), shares, paired=True, **SCIPY)


def scipy_auc(truth, scores, _):
    def area(positive, negative, axis):
        ranks = stats.rankdata(np.concatenate([positive, negative], axis), axis=axis)
        m, n = positive.shape[axis], negative.shape[axis]
        return (ranks[..., :m].sum(axis) - m * (m + 1) / 2) / (m * n)

    stats.bootstrap((scores[truth], scores[~truth]), area, **SCIPY)


def fastest(function, *arguments, runs=3):
    def once():
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def against_peers(path):
    table = pd.read_csv(path)
    data = table.label.to_numpy(bool), table.score.to_numpy()
    units = {"image": np.arange(len(table)), "patient": pd.factorize(table.patient_id)[0]}
    proc = float(subprocess.check_output(["Rscript", "-e", PROC, path], text=True))
    ranked = fastest(scipy_auc, *data, None)
    for name, unit in units.items():
        rates, area = (fastest(ours, *data, unit, runs=9) for ours in (our_rates, our_auc))
        for figure, ours, peer, theirs in (
            ("rates", rates, "pROC by image", proc),
            ("rates", rates, f"scipy by {name}", fastest(scipy_rates, *data, unit)),
            ("AUC", area, "scipy by image", ranked),
        ):
            print(
                f"{figure} by {name}: {ours * 1e3:.1f} ms; {peer}: {theirs * 1e3:.0f} ms; "
                f"{theirs / ours:.1f}x"
            )


def million_rows(folder):
    random, rows, patients = np.random.default_rng(0), 1_000_000, 400_000
    patient = random.integers(patients, size=rows)
    label = patient % 2
    logit = (
        2 * label - 1 + 0.8 * random.normal(size=patients)[patient] + random.normal(0, 0.6, rows)
    )
    pd.DataFrame(
        {
            "image_id": np.char.add("i", np.arange(rows).astype(str)),
            "patient_id": np.char.add("p", patient.astype(str)),
            "label": label,
            "score": 1 / (1 + np.exp(-logit)),
            "vendor": random.choice(["V1", "V2", "V3", "V4"], rows),
            "site": random.choice(list("ABCDE"), rows),
            "sex": random.choice(["F", "M"], patients)[patient],
            "age": random.integers(18, 95, patients)[patient],
        }
    ).to_csv(folder / "million.csv", index=False)
    start = time.perf_counter()
    command = subprocess.Popen(
        [sys.executable, "-m", "cxrflow", "evaluate", "million.csv"], cwd=folder
    )
    _, status, usage = os.wait4(command.pid, 0)
    print(
        f"A million rows, report included: {time.perf_counter() - start:.1f} s, "
        f"{usage.ru_maxrss / 2**20:.2f} GiB at most, exit status {status}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("predictions")
    with threadpool_limits(1):
        against_peers(parser.parse_args().predictions)
    with tempfile.TemporaryDirectory() as scratch:
        million_rows(Path(scratch))
