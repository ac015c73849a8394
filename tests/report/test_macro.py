"""A macro mean that leaves classes out says so wherever it is shown."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cxrflow.cli import main
from cxrflow.evaluation.results import Evaluation
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.settings import EvaluateSettings
from cxrflow.evaluation.tables import evaluate
from cxrflow.report.card import model_card
from cxrflow.report.facts import Facts
from cxrflow.report.macro import auc_line
from cxrflow.report.sections import sections_of

CLASSES = (*(f"finding{letter}" for letter in "abcdefghijkl"), "hernia", "fibrosis")


@pytest.fixture
def scored(monkeypatch):
    """Fourteen classes, the last two without a case."""
    monkeypatch.setattr("cxrflow.report.figures.catalog.FIGURES", {})
    random = np.random.default_rng(0)
    truth = random.random((60, 14)) < [0.4] * 12 + [0, 0]
    scores, rows = (truth + 2 * random.random(truth.shape)) / 3, pd.DataFrame(index=range(60))
    settings = EvaluateSettings(replicates=200)
    return Scored("multilabel", CLASSES, truth, scores, np.arange(60), rows, {}, settings)


@pytest.mark.parametrize("stored", [False, True])
def test_the_first_screen_card_and_console_say_12_of_14_and_which(scored, stored, tmp_path):
    evaluation = evaluate(scored, split="test")
    if stored:
        evaluation.save(tmp_path / "evaluation")
        evaluation = Evaluation.load(tmp_path / "evaluation")
    facts = Facts("study", evaluation)
    assert "12 of 14 classes (not hernia and fibrosis), on 60 " in auc_line(evaluation)
    banner = sections_of(facts)["Verdict"][0]
    assert "12 of 14 classes" in banner.title
    assert "findingl" in banner.lines[0] and "hernia" not in banner.lines[0]
    for text in (
        banner.lines[1],
        model_card(facts),
    ):
        assert "12 of 14 classes" in text and "case: hernia and fibrosis." in text


def test_an_external_validation_says_which_cohort_lacks_a_class(scored):
    own = evaluate(scored, split="test")
    truth = scored.truth.copy()
    truth[:5, 12] = True
    other = evaluate(replace(scored, truth=truth), split="external")
    note = sections_of(Facts("elsewhere", other, internal=own))["Verdict"][2].note
    assert "12 of 14 classes. Left out, as the test" in note
    assert "13 of 14 classes. Left out, as the external" in note


def test_the_evaluate_command_counts_the_classes_in_its_mean(scored, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(scored.scores, columns=CLASSES).add_prefix("score_")
    labels = ["|".join(np.array(CLASSES)[own]) or "none" for own in scored.truth]
    table.assign(label=labels).to_csv("scores.csv", index=False)
    assert main(["evaluate", "scores.csv", "--json"]) == 0
    printed = capsys.readouterr()
    assert "12 of 14 classes" in printed.err and "hernia" in printed.err
    assert [json.loads(printed.out)[key] for key in ("classes_averaged", "classes")] == [12, 14]


def test_a_mean_over_every_class_has_no_such_note(facts):
    assert "of 3 classes" not in str(sections_of(facts)["Verdict"]) + model_card(facts)
