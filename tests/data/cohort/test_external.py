"""Which radiographs of an external cohort count towards its overlap with the training data."""

import numpy as np
import pandas as pd
import pytest

from cxrflow.data.cohort.external import load_external_cohort
from cxrflow.data.cohort.rules import CohortSettings
from cxrflow.data.duplicates.fingerprints import fingerprints
from cxrflow.data.duplicates.training_fingerprints import TrainingFingerprints
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.data.sources.layouts import describe_source
from cxrflow.data.sources.settings import DataSettings
from cxrflow.data.store import ImageStore


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    """Admits a folder of phantoms with a sheet of some rows, for a model trained on others."""
    root = tmp_path_factory.mktemp("external")
    draw_phantoms(root / "data", patients=24, size=128)
    sheet = pd.read_csv(root / "data/manifest.csv")[["path", "patient_id", "label"]]
    sheet["path"] = sheet.path.str.removeprefix("images/")
    store, classes = ImageStore(root / "store", 128), {name: [name] for name in set(sheet.label)}

    def load(listed, seen=None):
        sheet[listed].to_csv(root / "sheet.csv", index=False)
        source = describe_source(root / "data/images", root / "sheet.csv")
        data = DataSettings(sources={"external": source})
        return load_external_cohort(
            data, CohortSettings(), store, "multiclass", classes, set(classes), seen, ()
        )

    def visit(listed, trained):
        prints = fingerprints(store, load(trained).phase.rows.file_hash.tolist())
        return load(listed, TrainingFingerprints.of(prints, np.ones(len(prints), bool), "split"))

    return sheet, visit


def test_unlabelled_training_files_in_the_folder_are_not_counted_as_overlap(hospital):
    sheet, visit = hospital
    trained = sheet.patient_id.isin(sheet.patient_id.unique()[:12])
    visitors = visit(~trained, trained)
    assert visitors.cohort.known_picture.sum() >= trained.sum()
    assert len(visitors.eligible) == len(visitors.phase.rows) > 0
    assert not visitors.eligible.known_picture.any() and not visitors.eligible.known_patient.any()


def test_a_patient_whose_unlabelled_file_was_trained_on_is_left_out_and_counted(hospital):
    sheet, visit = hospital
    trained = sheet.patient_id.duplicated()  # All but each patient's first radiograph.
    trained &= sheet.patient_id.isin(sheet.patient_id.unique()[:14])
    visitors, shared = visit(~trained, trained), set(sheet.patient_id[trained])
    assert set(visitors.eligible.patient_id[visitors.eligible.known_patient]) == shared
    assert not shared & set(visitors.phase.rows.patient_id)
