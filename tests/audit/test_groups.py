"""Every vendor, site and source is judged, however many the report's tables have room for."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cxrflow.audit import groups as weakest
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.settings import EvaluateSettings
from cxrflow.evaluation.tables import evaluate
from cxrflow.report.figures.catalog import FIGURES, draw_figures


def audit_groups(scored):
    return weakest.audit_groups(SimpleNamespace(scored=scored))


def draw(column, inverted, groups=13):
    """Groups of 100 patients, and the last of 90. The score is upside down in the `inverted`."""
    group = np.arange(100 * groups - 10) // 100
    truth = np.arange(len(group)) % 2 == 0
    signal = np.where(np.isin(group, inverted), -3, 3) * truth
    scores = signal + np.random.default_rng(0).normal(size=len(group))
    rows = pd.DataFrame({column: [f"G{number:02}" for number in group]})
    arrays = truth[:, None], scores[:, None], np.arange(len(group))
    return Scored("binary", ("no", "yes"), *arrays, rows, {}, EvaluateSettings(replicates=200))


@pytest.mark.parametrize("column", ["site", "vendor", "source"])
@pytest.mark.parametrize("groups", [13, 40])
def test_the_smallest_of_many_groups_is_judged(column, groups):
    finding = audit_groups(draw(column, [groups - 1], groups))
    assert finding.verdict == "fail" and f'{column} "G{groups - 1}"' in finding.figure
    assert audit_groups(draw(column, [], groups)).verdict == "pass"


def test_every_failing_group_is_named_and_so_are_radiographs_without_one():
    scored = draw("site", [3, 12])
    scored.rows["site"] = scored.rows["site"].replace("G03", "")
    figure = audit_groups(scored).figure
    assert 'site "G12"' in figure and 'site "(not recorded)"' in figure


def test_the_report_shows_a_failing_site_beyond_its_twelve_largest(monkeypatch):
    figures = {name: FIGURES[name] for name in ("forest", "subgroup_rocs")}
    monkeypatch.setattr("cxrflow.report.figures.catalog.FIGURES", figures)
    evaluation = evaluate(draw("site", [14], 15), split="test")
    table = evaluation.tables["subgroups"].set_index("group")
    assert list(table.index[-3:]) == ["G11", "G14", "(smaller groups)"]
    assert table.auc["G14"] < 0.1 and table.images["(smaller groups)"] == 200
    assert set(draw_figures(evaluation)) == set(figures)
