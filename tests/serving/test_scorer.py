from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cxrflow.data import radiograph
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.serving.scorer import Scorer


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    draw_phantoms(folder := tmp_path_factory.mktemp("phantoms"), patients=10, size=64)
    files = sorted((folder / "images").iterdir())[:3]
    scorer = Scorer(Path(__file__).parents[1] / "formats/v1/model")
    return scorer, files, scorer.table(*scorer.score_files(files))


def assert_only_the_second_fails(scored, reason):
    scorer, files, before = scored
    table = scorer.table(*scorer.score_files(files))
    assert table.error[1].startswith(f"{files[1]}: {reason}")
    assert table.drop(columns=["path", "error"]).loc[1].isna().all()
    pd.testing.assert_frame_equal(table.drop(1), before.drop(1), atol=1e-4)


def test_a_file_that_exhausts_memory_gets_an_error_row(scored, monkeypatch):
    read, greedy = radiograph.read_dicom, scored[1][1].read_bytes()
    monkeypatch.setattr(
        radiograph,
        "read_dicom",
        lambda data, size: np.empty(2**60, np.uint8) if data == greedy else read(data, size),
    )
    assert_only_the_second_fails(scored, "memory ran out")


def test_a_file_that_fails_in_the_model_gets_an_error_row(scored, monkeypatch):
    scorer, files, _ = scored
    predict, bad = type(scorer.predictor).__call__, scorer.read(files[1]).pixels

    def failing(self, pixels):
        if (pixels == bad).all(axis=(1, 2)).any():
            raise RuntimeError("can't allocate memory")
        return predict(self, pixels)

    monkeypatch.setattr(type(scorer.predictor), "__call__", failing)
    assert_only_the_second_fails(scored, "it could not be scored")


def test_each_file_gets_its_own_result_in_order_and_a_heat_map_if_it_was_scored(scored, tmp_path):
    scorer, files, before = scored
    paths = [files[2], tmp_path / "absent.png", files[0], files[2]]
    (results,) = scorer.score_files(paths, maps=True)
    assert [result.path for result in results] == paths
    assert [result.heat_map is None for result in results] == [False, True, False, False]
    table = scorer.table(results).drop(1).reset_index(drop=True)
    pd.testing.assert_frame_equal(table, before.loc[[2, 0, 2]].reset_index(drop=True), atol=1e-4)
