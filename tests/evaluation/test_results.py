import numpy as np
import pandas as pd

from cxrflow.evaluation.results import Evaluation


def test_an_evaluation_stored_by_0_3_0_loads_with_its_split(tmp_path):
    (tmp_path / "about.json").write_text('{"side": "test", "task": "binary"}')
    (tmp_path / "cohort.csv").write_text("side,class,images\ntrain,(all),70\ntest,(all),20\n")
    evaluation = Evaluation.load(tmp_path)
    assert evaluation.about == {"split": "test", "task": "binary"}
    assert evaluation.tables["cohort"]["split"].tolist() == ["train", "test"]


def test_a_table_loads_as_it_was_saved_and_a_name_that_looks_like_a_number_stays_text(tmp_path):
    table = pd.DataFrame({"class": ["007", "NA", "=1"], "auc": [0.1 + 0.2, np.nan, np.inf]})
    table = table.assign(images=[1, 2, 3], applies=[True, False, True], note=["", "", "1"])
    Evaluation({"split": "test"}, {"classes": table}).save(tmp_path / "saved")
    loaded = Evaluation.load(tmp_path / "saved").tables["classes"]
    pd.testing.assert_frame_equal(loaded, table, check_exact=True)
