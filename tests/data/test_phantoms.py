import hashlib

import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image
from scipy.stats import chi2_contingency, kruskal

from cxrflow.cli import main
from cxrflow.data import phantoms
from cxrflow.data.phantoms import PATIENTS, draw_phantoms
from cxrflow.data.phantoms.chest import draw_chest
from cxrflow.data.phantoms.people import enrol
from cxrflow.data.radiograph import read_radiograph


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    draw_phantoms(folder, patients=100, size=96)
    return folder


@pytest.fixture(scope="module")
def manifest(folder):
    return pd.read_csv(folder / "manifest.csv")


def digest(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    content = b"".join(p.relative_to(folder).as_posix().encode() + p.read_bytes() for p in files)
    return hashlib.sha256(content).hexdigest()[:16]


def test_the_bytes_never_change(tmp_path):
    # A pin, not an outside value. If it must move, data.dvc must too.
    for seed in (0, 1):
        draw_phantoms(tmp_path / str(seed), patients=5, seed=seed)
    assert digest(tmp_path / "0") == "a76b9d0a625aef85" != digest(tmp_path / "1")


@pytest.mark.filterwarnings("error")
def test_headers_masks_and_polarity_agree_with_the_manifest(folder, manifest):
    polarities = set()
    for row in manifest.itertuples():
        dataset = pydicom.dcmread(folder / row.path)
        stated = dataset.PatientID, dataset.Manufacturer, dataset.StudyDate
        assert stated == (row.patient_id, row.vendor, row.study_date.replace("-", ""))
        lungs, pixels = (
            np.asarray(Image.open(folder / row.mask)),
            read_radiograph(folder / row.path),
        )
        assert lungs.shape == dataset.pixel_array.shape
        assert dataset.Rows != dataset.Columns
        assert pixels[lungs].mean() < pixels[-4, dataset.Columns // 2] - 40
        polarities.add(dataset.PhotometricInterpretation)
    assert polarities == {"MONOCHROME1", "MONOCHROME2"}


def test_each_label_has_its_number_of_boxes(folder, manifest):
    boxes = pd.read_csv(folder / "boxes.csv").image_id.value_counts()
    expected = manifest.label.map({"normal": 0, "bacterial": 1, "viral": 2})
    assert boxes.reindex(manifest.path, fill_value=0).tolist() == expected.tolist()


@pytest.mark.parametrize("label", ["bacterial", "viral"])
def test_boxes_hold_what_the_disease_adds(label):
    for name in "abcd":
        well, ill = (
            draw_chest(name, name, shape=(120, 100), label=each, severity=100, view="PA")
            for each in ("normal", label)
        )
        added = ill.attenuation - well.attenuation
        inside = sum(added[y : y + high, x : x + wide].sum() for x, y, wide, high in ill.boxes)
        assert inside > 0.95 * added.sum() > 0
        assert added[ill.lungs].sum() > 0.95 * added.sum()


def test_nothing_but_the_lungs_tells_the_label():
    people = pd.DataFrame(vars(p) | {"vendor": p.vendor.name} for p in enrol(PATIENTS, 0))
    assert people.label.value_counts().to_dict() == {"normal": 104, "bacterial": 78, "viral": 78}
    assert people.vendor.value_counts().tolist()[3:] == [62, 10]
    for column in ("vendor", "site", "sex"):
        assert chi2_contingency(pd.crosstab(people[column], people.label)).pvalue > 0.5
    assert kruskal(*(ages for _, ages in people.groupby("label").age)).pvalue > 0.2


def test_readers_trade_sensitivity_for_specificity(folder, manifest):
    calls = pd.read_csv(folder / "calls.csv").pivot(
        index="image_id", columns="reader", values="call"
    )
    assert sorted(calls.index) == sorted(manifest.path)
    rates = calls.groupby(manifest.set_index("path").label == "viral").mean()
    assert rates.loc[True].tolist() == pytest.approx([0.85, 0.72, 0.58], abs=0.12)
    assert rates.loc[False].tolist() == pytest.approx([0.25, 0.13, 0.04], abs=0.08)


def test_a_folder_with_files_in_it_is_left_alone(tmp_path, capsys):
    (tmp_path / "mine").touch()
    assert main(["phantoms", str(tmp_path), "--patients", "1"]) == 1
    assert "is not empty" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_failed_run_leaves_nothing(tmp_path, monkeypatch):
    def full_disk(mask):
        raise OSError("No space left on device")

    monkeypatch.setattr(phantoms, "mask_bytes", full_disk)
    assert main(["phantoms", str(tmp_path / "data"), "--patients", "3"]) == 1
    assert not list(tmp_path.iterdir())
