from cxrflow.evaluation.results import Evaluation


def test_an_evaluation_stored_by_0_3_0_loads_with_its_split(tmp_path):
    (tmp_path / "about.json").write_text('{"side": "test", "task": "binary"}')
    (tmp_path / "cohort.csv").write_text("side,class,images\ntrain,(all),70\ntest,(all),20\n")
    evaluation = Evaluation.load(tmp_path)
    assert evaluation.about == {"split": "test", "task": "binary"}
    assert evaluation.tables["cohort"]["split"].tolist() == ["train", "test"]
