import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from cxrflow.evaluation.scored import MOST_LIKELY, Scored, likeliest
from cxrflow.report.review import Case, validation_page
from cxrflow.review.mistakes import each_label_in_turn, rank_labels, rank_mistakes


def scored(task, truth, scores, labels=None):
    truth, scores = (np.reshape(x, (len(x), -1)) for x in (np.array(truth, bool), scores))
    ids = [f"i{n}" for n in range(len(truth))]
    rows = pd.DataFrame({"image_id": ids, "patient_id": ids, "path": ids})
    rows["label"] = labels or [str(row.astype(int)) for row in truth]
    classes = ("a", "b") if task == "binary" else ("a", "b", "c")
    calls = {MOST_LIKELY if task == "multiclass" else "point": likeliest(scores, task)}
    return Scored(task, classes, truth, scores, np.arange(len(truth)), rows, calls)


@settings(max_examples=12, derandomize=True, deadline=None)
@given(st.sampled_from(["binary", "multiclass", "multilabel"]), st.integers(0, 1000))
def test_a_good_model_ranks_the_flipped_labels_first_and_lists_every_radiograph(task, seed):
    random = np.random.default_rng(seed)
    truth = np.eye(3, dtype=bool)[random.integers(3, size=200)]
    logits = 8 * truth - 4 + random.normal(0, 0.5, truth.shape)
    scores = special.softmax(logits, axis=1) if task == "multiclass" else special.expit(logits)
    if task == "binary":
        truth, scores = truth[:, :1], scores[:, :1]
    flipped = random.permutation(200)[:10]
    truth[flipped] = ~truth[flipped] if task == "binary" else np.roll(truth[flipped], 1, axis=1)
    table = rank_labels(scored(task, truth, scores))
    assert sorted(table.index) == list(range(200)) and list(table["rank"]) == list(range(1, 201))
    assert set(table.index[:10]) == set(flipped) == set(table.index[table.mistake == 1])
    assert set() < set(table.index[table.likely_wrong == 1]) <= set(flipped)


def test_a_score_for_a_low_prevalence_does_not_put_every_positive_in_doubt():
    truth = np.arange(200) % 2 == 0
    logits = 4 * truth - 2 + np.random.default_rng(0).normal(0, 1, 200)
    table = rank_labels(scored("binary", truth, special.expit(logits - 4)))
    assert 5 <= truth[table.index[:20]].sum() <= 15


def test_a_model_that_knows_nothing_calls_no_label_likely_wrong():
    random = np.random.default_rng(0)
    table = rank_labels(scored("binary", random.random(300) < 0.1, random.random(300)))
    assert table.mistake.any() and not table.likely_wrong.any()


def test_test_mistakes_come_most_confident_first_and_with_no_verdict_on_the_label():
    labels = ["b", "a", "a", "b", "a"]
    table = rank_mistakes(scored("binary", [1, 0, 0, 1, 0], [0.4, 0.9, 0.1, 0.8, 0.7], labels))
    assert list(table.image_id) == ["i1", "i4", "i0"]
    assert list(table) == ["image_id", "patient_id", "path", "label", "scored_class", "score"]
    assert list(each_label_in_turn(table, 2).image_id) == ["i1", "i0"]


def test_a_multiclass_mistake_names_the_class_that_the_model_chose():
    table = rank_mistakes(scored("multiclass", [[1, 0, 0]], [[0.2, 0.3, 0.5]]))
    assert (table.scored_class[0], table.score[0]) == ("c", pytest.approx(0.5))


def test_a_users_text_stays_text_on_the_page():
    row = dict.fromkeys(["label", "scored_class", "patient_id", "path"], "<u>x</u>")
    case = Case(
        row | {"score": 0.5, "rank": 1}, np.zeros((8, 8), np.uint8), np.eye(4, dtype="f"), 1
    )
    page = validation_page([case], [], {"images": 1, "likely_wrong": 1, "mistakes": 0}, folds=True)
    assert "<u>" not in page and page.count("&lt;u&gt;x") == 4
