"""What the first screen, the methods and the card say of a study with folds."""

import re
from dataclasses import replace

import pytest

from cxrflow.audit.reuse import Reuse
from cxrflow.report.card import model_card
from cxrflow.report.cross_validation import which_to_quote
from cxrflow.report.methods import methods
from cxrflow.report.sections import sections_of


def folded(facts, name="test", tested=30, **split):
    """With five folds, and `tested` test patients in each class."""
    cohort = facts.evaluation.tables["cohort"].assign(patients=tested)
    if name != "test":
        cohort = cohort.assign(split=cohort["split"].replace({"test": "train", "train": "test"}))
    else:
        cohort = cohort[cohort["split"] == "test"]
    tables = facts.evaluation.tables | {"cohort": cohort}
    del tables["cohort_groups"]
    return replace(
        facts,
        evaluation=replace(facts.evaluation, about=facts.about | {"split": name}, tables=tables),
        params=facts.params | {"split": facts.params["split"] | {"folds": 5} | split},
        cross_validation={"auc": {"value": 0.74, "low": 0.63, "high": 0.83}, "patients": 300},
    )


def texts(facts):
    sections = sections_of(facts)
    shown = [sections[name] for name in ("Verdict", "Cohort", "Lineage")]
    return str(shown), methods(facts), model_card(facts)


@pytest.mark.parametrize("name", ["cross-validation", "validation"])
def test_without_a_test_set_there_is_no_word_of_one(facts, name):
    assert not re.findall(r"(?i)\btest\b", " ".join(texts(folded(facts, name, test=0))))


@pytest.mark.parametrize("name", ["test", "cross-validation", "validation"])
def test_the_cross_validated_auc_is_optimistic_only_if_something_was_chosen_on_it(facts, name):
    plain = folded(facts, name, test=0 if name == "cross-validation" else 0.2)
    about = plain.about | {"optimistic": ["the best ensemble"]}
    chosen = replace(plain, evaluation=replace(plain.evaluation, about=about))
    assert "0.740 (0.630 to 0.830)" in texts(plain)[0]
    assert not any("optimistic" in text for text in texts(plain))
    assert all("optimistic" in text for text in texts(chosen))


def test_each_model_is_a_use_of_a_cohort_without_a_test_set(facts):
    again = replace(folded(facts, "cross-validation", test=0), reuse=Reuse(3))
    assert "This cohort has been used for 3 models" in (screen := texts(again)[0])
    assert "optimistic" in screen


@pytest.mark.parametrize(
    ("study", "quoted"),
    [({}, "test"), ({"tested": 9}, "cross-validated"), ({"tested": 9, "kind": "site"}, "test")],
)
def test_the_auc_to_quote_follows_from_the_design(facts, study, quoted):
    assert which_to_quote(folded(facts, **study)).startswith(f"Quote the {quoted} AUC")
