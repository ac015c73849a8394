"""The split's history, through the real ingest and split stages."""

import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import yaml
from dvc_data.hashfile.hash import file_md5

from cxrflow.config import Params
from cxrflow.data.duplicates.groups import patient_groups
from cxrflow.data.sheets.table import read_table
from cxrflow.errors import InputError
from cxrflow.stages import ingest, split
from cxrflow.study import split_history as placed
from cxrflow.study.layout import Study

SOURCE = {"path": "sheet.csv", "one_image_per_patient": True}
PARAMS = dict.fromkeys(field.alias or name for name, field in Params.model_fields.items()) | {
    "name": "trial",
    "data": {"sources": {"own": SOURCE}, "size": 32},
    "train": {"size": 32, "backbones": [{"name": "resnet18"}]},
    "phases": [{"name": "main", "classes": {"normal": ["normal"], "ill": ["ill"]}}],
}
SHEET = pd.DataFrame({"path": [f"{n}.png" for n in range(60)], "label": ["normal", "ill"] * 30})
SHEET["site"] = SHEET["vendor"] = ["B", "B", "A", "A", "A", "A"] * 10
SHEET["study_date"] = SHEET.site.map({"A": "2020-01-01", "B": "2021-01-01"})
SHEET["side"] = SHEET.site.map({"A": "train", "B": "test"})
SPLITS = {
    "patient": {},
    "site": {"kind": "site", "hold_out": "B"},
    "vendor": {"kind": "vendor", "hold_out": "B"},
    "date": {"kind": "date", "test_from": "2020-06-01"},
    "column": {"kind": "column", "column": "side"},
    "annotated": {"annotated_to_test": True},
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    for number, name in enumerate(SHEET.path):
        noise = np.random.default_rng(number).integers(256, size=(32, 32), dtype=np.uint8)
        cv2.imwrite(str(tmp_path / name), noise)
    # Great Expectations takes most of the stage's time, and has tests of its own.
    monkeypatch.setattr(split, "check_split", lambda *_: [])
    return tmp_path


def study_of(root, settings):
    boxes = {"localize": {"boxes": ["boxes.csv"]}} if "annotated_to_test" in settings else {}
    (root / "boxes.csv").write_text("image_id,x,y,width,height\n3.png,2,2,9,9\n")
    (root / "params.yaml").write_text(yaml.safe_dump(PARAMS | {"split": settings} | boxes))
    return Study(root)


def sides(root, sheet, **settings):
    """Each picture's side, by its file's hash."""
    sheet.to_csv(root / "sheet.csv", index=False)
    ingest.run(study := study_of(root, settings))
    cohort = pd.read_parquet(study.manifest).assign(picture=lambda rows: rows.index)
    study.cohort.parent.mkdir(exist_ok=True)
    cohort.assign(patient_group=patient_groups(cohort)).to_parquet(study.cohort)
    split.run(study)
    return pd.read_parquet(study.radiographs).set_index("file_hash").split.sort_index()


def swap_files(root):
    """Every picture gets the path of another."""
    for name, content in zip(
        SHEET.path, [(root / name).read_bytes() for name in np.roll(SHEET.path, 6)], strict=True
    ):
        (root / name).write_bytes(content)


def as_built_by_0_3(root, settings):
    """Leave what cxrflow 0.3.0 left, with sides that no draw of today would give."""
    study = study_of(root, settings)
    table = read_table(study.split)
    drawn = table.split != "test" if settings else table.split != ""
    table.loc[drawn, "split"] = np.roll(table.split[drawn], 2)
    table.to_csv(study.split, index=False)
    shutil.rmtree(study.placed)
    study.placed.mkdir()
    if not settings:
        shutil.copy(study.split, study.placed / "36497b3ff9d8eca1.csv")
    outs = [{"path": "out/split.csv", "md5": file_md5(str(study.split))}]
    outs += [{"path": "out/placed", "nfiles": int(not settings)}]
    stage = {"params": {"params.yaml": {"split": settings}}, "outs": outs}
    study.dvc_lock.write_text(yaml.safe_dump({"stages": {"split": stage}}))
    return table.merge(pd.read_parquet(study.cohort), on="image_id").set_index("file_hash").split


@pytest.mark.parametrize("kind", SPLITS)
def test_every_kind_keeps_sides_by_default(root, kind):
    first = sides(root, SHEET[:34], **SPLITS[kind])
    assert sides(root, SHEET, **SPLITS[kind])[first.index].equals(first)


def test_patients_that_a_kept_split_does_not_name_keep_their_sides_too(root):
    sides(root, SHEET[:20])
    shutil.copy(root / "out/split.csv", root / "kept.csv")
    second = sides(root, SHEET[:40], keep="kept.csv")
    assert sides(root, SHEET, keep="kept.csv")[second.index].equals(second)

    changed = read_table(root / "kept.csv").assign(split="test")
    changed.to_csv(root / "kept.csv", index=False)
    sides(root, SHEET, keep="kept.csv")
    assert set(
        read_table(root / "out/split.csv").set_index("image_id").split[changed.image_id]
    ) == {"test"}


def test_the_side_follows_the_picture_when_files_are_moved_or_their_paths_reused(root):
    first = sides(root, SHEET)
    swap_files(root)
    assert sides(root, SHEET).equals(first)
    (root / "moved").mkdir()
    for name in SHEET.path:
        (root / name).rename(root / "moved" / name)
    assert sides(
        root, SHEET.assign(path="moved/" + SHEET.path, label=["ill", "normal"] * 30)
    ).equals(first)


@pytest.mark.parametrize("kind", ["patient", "site"])
def test_a_study_built_by_0_3_keeps_its_split_though_its_files_move(root, kind):
    sides(root, SHEET[:42], **SPLITS[kind])
    before = as_built_by_0_3(root, SPLITS[kind])
    # The seed is changed in the same breath, and changed back.
    placed.adopt_split(study_of(root, SPLITS[kind] | {"seed": 1}))
    (root / "out/split.csv").unlink()
    swap_files(root)
    assert not sides(root, SHEET, **SPLITS[kind], seed=1)[before.index].equals(before)
    assert sides(root, SHEET, **SPLITS[kind])[before.index].equals(before)


def test_a_study_built_by_0_3_whose_split_is_missing_is_not_drawn_anew(root):
    sides(root, SHEET[:42], **SPLITS["site"])
    as_built_by_0_3(root, SPLITS["site"])
    (root / "out/split.csv").unlink()
    placed.adopt_split(study_of(root, SPLITS["site"]))
    with pytest.raises(InputError, match="dvc pull"):
        sides(root, SHEET, **SPLITS["site"])


def test_a_history_of_a_later_format_is_refused(root):
    sides(root, SHEET)
    (file,) = (root / "out/placed").iterdir()
    read_table(file).assign(version=4).to_csv(file, index=False)
    with pytest.raises(InputError, match="later cxrflow"):
        sides(root, SHEET)


def folds(root):
    return pd.read_parquet(Study(root).radiographs).set_index("file_hash").fold.sort_index()


@pytest.mark.parametrize("kind", ["patient", "site", "date", "column"])
def test_turning_folds_on_keeps_the_test_set_and_added_data_changes_no_fold(root, kind):
    sides(root, SHEET[:30], **SPLITS[kind])
    before = sides(root, SHEET[:42], **SPLITS[kind])
    (history,) = Study(root).placed.iterdir()
    assert set(read_table(history).version) == {"2"}
    after = sides(root, SHEET[:42], folds=3, **SPLITS[kind])
    assert after.equals(before.replace("validation", "train"))
    assert set(read_table(history).version) == {"3"}
    first = folds(root)
    assert first.eq(0).equals(after.eq("test"))
    sides(root, SHEET[12:], folds=3, **SPLITS[kind])
    swap_files(root)
    sides(root, SHEET, folds=3, **SPLITS[kind])
    assert folds(root)[first.index].equals(first)


def test_folds_in_place_of_the_validation_share_keep_the_test_set(root):
    sides(root, SHEET[:30], validation=0.3)
    before = sides(root, SHEET, validation=0.3)
    outs = [{"path": "out/split.csv", "md5": file_md5(str(root / "out/split.csv"))}]
    stage = {"outs": outs, "params": {"params.yaml": {"split": {"validation": 0.3}}}}
    (root / "dvc.lock").write_text(yaml.safe_dump({"stages": {"split": stage}}))
    assert sides(root, SHEET, folds=3).eq("test").equals(before.eq("test"))
