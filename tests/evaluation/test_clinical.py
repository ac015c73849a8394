from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from cxrflow.evaluation.clinical import Development, clinical_tables
from cxrflow.evaluation.scored import Scored
from cxrflow.evaluation.settings import EvaluateSettings


def cohort(seed=0, years=10, count=200, **settings):
    """Positive patients are older by `years`; the score's errors are independent of age."""
    random, patients = np.random.default_rng(seed), np.arange(3 * count) // 3
    truth = (patients % 2 == 1)[:, None]
    scores = expit(truth + random.normal(size=truth.shape))
    rows = pd.DataFrame({"age": random.normal(50, 10, count)[patients] + years * truth[:, 0]})
    chosen = EvaluateSettings(**settings)
    return Scored("binary", ("no", "yes"), truth, scores, patients, rows, {}, chosen)


def aucs(scored, development=None):
    return {row["name"]: row["auc"] for row in clinical_tables(scored, development)[0]["clinical"]}


def test_two_independent_signs_are_better_combined():
    found = aucs(cohort())
    assert found["combined"] > max(found["model"], found["baseline"]) + 0.03


def test_a_studys_baseline_learns_nothing_from_its_test_patients():
    test, development = cohort(years=-10), cohort(seed=1)
    found = aucs(test, Development(development, development))
    assert found["baseline"] == pytest.approx(roc_auc_score(test.truth, test.rows.age))
    assert found["baseline"] < 0.3


def test_cross_validation_cannot_recognise_a_patient_from_their_other_radiographs():
    names = [f"test_{n}" for n in range(40)]
    scored = cohort(count=40, baseline=names)
    noise = np.random.default_rng(0).normal(size=(40, 40))[scored.patients]
    assert aucs(replace(scored, rows=pd.DataFrame(noise, columns=names)))["baseline"] < 0.75


def test_columns_of_text_and_of_numbers_with_gaps_are_used_but_never_shown():
    scored = cohort(baseline=["Doctor", "CRP", "age"])
    crp = scored.rows.age.map("{:.1f}".format).str.replace(".", ",")
    doctor = np.where(scored.truth[:, 0], "Dr Secret", "Dr Hidden")
    rows = pd.DataFrame({"doctor": doctor, "crp": crp.mask(scored.patients < 9, "NA")})
    tables, about = clinical_tables(replace(scored, rows=rows))
    assert (about["columns"], about["unusable"]) == (["doctor", "crp"], ["age"])
    assert "secret" not in f"{tables}{about}".lower()
    assert aucs(replace(scored, rows=rows[["crp"]]))["baseline"] > 0.7


def test_a_useless_baseline_is_not_put_below_chance():
    found = [aucs(cohort(seed, years=0, count=30))["baseline"] for seed in range(60)]
    assert np.mean(found) > 0.45
