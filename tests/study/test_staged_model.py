"""Which of the staged version's members may score a patient."""

import numpy as np
import pandas as pd
import pytest

from cxrflow.data.duplicates.fingerprints import FINGERPRINT
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.study.history.staged_model import TRAINED, untrained_folds

PATIENTS = pd.Series(["a", "a", "b", "b", "c", "d", "new"])


def prints(count):
    found = np.zeros(count, FINGERPRINT)
    found["digest"] = 1 + np.arange(count)
    return found


@pytest.mark.parametrize(
    ("staged", "candidate", "expected"),
    [
        # b was two patients then, c trained every member, and d only guided choices.
        ([2, 2, 1, 3, 0, 0], [1, 1, 1, 2, 4], [2, TRAINED, TRAINED, 2, 1]),
        ([2, 2, 1, 3, 0, 0], 0, [2, TRAINED, TRAINED, 0, 0]),
        (0, [1, 1, 1, 2, 4], [TRAINED, TRAINED, TRAINED, 0, 0]),
    ],
)
def test_a_patient_is_scored_only_by_members_that_trained_on_none_of_their_pictures(
    staged, candidate, expected
):
    seen = TrainingFingerprints.of(prints(6), np.arange(6) < 5, "split", staged)
    rows = pd.DataFrame({"patient_group": PATIENTS.unique(), "fold": candidate})
    found = untrained_folds(rows, PATIENTS, TrainingFingerprints.join([seen]), prints(7))
    assert list(found) == expected
