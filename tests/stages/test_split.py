"""The validate and split stages, after a real ingest of small drawn pictures."""

import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import yaml
from dvc_data.hashfile.hash import file_md5

from cxrflow.atomic import read_json
from cxrflow.config import Params
from cxrflow.data.cohort.phases import read_phase
from cxrflow.data.sheets.table import read_table
from cxrflow.digest import digest_files
from cxrflow.errors import InputError
from cxrflow.stages import ingest, split, validate
from cxrflow.study.layout import Study

SECTIONS = [field.alias or name for name, field in Params.model_fields.items()]
PARAMS = dict.fromkeys(SECTIONS) | {
    "name": "trial",
    "data": {"sources": {"own": {"path": "labels.csv"}}, "size": 64},
    "train": {"size": 64, "backbones": [{"name": "resnet18"}]},
    "cohort": {"views": ["PA"]},
    "phases": [{"name": "main"}],
}


def study_with(root, **sections):
    (root / "params.yaml").write_text(yaml.safe_dump(PARAMS | sections))
    return Study(root)


@pytest.fixture(scope="module")
def validated(tmp_path_factory):
    """Patients 000 to 039, one picture each; 000 and 001 share a lateral; 040 has only a mask."""
    root = tmp_path_factory.mktemp("study")
    rows = pd.DataFrame(
        {
            "path": [f"{n}.png" for n in range(43)],
            "patient_id": [f"{n % 41:03}" for n in range(43)],
            "label": ["normal", "covid"] * 20 + ["", "normal", "normal"],
            "view": ["PA"] * 41 + ["lateral"] * 2,
            "vendor": ["Agfa"] * 39 + ["Kodak"] + ["Agfa"] * 3,
            "mask": [""] * 40 + ["mask.png", "", ""],
        }
    )
    for number, name in enumerate([*rows.path, "mask.png"]):
        noise = np.random.default_rng(min(number, 41)).integers(256, size=(16, 16), dtype=np.uint8)
        cv2.imwrite(str(root / name), cv2.resize(noise, (64, 64), interpolation=cv2.INTER_CUBIC))
    rows.to_csv(root / "labels.csv", index=False)
    study = study_with(root)
    ingest.run(study)
    validate.run(study)
    return root


@pytest.fixture
def root(validated, tmp_path):
    return shutil.copytree(validated, tmp_path / "study")


def test_every_radiograph_is_used_or_listed_and_the_flow_adds_up(root):
    study = study_with(root)
    split.run(study)
    used, excluded = read_table(study.split), read_table(study.excluded)
    assert list(used) == ["image_id", "patient_id", "split"]
    assert set(used.patient_id) == {f"{n:03}" for n in range(40)}
    assert dict(zip(excluded.image_id, excluded.cause, strict=True)) == {
        "40.png": "unlabelled",
        "41.png": "view",
        "42.png": "view",
    }
    first, *_, last = read_json(study.flow)
    assert (first["images"], first["patients"], last["images"], last["patients"]) == (
        43,
        41,
        40,
        40,
    )
    rows = read_phase(study.phases / "main.parquet").rows.set_index("patient_id")
    assert rows.patient_group["001"] == "000"
    assert rows.split["039"] == "test"


def test_an_unlabelled_mask_is_split_for_the_unet_but_is_in_no_phase(root):
    study = study_with(root, segment={"source": "own", "size": 64})
    split.run(study)
    assert "040" in set(pd.read_parquet(study.radiographs).patient_id)
    assert "040" not in set(read_phase(study.phases / "main.parquet").rows.patient_id)


def test_anonymised_vendors_reach_every_table(root):
    study = study_with(root, split={"anonymise_vendors": True})
    split.run(study)
    for path in (study.radiographs, study.phases / "main.parquet"):
        assert set(pd.read_parquet(path).vendor) == {"V1", "VO"}


def test_a_kept_copy_outranks_the_seed_and_the_output_itself_is_refused(root):
    split.run(study_with(root))
    kept = shutil.copy(root / "out" / "split.csv", root / "kept.csv")
    split.run(study_with(root, split={"keep": "kept.csv", "seed": 5}))
    assert (root / "out" / "split.csv").read_bytes() == kept.read_bytes()
    with pytest.raises(InputError, match="Copy it"):
        split.run(study_with(root, split={"keep": "./out/../out/split.csv"}))


def test_a_failed_expectation_stops_the_stage_before_it_writes_the_split(root):
    added = {"type": "expect_column_values_to_be_in_set", "column": "vendor", "value_set": ["Agfa"]}
    study = study_with(root, validate={"split": [added]})
    with pytest.raises(InputError, match=r"39\.png \(own, row 41\)"):
        split.run(study)
    assert not study.split.exists()
    assert [
        check["unexpected"] for check in read_json(study.split_checks) if not check["passed"]
    ] == [1]


def split_of(root, patients=slice(None), ids=None, **sections):
    """The split stage on these rows of the validated cohort."""
    study = study_with(root, **sections)
    whole = pd.read_parquet(study.cohort)
    cohort = whole[patients]
    if ids:
        cohort = cohort.assign(patient_id=cohort.patient_id.map(ids))
        cohort["patient_group"] = cohort.patient_id
    cohort.to_parquet(study.cohort)
    split.run(study)
    whole.to_parquet(study.cohort)
    return read_table(study.split).set_index("image_id").split


def test_added_patients_move_nobody_unless_the_seed_changes(root):
    first, grown = split_of(root, slice(25)), split_of(root)
    assert len(grown) > len(first) and grown[first.index].equals(first)
    assert not split_of(root, split={"seed": 1}).equals(grown)
    assert split_of(root, slice(25)).equals(first) and split_of(root).equals(grown)
    shutil.rmtree(root / "out/placed")
    assert not split_of(root)[first.index].equals(first)


def test_a_second_run_on_added_data_gives_the_same_files_even_under_a_cap(root):
    phases = [{"name": "main", "cap": {"own": {"normal": 10}}}]
    split_of(root, slice(25), phases=phases)
    runs = [(split_of(root, phases=phases).to_dict(), digest_files(root / "out")) for _ in "12"]
    assert runs[0] == runs[1]


def test_the_side_follows_the_picture_when_ids_are_corrected(root):
    before = split_of(root)
    assert split_of(root, ids=lambda id: f"{(int(id) + 7) % 41:03}").equals(before)


def test_without_the_remembered_sides_only_the_locked_split_may_be_drawn(root):
    def lock():
        outs = [{"path": "out/placed", "nfiles": 1}]
        outs += [{"path": "out/split.csv", "md5": file_md5(str(root / "out/split.csv"))}]
        (root / "dvc.lock").write_text(yaml.safe_dump({"stages": {"split": {"outs": outs}}}))
        shutil.rmtree(root / "out/placed")

    first = split_of(root, slice(25))
    lock()
    assert split_of(root, slice(25)).equals(first)
    split_of(root)
    lock()
    with pytest.raises(InputError, match="dvc pull"):
        split_of(root)
    assert not (root / "out/placed").exists()
