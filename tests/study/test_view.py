import re
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from workspace import Workspace

import cxrflow

PAGE = Path(__file__).parents[2] / "docs/notebooks.md"

pytestmark = pytest.mark.usefixtures("one_figure")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Its patient ids are such as 0007."""
    study = Workspace.tiny(tmp_path_factory.mktemp("view"), "my-study")
    sheet = study / "../data/manifest.csv"
    sheet.write_text(re.sub(r",P(\d+),", r",\1,", sheet.read_text()))
    with pytest.raises(cxrflow.InputError, match="Run `dvc repro`"):
        _ = cxrflow.open_study(study.root).metrics
    study.dvc("repro")
    return study


def test_the_tables_are_those_that_the_study_wrote(study):
    view, split = cxrflow.open_study(study.root), pd.read_csv(study / "out/split.csv", dtype=str)
    assert view.params.split.test == 0.25
    assert view.cohort[split.columns].to_numpy().tolist() == split.to_numpy().tolist()
    tested = view.predictions
    assert set(tested.patient_id) == set(split.patient_id[split.split == "test"])
    auc = cxrflow.auc(tested.label, tested.score, patients=tested.patient_group)
    assert {"value": auc.value, "low": auc.low, "high": auc.high} == view.metrics["auc"]
    assert view.audits.set_index("name").verdict["overlap_patients"] == "pass"
    (version,) = view.versions.itertuples()
    assert (version.uri, version.staging, version.passed_gate) == ("models:/tiny/1", True, True)
    np.testing.assert_allclose(view.predict(tested.path).score, tested.score, atol=1e-4)


def test_the_pages_example_runs(study):
    (study.root.parent / "new-radiographs").symlink_to(study / "../data/images")
    (code,), names = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL), {}
    with chdir(study.root.parent):
        exec(code, names)
    assert names["scores"].score.between(0, 1).all() and names["women"].low < names["women"].high


def test_a_folder_that_is_no_study_is_refused(tmp_path):
    with pytest.raises(cxrflow.InputError, match="cxrflow init"):
        cxrflow.open_study(tmp_path)
