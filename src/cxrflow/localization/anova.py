"""Whether groups of values differ: one-way ANOVA, its assumptions, and the test without them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats

from cxrflow.stats.estimate import Floats

LEVEL = 0.05


def residuals(groups: Sequence[Floats]) -> Floats:
    return np.concatenate([group - group.mean() for group in groups])


def quantile_rows(groups: Sequence[Floats]) -> list[dict[str, float]]:
    """A normal Q-Q plot of the residuals: each one's normal quantile, and the fitted line."""
    (quantiles, ordered), (slope, offset, _) = stats.probplot(residuals(groups))
    return [
        {"quantile": quantile, "residual": residual, "line": slope * quantile + offset}
        for quantile, residual in zip(quantiles, ordered, strict=True)
    ]


def compare_groups(groups: Sequence[Floats]) -> list[dict[str, Any]]:
    """A row for each test; `applies` marks the one to read. Empty if no group varies."""
    if len(groups) < 2 or not any(np.ptp(group) > 1e-12 for group in groups):
        return []
    between, within = len(groups) - 1, sum(map(len, groups)) - len(groups)
    with warnings.catch_warnings(action="ignore"):
        tests = {
            "Shapiro-Wilk": (stats.shapiro(residuals(groups)), ""),
            "Levene": (stats.levene(*groups, center="median"), f"{between}, {within}"),
            "ANOVA": (stats.f_oneway(*groups), f"{between}, {within}"),
            "Kruskal-Wallis": (stats.kruskal(*groups), f"{between}"),
        }
    assumed = all(tests[name][0].pvalue > LEVEL for name in ("Shapiro-Wilk", "Levene"))
    return [
        {
            "test": name,
            "statistic": float(result.statistic),
            "df": df,
            "p": float(result.pvalue),
            "applies": name == ("ANOVA" if assumed else "Kruskal-Wallis"),
        }
        for name, (result, df) in tests.items()
    ]
