import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from cxrflow import InputError
from cxrflow.evaluation.files.calls import read_calls
from cxrflow.evaluation.readers import (
    against_model,
    kappa_rows,
    mcnemar,
    reader_auc_rows,
    reader_rows,
)


@pytest.fixture(scope="module")
def study(shared, read_reference):
    scored, _ = read_reference()
    return scored, read_calls(shared / "reference" / "calls.csv", scored)


@pytest.fixture
def read(tmp_path, binary):
    scored = binary([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], image_id=list("abcd"))

    def read(text):
        (tmp_path / "calls.csv").write_text(text)
        return scored, read_calls(tmp_path / "calls.csv", scored)

    return read


def test_the_matched_threshold_and_mcnemars_test_match_r(study, expected):
    ours = {
        "reader_sensitivity": "sensitivity",
        "reader_specificity": "specificity",
        "p_exact": "p_mcnemar",
        "p_corrected": "p_mcnemar_chi2",
    }
    rows = {row["reader"]: row for row in reader_rows(*study)}
    for reader, known in expected["readers"]["mcnemar"]["values"].items():
        for name in known.keys() - {"both", "neither", "chi2_corrected"}:
            assert rows[reader][ours.get(name, name)] == approx(known[name], rel=1e-9)
        assert rows[reader]["p"] >= known["p_exact"] - 1e-9


def test_the_pooled_readers_auc_matches_proc(study, expected):
    (row,) = reader_auc_rows(*study)
    for ours, theirs in (("auc", "reader_vote_count"), ("model_auc", "model")):
        known = expected["readers"]["auc"]["values"][theirs]
        found = [row[ours], row[f"{ours}_low"], row[f"{ours}_high"]]
        assert found == approx([known["auc"], *known["ci95"]], abs=1e-9)


def test_kappa_matches_scikit_learn(study, shared):
    calls = pd.read_csv(shared / "reference" / "calls.csv")
    wide = calls.pivot(index="image_id", columns="reader", values="call")
    rows = list(kappa_rows(*study))
    assert len(rows) == 3
    for row in rows:
        assert row["kappa"] == approx(cohen_kappa_score(wide[row["first"]], wide[row["second"]]))


def test_zhangs_mcnemar_tests_reproduce(papers):
    for row in papers["zhang_2021"]["mcnemar"]["rows"]:
        model, reader = row["model_true_positives"], row["reader_true_positives"]
        most = min(reader, row["n"] - model)
        found = mcnemar(model - reader + most, most)["p_mcnemar"]
        assert found == approx(row["largest_possible_exact_p"], rel=1e-6)


def test_an_equally_good_reader_is_seldom_called_different(binary):
    random, truth = np.random.default_rng(0), np.arange(300) < 150
    rows = pd.DataFrame(
        against_model(binary(truth, model, settings={"replicates": 200}), reader > 1.75)
        for model, reader in 1.8 * truth + random.normal(size=(200, 2, 300))
    )
    assert (rows.p < 0.05).mean() <= 0.07 < 0.15 < (rows.p_mcnemar < 0.05).mean()


def test_a_reader_who_agrees_on_every_image_still_gets_an_interval(binary):
    truth = np.arange(20) < 10
    row = against_model(binary(truth, truth), truth)
    assert row["p"] == 1
    assert row["gain_low"] < -0.2 < 0.2 < row["gain_high"]


def test_ratings_give_a_reader_their_own_curve(read):
    study = read("image_id,reader,rating\nd,A,5\na,A,1\nb,a,3\nc,A,3\n")
    (row,) = reader_auc_rows(*study)
    assert row["auc"] == roc_auc_score([0, 0, 1, 1], [1, 3, 3, 5])
    assert not list(reader_rows(*study))


def test_a_reader_who_saw_one_class_breaks_nothing(read):
    study = read("image_id,reader,call\na,A,No\nb,A,yes\nc,B,1\nb,B,0\n")
    first, _ = reader_rows(*study)
    assert (first["specificity"], first["note"]) == (0.5, "one class only")
    assert len(list(kappa_rows(*study))) == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("z,A,1", "unknown_image"),
        ("a,a,0", "repeated_row"),
        ("b,A,maybe", "unknown_label"),
        ("b,A,", "unknown_label"),
        ("b,,1", "missing_id"),
    ],
)
def test_a_bad_call_is_refused_with_its_row(read, row, cause):
    with pytest.raises(InputError, match=r"calls\.csv, row 3") as raised:
        read(f"image_id,reader,call\na,A,1\n{row}\n")
    assert raised.value.cause == cause
