import pytest

from cxrflow.errors import InputError
from cxrflow.evaluation.files.score_file import read_predictions
from cxrflow.evaluation.settings import EvaluateSettings


def truth(tmp_path, text):
    (tmp_path / "scores.csv").write_text(text)
    return read_predictions(tmp_path / "scores.csv", EvaluateSettings())[0].truth.tolist()


@pytest.mark.parametrize("clear", ["No findings", "healthy", "negative", "none", "Normal"])
def test_each_word_for_no_finding_names_no_class(tmp_path, clear):
    assert truth(tmp_path, f"label,score\nmass,0.9\n{clear},0.1\n") == [[True], [False]]
    several = f"label,score_a,score_b\na|b,0.9,0.8\n{clear},0.1,0.2\n"
    assert truth(tmp_path, several) == [[True, True], [False, False]]


@pytest.mark.parametrize("other", ["healthy", "0"])
def test_a_second_word_for_no_finding_is_not_taken_for_the_disease(tmp_path, other):
    with pytest.raises(InputError):
        truth(tmp_path, f"label,score\nnormal,0.9\n{other},0.1\n")


def test_a_subgroup_may_be_asked_for_by_the_tables_own_heading(tmp_path):
    (path := tmp_path / "scores.csv").write_text("label,score,Projection\n1,0.9,PA\n0,0.1,AP\n")
    scored, _ = read_predictions(path, EvaluateSettings(subgroups=["Projection"]))
    assert scored.rows["view"].tolist() == ["PA", "AP"]
