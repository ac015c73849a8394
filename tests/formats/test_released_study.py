"""A study that the released cxrflow built, with that release taken from git."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pandas as pd
import pytest
from workspace import Workspace

pytestmark = pytest.mark.usefixtures("one_figure")
ROOT, RELEASE = Path(__file__).parents[2], "cfb0549"
BUILD = """
from pathlib import Path
from workspace import Workspace

study = Workspace.tiny(Path.cwd())
study.set("+split.kind=date", "+split.test_from='2021-04-01'")
study.dvc("repro")
study.set("train.seed=1", "gate.min_auc=0.99")
study.dvc("repro")
study.cxrflow("promote", "--override", "A pilot")
study.dvc("repro")
study.cxrflow("predict", "../data/images", "--output", "../before.csv")
study.commit()
"""


def test_it_opens_scores_as_before_and_keeps_its_split_and_its_history(tmp_path):
    code = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if code.returncode:
        pytest.skip(f"needs commit {RELEASE} in the git history")
    with tarfile.open(fileobj=io.BytesIO(code.stdout)) as archive:
        archive.extractall(tmp_path / "release", filter="data")
    paths = os.pathsep.join(map(str, [tmp_path / "release/src", ROOT / "tests/support"]))
    variables = os.environ | {"PYTHONPATH": paths}
    subprocess.run([sys.executable, "-c", BUILD], cwd=tmp_path, env=variables, check=True)
    study, before = Workspace(tmp_path / "tiny"), pd.read_csv(tmp_path / "before.csv")
    split = pd.read_csv(study / "out/split.csv")

    def scores_as_before(study, *options):
        printed = study.cxrflow("predict", "../data/images", "--output", "../now.csv", *options)
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv"), before, atol=1e-4)
        return printed

    assert "by override: “A pilot”" in scores_as_before(study)
    assert "Run `dvc repro`" in study.cxrflow("promote", code=1)
    assert "dvc.yaml is from another release" in study.dvc("repro", code=255)
    shutil.copy(ROOT / "dvc.yaml", study.root)
    study.dvc("repro")
    pd.testing.assert_frame_equal(pd.read_csv(study / "out/split.csv"), split)
    assert study.alias() == study.json("promotion.json")["staging"] == "2"
    assert study.json("judged/count.json")["count"] >= 2

    clone = study.clone(tmp_path / "clone")
    clone.dvc("repro")
    assert "version 2." in scores_as_before(clone)
    assert "back to version 1" in clone.cxrflow("promote", "--rollback")
