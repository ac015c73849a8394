import re
from dataclasses import asdict, replace

import pytest

from cxrflow.audit.finding import Finding
from cxrflow.audit.reuse import Reuse
from cxrflow.report.blocks import Banner, Table
from cxrflow.report.card import model_card
from cxrflow.report.facts import Facts
from cxrflow.report.page import render
from cxrflow.report.sections import sections_of


def outcome(facts):
    return sections_of(facts)["Verdict"][0]


def test_a_clean_promotion_is_green(facts):
    assert outcome(facts) == Banner("Promoted to staging", ["It passed."], "good")


@pytest.mark.parametrize("promoted", [True, False])
@pytest.mark.parametrize("override", [None, "For teaching"])
def test_a_failed_audit_is_red_and_named_whatever_the_gate_did(overridden, promoted, override):
    promotion = overridden.promotion | {"promoted": promoted, "override": override}
    banner = outcome(replace(overridden, promotion=promotion))
    assert banner.tone == "bad"
    assert any("Lungs hidden" in line and "Mask it." in line for line in banner.lines)
    assert ("override" in banner.title) == bool(promoted and override)


def test_a_refusal_names_the_gates_failed_check_and_what_stays_in_staging(facts):
    floor = asdict(Finding("floor", "The floor", "fail", "0.58 is under 0.6."))
    refusal = facts.promotion | {"promoted": False, "staging": "1", "checks": [floor]}
    banner = outcome(replace(facts, promotion=refusal))
    assert (banner.title, banner.tone) == ("Not promoted", "bad")
    assert banner.lines[1:] == [
        "Failed: The floor. 0.58 is under 0.6.",
        "Version 1 is in staging (the default for predictions).",
    ]


def test_a_reused_test_set_is_called_optimistic(facts):
    assert "optimistic" not in render(facts)
    assert "used for 4 models" in (page := render(replace(facts, reuse=Reuse(4))))
    assert "optimistic" in page


def test_a_shortcut_shows_its_failing_class_even_if_another_has_a_higher_auc(overridden):
    tables = (block for block in sections_of(overridden)["Audits"] if isinstance(block, Table))
    (row,) = next(table for table in tables if "no pixels" in table.caption).rows
    assert (row[1], *row[-2:]) == (overridden.about["classes"][1], "n/a", "fail")


def test_external_results_stand_beside_internal_ones(external):
    banner, _, table, *_ = sections_of(external)["Verdict"]
    internal = external.internal.about["headline"]["auc"]["value"]
    (row,) = (row for row in table.rows if row[0] == "AUC")
    assert table.header[1:] == ["Internal (test)", "External"]
    assert (row[1][:5], row[2]) == (f"{internal:.3f}", "0.610 (0.520 to 0.700)")
    assert "frozen" in banner.lines[0]
    assert "promoted" not in render(external).lower()
    assert "not available for comparison" in render(replace(external, internal=None))


def test_a_table_of_scores_gets_no_verdict(facts):
    evaluation = replace(facts.evaluation, about=facts.about | {"split": ""})
    sections = list(sections_of(Facts("scores", evaluation)))
    assert sections == ["Summary", "Cohort", "Performance", "Subgroups", "Methods", "Appendix"]


def test_a_table_spells_out_the_abbreviations_in_its_headings_and_no_others(facts):
    tables = [block for block in sections_of(facts)["Performance"] if isinstance(block, Table)]
    (agreement,) = (table for table in tables if "MCC" in table.header)
    assert "MCC = Matthews correlation coefficient" in agreement.note
    assert "NPV" not in agreement.note


def test_the_report_and_the_card_use_none_of_the_codes_own_words(overridden, external):
    reused = replace(overridden, reuse=Reuse(4, other_splits=1, on_other_splits=2, refusals=1))
    text = re.sub(r"<style>.*</style>|<[^>]*>", " ", render(reused) + render(external), flags=re.S)
    dialect = r"\b(?:judged?|sides?|candidates?|served|digests?)\b"
    assert not re.findall(dialect, text + model_card(reused), re.I)
