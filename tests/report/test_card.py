import html
import re
from dataclasses import asdict, replace

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from cxrflow.audit.finding import Finding
from cxrflow.evaluation.candidates import threshold_rows
from cxrflow.evaluation.decision import Decision
from cxrflow.report.card import model_card

OWN_TAGS = {"h1", "h2", "p", "strong", "ul", "li"}


def with_classes(facts, names):
    rows = pd.DataFrame({"class": names}).assign(auc=0.8, auc_low=0.7, auc_high=0.9)
    tables, about = facts.evaluation.tables | {"classes": rows}, facts.about | {"classes": names}
    return replace(facts, evaluation=replace(facts.evaluation, about=about, tables=tables))


def test_the_card_gives_the_figures_the_failure_and_the_notice(overridden):
    card, auc = model_card(overridden), overridden.about["headline"]["auc"]
    assert "AUC {value:.3f} ({low:.3f} to {high:.3f})".format(**auc) in card
    assert "Test: 180 radiographs of 90 patients." in card
    assert "Lungs hidden: **FAIL**" in card
    assert card.index("For research use. Not a medical device.") < card.index("1 audit failed")


@pytest.mark.parametrize(
    ("rule", "score"), [({"threshold": 0.4}, "uncalibrated score"), ({"sensitivity": 0.9}, "score")]
)
def test_the_card_says_which_score_a_threshold_is_on(facts, rule, score):
    points = {"high_sensitivity": {"rule": rule, "thresholds": [0.4]}}
    decision = Decision(classes=("a", "b"), task="binary", calibration=None, points=points)
    facts = with_classes(facts, ["a", "b"])
    facts.about["task"] = "binary"
    facts.evaluation.tables["thresholds"] = pd.DataFrame(threshold_rows(decision))
    assert f"High sensitivity ({score} of 0.4 or more)" in model_card(facts)


@pytest.mark.parametrize(
    "name",
    [
        *("<b>x</b>", "**x**", "_x_", "[a](b)", "![a](b)", "`x`", "# x", "1. x", "- x", "> x"),
        *("~~x~~", "a\\*b", "&amp;", "$x$", "=1+1", "$(ls); a|b", "x\n\n## y", "<a:b>"),
    ],
)
def test_a_class_name_renders_as_it_was_typed(overridden, name):
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    page = markdown.render(model_card(with_classes(overridden, [name, "other"])))
    assert set(re.findall(r"<(\w+)", page)) == OWN_TAGS
    assert f"<li>{' '.join(name.split())}: AUC 0.800" in html.unescape(page)


@pytest.mark.parametrize("text", ["Atelectasis", "<*&" * 500, "word " * 500])
def test_the_largest_card_fits_and_keeps_every_verdict_and_limit(facts, text):
    facts = with_classes(facts, [f"{n}{text}" for n in range(200)])
    headline = facts.about["headline"]
    rates = headline["operating_points"]["high_sensitivity"]
    points = {f"point_{n}" * 9: rates for n in range(50)}
    facts.about.update(split="validation", headline=headline | {"operating_points": points})
    audits = [asdict(Finding("a", text, "fail", text, text))] * 7
    card = model_card(replace(facts, title=text, audits=audits))
    assert len(card) < 4800
    assert card.count("**FAIL**") == 7
    assert card.endswith("It must not guide a patient's care.\n")
