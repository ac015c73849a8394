from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from cxrflow import InputError
from cxrflow.evaluation.scored import Scored
from cxrflow.review.comparison import Version, changed_params, compare_versions
from cxrflow.stats.auc import compare_auc

RANDOM = np.random.default_rng(0)
PATIENTS = np.arange(200) // 2
TRUTH = PATIENTS % 2 == 0
WEAK, STRONG = (shift * TRUTH + RANDOM.normal(size=200) for shift in (0.5, 2))


def version(scores, rows=None, truth=TRUTH, classes=("no", "yes"), task="binary", fold=0):
    table = pd.DataFrame({"file_hash": [f"h{n}" for n in range(200)], "fold": fold})
    whole = Scored(task, classes, truth.reshape(200, -1), scores.reshape(200, -1), PATIENTS, table)
    return Version("v", whole if rows is None else whole.take(rows), {})


def test_radiographs_are_paired_whatever_their_order_and_the_others_are_counted():
    mended = TRUTH ^ (np.arange(200) < 24) & (np.arange(200) >= 20)
    result = compare_versions(
        version(WEAK, np.arange(190)), version(STRONG, RANDOM.permutation(180) + 20, mended)
    )
    counts = [result[key] for key in ("images", "patients", "only_a", "only_b", "relabelled")]
    assert counts == [166, 83, 20, 10, 4]
    truth, weak, strong, patients = (x[24:190] for x in (TRUTH, WEAK, STRONG, PATIENTS))
    gain = roc_auc_score(truth, strong) - roc_auc_score(truth, weak)
    assert result["difference"]["value"] == pytest.approx(gain)
    assert result["p"] == pytest.approx(compare_auc(truth, strong, weak, patients=patients).p_value)


def test_a_version_does_not_differ_from_itself_with_its_classes_in_another_order():
    truth = np.eye(3, dtype=bool)[PATIENTS % 3]
    scores = truth + RANDOM.normal(size=truth.shape)
    a = version(scores, None, truth, ("a", "b", "c"), "multiclass", PATIENTS % 5 + 1)
    turned = {"truth": truth[:, ::-1], "scores": scores[:, ::-1], "classes": ("c", "b", "a")}
    result = compare_versions(a, replace(a, validation=replace(a.validation, **turned)))
    assert (result["difference"]["value"], result["p"]) == (0, 1)
    assert [own["difference"]["value"] for own in result["classes"].values()] == [0, 0, 0]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (version(STRONG, classes=("no", "maybe")), "other_classes"),
        (version(STRONG, classes=("yes", "no")), "other_classes"),
        (version(STRONG, truth=PATIENTS % 3 == 0), "other_labels"),
        (version(STRONG, np.arange(12)), "too_few_patients"),
        (version(STRONG, np.arange(0)), "too_few_patients"),
    ],
)
def test_versions_that_cannot_be_compared_are_refused(other, cause):
    with pytest.raises(InputError) as refusal:
        compare_versions(version(WEAK), other)
    assert refusal.value.cause == cause


def test_only_the_params_that_differ_are_named_as_dvc_would_set_them():
    a = {"train": {"backbones": [{"name": "x", "members": 1}], "size": 1}, "views": ["PA"]}
    b = {"train": {"backbones": [{"name": "y", "members": 1}], "size": 1}, "views": ["AP"], "n": 2}
    assert changed_params(a, b) == {
        "train.backbones.0.name": {"a": "x", "b": "y"},
        "views": {"a": ["PA"], "b": ["AP"]},
        "n": {"a": None, "b": 2},
    }
