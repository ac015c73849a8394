"""What 0.1.0 (v1) and 0.2.0 (v1-history) stored, from phantoms, opens. Never rewrite them."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from cxrflow.data.cohort.split import read_split
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.data.radiograph import decode
from cxrflow.data.store import ImageStore
from cxrflow.models.classifier import Classifier
from cxrflow.models.storage import load_network, save_network
from cxrflow.serving.scorer import Scorer

STORED = Path(__file__).with_name("v1")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    draw_phantoms(folder := tmp_path_factory.mktemp("phantoms"), patients=40, size=64)
    return sorted((folder / "images").iterdir())[:3]


def test_a_model_gives_the_scores_and_calls_that_it_gave(files):
    scorer, before = Scorer(STORED / "model"), pd.read_csv(STORED / "scores.csv")
    table = scorer.table(*scorer.score_files(files))
    pd.testing.assert_frame_equal(table[before.columns], before, check_dtype=False, atol=1e-4)
    assert "seen" not in table


def test_weights_are_saved_again_with_the_same_tensors_under_the_same_names(tmp_path):
    stored = STORED / "model/mobilenet_v2-01.safetensors"
    save_network(load_network(Classifier, stored), tmp_path / "again")
    np.testing.assert_equal(load_file(tmp_path / "again"), load_file(stored))


def test_the_script_in_a_released_model_scores_with_our_modules_imported(files, tmp_path):
    """MLflow then runs the stored script against our modules, and not against the model's copy."""
    script = "cfb0549:src/cxrflow/tracking/pyfunc_model.py"
    shown = subprocess.run(["git", "show", script], cwd=STORED, capture_output=True)
    if shown.returncode:
        pytest.skip("needs commit cfb0549 in the git history")
    (tmp_path / "script.py").write_bytes(shown.stdout)
    mlflow.pyfunc.save_model(
        tmp_path / "model",
        python_model=str(tmp_path / "script.py"),
        artifacts={"model": str(STORED / "model")},
        pip_requirements=[],
    )
    model, before = mlflow.pyfunc.load_model(tmp_path / "model"), pd.read_csv(STORED / "scores.csv")
    assert isinstance(model.unwrap_python_model().scorer, Scorer)
    images = pd.DataFrame({"image": [file.read_bytes() for file in files]})
    table = model.predict(images)
    pd.testing.assert_frame_equal(table[before.columns], before, check_dtype=False, atol=1e-4)
    assert list(model.predict(images[:0])) == list(table)


def test_a_model_knows_the_pictures_that_it_knew(files, tmp_path):
    for stored in (STORED / "model", STORED.with_name("v1-history")):
        shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    scorer = Scorer(tmp_path)
    radiographs = list(map(scorer.read, files))
    table = scorer([*radiographs, replace(radiographs[2], pixels=255 - radiographs[2].pixels)])
    assert (table.seen.tolist(), table.unfamiliar.tolist()) == ([1, 1, 0, 0], [0, 0, 0, 1])


def test_an_image_store_opens_whole_before_and_after_its_migration(files, tmp_path):
    folder = shutil.copytree(STORED / "store", tmp_path / "store")
    (table,) = folder.glob("32/*/*.parquet")
    old, expected = pd.read_parquet(table), [decode(file, 32).pixels for file in files]
    np.testing.assert_array_equal(ImageStore(folder, 32).take(old.file_hash), expected)
    store = ImageStore(folder, 32)
    # DICOM files are decoded again, once, for their issuer. Those not asked for are kept.
    for given, decoded in ((files[:1], 1), (files, 2), (files, 0)):
        rows = store.add(given)
        assert store.decoded == decoded
        np.testing.assert_array_equal(ImageStore(folder, 32).take(old.file_hash), expected)
    assert rows[old.columns].to_csv() == old.to_csv()
    assert "issuer" in rows


def test_a_split_keeps_every_patients_side():
    assert (
        read_split(STORED / "split.csv").split.tolist()
        == pd.read_csv(STORED / "split.csv").split.tolist()
    )
