"""Sheets and folders that must not give a radiograph another's label."""

import numpy as np
import pytest
from PIL import Image

from cxrflow.data.sources.ingest import ingest
from cxrflow.data.sources.settings import DataSettings, Source
from cxrflow.data.store import ImageStore
from cxrflow.errors import InputError

STUDIES = ["p1/s501/a.png", "p1/s502/a.png", "p2/s503/a.png"]


def labels(root, names, sheet=None):
    for seed, name in enumerate(names):
        (file := root / "d" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (40, 40), np.uint8)).save(file)
    source = Source(path="d", one_image_per_patient=True)
    if sheet:
        (root / "sheet.csv").write_text(sheet)
        source = Source(path="d", labels="sheet.csv", patient_pattern=r"p(\d+)/")
    found = ingest(DataSettings(sources={"d": source}), root, ImageStore(root / "store", 32))
    return list(found.set_index("listed_as").loc[names, "label"])


def test_a_study_id_labels_its_own_examination_alone(tmp_path):
    sheet = "subject_id,study_id,label\n1,501,tb\n2,503,normal\n"
    assert labels(tmp_path, STUDIES, sheet) == ["tb", "", "normal"]


def test_a_study_id_that_matches_nothing_stops_if_a_patient_has_two_examinations(tmp_path):
    sheet = "MRN,Study ID,label\n1,A,tb\n2,B,normal\n"
    assert labels(tmp_path, STUDIES[1:], sheet) == ["tb", "normal"]
    with pytest.raises(InputError, match="may name examinations"):
        labels(tmp_path, STUDIES, sheet)


@pytest.mark.parametrize("folder", ["Test", "val", "test_set", "unlabelled", "to label", "new"])
def test_a_folder_of_unlabelled_radiographs_beside_the_classes_is_no_class(tmp_path, folder):
    names = ["tb/1.png", "normal/2.png", f"{folder}/3.png", f"{folder}/images/4.png"]
    assert labels(tmp_path, names) == ["tb", "normal", "", ""]


@pytest.mark.parametrize(
    "names",
    [
        ["tb/1.png", "normal/2.png", "test/tb/3.png", "unsorted/4.png"],
        ["train/tb/1.png", "train/normal/2.png", "test/tb/3.png", "unsorted/x/4.png"],
    ],
)
def test_class_folders_inside_a_split_keep_their_class(tmp_path, names):
    assert labels(tmp_path, names) == ["tb", "normal", "tb", ""]
