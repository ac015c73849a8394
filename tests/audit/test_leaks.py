"""Which held-out rows count as leaked, and the two overlap audits' verdicts on them."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.audit.leaks import folds_not_held_out, internal_leaks, leaked_pictures, split_digest
from cxrflow.audit.overlap import audit_patient_overlap, audit_picture_overlap
from cxrflow.data.duplicates.fingerprints import FINGERPRINT
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.splits import SPLITS, TEST, TRAIN, VALIDATION

LEAKING = {(TRAIN, VALIDATION), (TRAIN, TEST), (VALIDATION, TEST)}
"""A patient's split in an earlier study, and in this one."""


def table(splits):
    ids = [f"p{number}" for number in range(len(splits))]
    columns = dict.fromkeys(["patient_id", "patient_group", "picture"], ids)
    return pd.DataFrame({"split": splits, "fold": 0, **columns})


def fingerprints(rows):
    found = np.zeros(len(rows), FINGERPRINT)
    found["digest"] = rows.index + 1
    return found


def model_of(split):
    used = split[split.split != TEST]
    trained = (used.split == TRAIN).to_numpy()
    own = TrainingFingerprints.of(fingerprints(used), trained, split_digest(split))
    return TrainingFingerprints.join([own])


def verdicts(leaks):
    inputs = SimpleNamespace(leaks=leaks, external=False)
    return audit_picture_overlap(inputs).verdict, audit_patient_overlap(inputs).verdict


@given(st.lists(st.tuples(st.sampled_from(SPLITS), st.sampled_from(SPLITS)), max_size=12))
def test_ids_and_fingerprints_find_the_same_leaks(moves):
    moves = [(TRAIN, TRAIN), (TEST, TEST), *moves]
    earlier, rows = map(table, zip(*moves, strict=True))
    held_out = rows[rows.split != TRAIN]
    expected = [move in LEAKING for move in moves if move[1] != TRAIN]
    assert list(leaked_pictures(held_out, fingerprints(held_out), model_of(earlier))) == expected
    assert list(internal_leaks(held_out, rows, [earlier], None, None).by_patient) == expected


def test_overlap_passes_only_if_every_earlier_study_could_be_compared():
    rows, earlier = table([TRAIN, VALIDATION, TEST]), table([TRAIN, TEST, TEST])
    held_out = rows[1:]

    def leaks(splits, reused):
        return internal_leaks(held_out, rows, splits, reused, fingerprints(held_out))

    assert verdicts(leaks([earlier], model_of(earlier))) == ("pass", "pass")
    assert verdicts(leaks([], model_of(earlier))) == ("pass", "not checked")
    unknown = leaks([earlier], TrainingFingerprints.unknown())
    assert verdicts(unknown) == ("not checked", "not checked")
    one = np.array([False, True])
    assert verdicts(replace(unknown, by_picture=one, by_patient=one)) == ("fail", "fail")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(1, 3)), min_size=1))
def test_a_patient_or_a_picture_in_two_folds_fails_its_audit(drawn):
    rows = pd.DataFrame(drawn, columns=["picture", "patient_id", "fold"])
    rows = rows.assign(split=VALIDATION, patient_group=rows.patient_id)
    expected = (
        "fail" if any(a[at] == b[at] and a[2] != b[2] for a in drawn for b in drawn) else "pass"
        for at in (0, 1)
    )
    assert verdicts(internal_leaks(rows, rows, [], None, None)) == tuple(expected)


def test_a_fold_is_followed_through_every_phase_that_its_members_start_from():
    jobs = {
        "a": {"kind": "pretraining", "phase": "first", "parent": "imagenet"},
        "b": {"kind": "pretraining", "phase": "second", "parent": "a", "fold": 1},
        "c": {"kind": "member", "phase": "last", "parent": "b", "fold": 1},
        "d": {"kind": "member", "phase": "last", "parent": "b", "fold": 2},
    }
    assert folds_not_held_out(jobs) == {("first", 1), ("first", 2), ("second", 2)}
