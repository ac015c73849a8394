import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss as sklearn_log_loss
from sklearn.metrics import roc_auc_score

from cxrflow import InputError
from cxrflow.data.cohort.phases import PhaseData
from cxrflow.evaluation.ensembles import form_ensembles, require_varied
from cxrflow.models.rules import RULES
from cxrflow.stats.likelihood import fit_weights, log_loss
from cxrflow.training.predictions import prediction_rows
from cxrflow.training.settings import EnsembleSettings


@pytest.mark.parametrize("count", [3, 5, 7])
def test_ensembles_match_the_reference(shared, count):
    table = pd.read_csv(shared / "reference" / "members.csv")
    reference = json.loads((shared / "reference" / "expected.json").read_text())
    expected = reference["ensembles"]["values"][f"first_{count}"]
    positive = table.filter(like="member_").to_numpy().T[:count]
    scores, targets = np.stack([1 - positive, positive], -1), np.eye(2, dtype=bool)[table.label]
    weights = fit_weights(scores, targets, "binary")

    def auc(rule, weights=None):
        return roc_auc_score(table.label, RULES[rule](scores, weights, "binary")[:, 1])

    assert weights == pytest.approx(expected["weights"], abs=0.02)
    weighted = RULES["weighted"](scores, weights, "binary")
    assert log_loss(weighted, targets, "binary") == pytest.approx(expected["log_loss"], abs=1e-5)
    assert auc("weighted", weights) == pytest.approx(expected["auc_weighted"], abs=1e-3)
    assert auc("mean") == pytest.approx(expected["auc_mean"], abs=1e-9)
    assert auc("quadratic_mean") == pytest.approx(expected["auc_quadratic_mean"], abs=1e-9)
    assert auc("vote") == pytest.approx(expected["auc_vote_fraction"], abs=1e-9)
    majority = RULES["vote"](scores, None, "binary")[:, 1] > 0.5
    assert (majority == table.label).mean() == pytest.approx(expected["accuracy_majority_call"])


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_fitted_weights_do_no_worse_than_any_member(seed, members):
    random = np.random.default_rng(seed)
    scores, classes = random.dirichlet([1, 1, 1], (members, 30)), np.arange(30) % 3
    weights = fit_weights(scores, np.eye(3, dtype=bool)[classes], "multiclass")
    mixed = sklearn_log_loss(classes, RULES["weighted"](scores, weights, "multiclass"))
    assert mixed <= min(sklearn_log_loss(classes, own) for own in scores) + 1e-6


def test_members_are_ranked_and_the_ensemble_picked_on_validation_scores():
    targets, random = np.eye(2, dtype=bool)[np.arange(16) % 2], np.random.default_rng(0)
    rows = pd.DataFrame({"file_hash": range(16), "patient_group": range(16)}).astype(str)
    validation, right = PhaseData("main", "binary", ("a", "b"), rows, targets), targets * 0.2 + 0.4
    scores = {"noise": random.dirichlet([1, 1], len(right)), "wrong": 1 - right, "right": right}
    table = pd.concat(prediction_rows(name, rows.file_hash, scores[name], "ab") for name in scores)
    settings = EnsembleSettings(top=[1, 7, "all"], rules=["mean"])
    shuffled = table.sample(frac=1, random_state=0)
    best, other = form_ensembles(shuffled, list(scores), validation, settings)
    assert (best.name, best.members) == ("mean-of-top-1", ["right"])
    assert (other.name, other.members) == ("mean-of-all-3", ["right", "noise", "wrong"])


def test_an_ensemble_with_one_answer_for_all_is_refused():
    require_varied(np.array([[0.4, 0.6], [0.5, 0.5]]))
    with pytest.raises(InputError, match="same score"):
        require_varied(np.array([[0.4, 0.6], [0.4, 0.6]]))
