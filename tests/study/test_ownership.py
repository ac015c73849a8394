"""No stage, and no option, changes or removes a file that cxrflow did not write."""

import shutil

import pandas as pd
import pytest
from workspace import Workspace

IMAGE = "../data/images/P0001_1.dcm"

pytestmark = pytest.mark.usefixtures("one_figure")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    study = Workspace.tiny(tmp_path_factory.mktemp("ownership"))
    study.dvc("repro")
    return study


@pytest.fixture
def study(built, tmp_path):
    shutil.copytree(built.root.parent / "data", tmp_path / "data")
    return built.copy(tmp_path / "tiny")


@pytest.mark.parametrize(
    "name",
    ["manuscript/draft.docx", "manuscript/methods.txt", "train/run/best.pt", "gallery/mine.png"],
)
def test_a_users_file_among_the_outputs_stops_the_run_and_stays(study, name):
    (file := study / "out" / name).parent.mkdir(exist_ok=True)
    file.write_text("My own work")
    study.set("train.seed=1")
    assert f"did not write out/{name}" in study.dvc("repro", code=255)
    assert f"did not write out/{name}" in study.cxrflow("promote", "--withdraw", code=1)
    assert study.alias() is None
    assert file.read_text() == "My own work"


def test_an_edited_result_is_kept_and_litter_or_a_killed_stage_stops_nothing(study):
    before = (table := study / "out/predictions.csv").read_text()
    table.write_text(before + "my notes\n")
    (study / "out/manuscript/.DS_Store").touch()
    (study / "out/notes.txt").touch()
    kill = "from cxrflow.study import ownership as o, layout as s; import os, pathlib\n"
    kill += "with o.guarded(s.Study(pathlib.Path()), 'train'):\n"
    study.run("python", "-c", kill + " open('out/train/half.json', 'w'); os._exit(0)")
    study.dvc("repro")
    (kept,) = (study / "out/edited").iterdir()
    assert kept.read_text().endswith("my notes\n") and "my notes" not in table.read_text()
    assert (study / "out/notes.txt").exists()


def test_a_dvc_yaml_of_another_release_is_named_before_anything_runs(study):
    file = study / "dvc.yaml"
    file.write_text(file.read_text().replace("      - out/versions: {persist: true}\n", ""))
    assert "dvc.yaml is from another release" in study.dvc("repro", code=255)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (["predict", IMAGE, "--output"], "scores.csv"),
        (["check", "../data/manifest.csv", "--contact-sheet"], "look.png"),
        (["evaluate", "out/predictions.csv", "--report"], "page.html"),
        (["agreement", "../data/reader_boxes.csv", "--report"], "page.html"),
    ],
)
def test_an_option_replaces_its_own_output_but_no_other_file(study, words, name):
    for _ in range(2):
        study.cxrflow(*words, name)
    (study / name).write_bytes(mine := (study / name).read_bytes() + b"edited")
    assert "cxrflow did not write it" in study.cxrflow(*words, name, code=1)
    assert (study / name).read_bytes() == mine


@pytest.mark.parametrize(
    "words",
    [
        ["predict", IMAGE, "--overlays"],
        ["external", "--data", "../data/manifest.csv"],
        ["reading-set"],
        ["annotation-set"],
        ["phantoms"],
    ],
)
def test_a_folder_that_holds_anything_is_refused(study, words):
    (study / "mine").mkdir()
    (study / "mine/draft.docx").touch()
    assert "Name a new folder" in study.cxrflow(*words, "mine", code=1)
    assert [file.name for file in (study / "mine").iterdir()] == ["draft.docx"]


def test_the_scores_may_be_written_among_the_overlays(study):
    study.cxrflow("predict", IMAGE, "--overlays", "res", "--output", "res/scores.csv")
    assert (study / "res" / pd.read_csv(study / "res/scores.csv").overlay.item()).exists()
