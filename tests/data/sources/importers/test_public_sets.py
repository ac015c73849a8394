import json

import numpy as np
import pytest
from PIL import Image

from cxrflow.data.sources.importers.chexpert import FINDINGS
from cxrflow.data.sources.ingest import ingest
from cxrflow.data.sources.layouts import open_source, suggest
from cxrflow.data.sources.settings import DataSettings, Source
from cxrflow.data.store import ImageStore
from cxrflow.errors import InputError

RANDOM = np.random.default_rng(0)


def lay_out(root, *images, **texts):
    for name in (*images, *texts):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    for name in images:
        Image.fromarray(RANDOM.integers(0, 255, (64, 64), np.uint8)).save(root / name, "PNG")
    for name, text in texts.items():
        (root / name).write_text(text)


def read(root, *columns, **params):
    source = Source(**suggest(root).source | params)
    found = ingest(DataSettings(sources={"set": source}), root, ImageStore(root / ".store", 32))
    return found[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize(
    ("folder", "patients", "labels"),
    [
        ("cohen", 360, {"covid-19": 447, "normal": 13, "viral": 23, "fungal": 17, "todo": 100}),
        ("hannover", 71, {"covid-19": 243}),
        ("kermany", 1674 + 1444, {"normal": 1583, "bacterial": 2780, "viral": 1493}),
        ("nih", 1266, {"normal": 582}),
        ("rsna_on_nih", 626, {"normal": 190, "not normal": 335, "lung opacity": 167}),
    ],
)
def test_real_sets_give_their_documented_counts(shared, folder, patients, labels):
    source = Source(**suggest(shared / "data" / folder).source)
    layout, path = open_source(source, shared)
    rows = layout.rows(path, source)
    rows = rows[[(shared / path).is_file() for path in rows["path"]]]
    assert rows["patient_id"].nunique() == patients
    assert labels.items() <= rows["label"].value_counts().to_dict().items()


def test_cohens_later_table(tmp_path):
    table = """patientid,finding,RT_PCR_positive,view,modality,date,location,folder,filename,doi,
1,Pneumonia/Viral/COVID-19,Y,AP Supine,X-ray,"March 4, 2020",,images,a.png,,
2,Pneumonia/Bacterial/Nocardia,,L,X-ray,2017,,images,b.png,,
3,todo,,PA,X-ray,3/7/2020,,images,c.png,,
4,Tuberculosis,,PA,X-ray,,,images,d.png,,
5,Pneumonia,,Axial,CT,,,volumes,e.nii.gz,,
"""
    lay_out(tmp_path, *(f"images/{name}.png" for name in "abc"), **{"metadata.csv": table})
    assert read(tmp_path, "label", "view", "study_date", "excluded") == [
        ["covid-19", "AP", "2020-03-04", ""],
        ["bacterial", "lateral", "", ""],
        ["", "PA", "2020-03-07", "unlabelled"],
        ["tuberculosis", "PA", "", "not_downloaded"],
        ["pneumonia", "Axial", "", "other_file"],
    ]
    suggestion = suggest(tmp_path / "metadata.csv")
    assert suggestion.classes == {"other pneumonia": ["bacterial"], "covid-19": ["covid-19"]}


def test_kermanys_set_is_read_once_from_an_archive_that_holds_it_twice(tmp_path):
    names = ["test/PNEUMONIA/person1_virus_6.jpeg", "train/PNEUMONIA/person1_bacteria_1.jpeg"]
    lay_out(tmp_path, *(f"chest_xray/{inner}{n}" for inner in ("", "chest_xray/") for n in names))
    assert read(tmp_path, "label", "patient_id", "published_split") == [
        ["viral", "kermany-person1", "test"],
        ["bacterial", "kermany-person1", "train"],
    ]


def test_nih_gives_labels_patients_and_its_published_split(tmp_path):
    entries = """Image Index,Finding Labels,Patient ID,Patient Age,Patient Gender,View Position
00000003_000.png,Mass|Infiltration,3,411,F,PA
00000004_000.png,No Finding,4,058Y,M,AP
"""
    tables = {"Data_Entry_2017.csv": entries}
    tables["test_list.txt"] = "00000003_000.png\n"
    lay_out(tmp_path, "images_001/images/00000003_000.png", **tables)
    assert read(tmp_path, "label", "patient_id", "published_split", "excluded") == [
        ["infiltration|mass", "nih-00000003", "test", ""],
        ["normal", "nih-00000004", "", "not_downloaded"],
    ]


def test_rsna_takes_its_patients_from_the_mapping_or_asks(tmp_path):
    table = "patientId,x,y,width,height,Target\na,0,0,16,16,1\na,32,0,16,16,1\nb,,,,,0\n"
    images = [f"stage_2_train_images/{name}.dcm" for name in "ab"]
    lay_out(tmp_path, *images, **{"stage_2_train_labels.csv": table})
    with pytest.raises(InputError, match="new for every image"):
        suggest(tmp_path)
    mapping = [{"subset_img_id": n, "img_id": f"00000009_00{i}.png"} for i, n in enumerate("ab")]
    (tmp_path / "pneumonia-challenge-dataset-mappings_2018.json").write_text(json.dumps(mapping))
    assert read(tmp_path, "label", "patient_id") == [
        ["lung opacity", "nih-00000009"],
        ["no opacity", "nih-00000009"],
    ]


@pytest.mark.parametrize(
    ("params", "labels"),
    [
        ({}, ["", ""]),
        ({"uncertain": "positive"}, ["edema|pleural effusion", "fracture"]),
        ({"uncertain": "negative"}, ["pleural effusion", "normal"]),
        ({"findings": ["Pleural Effusion"]}, ["pleural effusion", ""]),
    ],
)
def test_chexperts_uncertain_findings_follow_the_param(tmp_path, params, labels):
    calls = [
        {"no_finding": "1.0"},
        {"edema": "-1.0", "pleural_effusion": "1.0"},
        {"fracture": "-1"},
    ]
    columns = ["no_finding", *FINDINGS]
    images = [f"train/patient0000{n}/study1/view1_frontal.jpg" for n in range(3)]
    lines = ["Path,Sex,Age,Frontal/Lateral,AP/PA," + ",".join(columns).replace("_", " ").title()]
    for image, call in zip(images, calls, strict=True):
        cells = ",".join(call.get(name, "") for name in columns)
        lines.append(f"CheXpert-v1.0-small/{image},Female,68,Frontal,AP,{cells}")
    lay_out(tmp_path, *images, **{"train.csv": "\n".join(lines)})
    assert read(tmp_path, "label", "patient_id", "sex", **params) == [
        [label, f"chexpert-0000{n}", "F"] for n, label in enumerate(["normal", *labels])
    ]


def test_montgomery_and_shenzhen_come_with_masks_and_readings(tmp_path):
    masks = [f"M/ManualMask/{side}Mask/MCUCXR_0001_0.png" for side in ("left", "right")]
    images = ["M/CXR_png/MCUCXR_0001_0.png", "M/CXR_png/MCUCXR_0002_1.png"]
    images += ["S/CXR_png/CHNCXR_0001_1.png", "mask/CHNCXR_0001_1_mask.png"]
    readings = {
        "M/ClinicalReadings/MCUCXR_0001_0.txt": "Patient's Sex: F \nPatient's Age: 027Y\nnormal",
        "M/ClinicalReadings/MCUCXR_0002_1.txt": "Patient's Age: 028Y\n(same pt as MCUCXR_0001_0)",
        "S/ClinicalReadings/CHNCXR_0001_1.txt": "male , 6month\nPTB",
    }
    lay_out(tmp_path, *images, *masks, **readings)
    assert read(tmp_path, "label", "patient_id", "sex", "age", "mask") == [
        ["tuberculosis", "nlm-CHNCXR_0001", "M", 0.5, images[-1]],
        ["normal", "nlm-MCUCXR_0001", "F", 27, "|".join(masks)],
        ["tuberculosis", "nlm-MCUCXR_0001", "", 28, ""],
    ]
