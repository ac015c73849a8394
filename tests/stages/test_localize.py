"""The localize stage, on a network that has hardly learned, so that its raw scores are low."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from cxrflow.cli import main
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.localization.comparison import SERVED
from cxrflow.stages import STAGES
from cxrflow.study.layout import Study
from cxrflow.study.results import read_raw_scores, read_served


def test_the_served_ensemble_draws_where_it_calls_the_class(tmp_path, monkeypatch):
    draw_phantoms(tmp_path / "data", patients=48, size=128)
    assert main(["init", str(tmp_path / "study"), "--data", f"{tmp_path}/data/manifest.csv"]) == 0
    monkeypatch.chdir(tmp_path / "study")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    params = yaml.safe_load(Path("params.yaml").read_text())
    backbone = {"name": "resnet18", "cut": "layer2", "head": "pool", "weights": "random"}
    params["train"] = {"backbones": [backbone], "size": 32, "fit": {"epochs": 1}}
    params["data"]["size"], params["evaluate"]["replicates"] = 64, 200
    params["split"] |= {"test": 0.3, "validation": 0.3, "folds": None}
    params["localize"] = {"boxes": ["../data/reader_boxes.csv"], "gallery": 0}
    Path("params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    for stage in STAGES[: STAGES.index("localize") + 1]:
        assert stage == "evaluate" or main(["stage", stage]) == 0

    study = Study(Path())
    served = read_served(study, "test")
    called = served.calls["high_sensitivity"][:, -1]
    boxes = pd.read_parquet(study.detections).query(f"reader == {SERVED!r}")
    read = served.rows.file_hash.isin(boxes.image_id).to_numpy()
    assert np.any(read & called & (read_raw_scores(study, served.rows.file_hash)[:, -1] < 0.5))
    assert set(boxes.dropna(subset="x").image_id) == set(served.rows.file_hash[read & called])
