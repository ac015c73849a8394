import json

import pytest

from cxrflow.cli import main

HEADER = "image_id,patient_id,label,score\n"
GOOD = "a,p,0,0.1\nb,q,1,0.9\n"


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, figures=False):
        if not figures:
            monkeypatch.setattr("cxrflow.report.figures.catalog.FIGURES", {})
        (tmp_path / "p.csv").write_text(text, encoding="utf-8")
        code = main(["evaluate", "p.csv", "--json", *options])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return run


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + GOOD + "c,r,1,", "row 4: score is missing"),
        (HEADER + GOOD + "c,r,1,NaN", "row 4: score"),
        (HEADER + GOOD + "c,r,1,inf", "row 4: score"),
        (HEADER + GOOD + "c,r,1,high", 'row 4: score "high"'),
        (HEADER + GOOD + "c,r,2,0.5", 'row 4: label "2"'),
        (HEADER + GOOD + "c,r,normal,0.5", 'row 4: label "normal"'),
        (HEADER + GOOD + "c,r,,0.5", "row 4: label is blank"),
        (HEADER + GOOD + "a,r,1,0.5", 'row 4: image_id "a"'),
        (HEADER + GOOD + "c,,1,0.5", "row 4: patient_id is blank"),
        (HEADER + "a,p,1,0.1\nb,q,1,0.9", "same label"),
        (HEADER + "a,p,covid,0.1\nb,q,flu,0.9", "--positive"),
        (HEADER + "a,p,1,0.1\nb,q,2,0.9", "--positive"),
        (HEADER + "a,p,normal,0.1\nb,q,unknown,0.9", 'row 3: label "unknown" means blank'),
        (HEADER + GOOD + "c,NA,1,0.5", 'row 4: patient_id "NA" means blank'),
        ("label,score_a,score_b\na|b,1,0\nb,0,1\npending,0,1", 'row 4: label "pending"'),
        ("label,score_a b,score_a_b,score_c\na b,1,0,0\nc,0,1,1", 'two columns "score_a_b"'),
        ("Name,label,score\nAl,0,0.1\nAl,0,0.2\nBo,1,0.9", "--column patient_id=name"),
        (HEADER, "no rows"),
        ("label,probability\n1,0.5", 'no column "score"'),
        ("label,score_a,score_b\na,1,0\nc,0,1", 'row 3: label "c"'),
        ("image_id,label,score_a,score_b\nx,a,1,0\ny,,0,1", "row 3: label is blank"),
    ],
)
def test_bad_input_is_named_with_its_row(evaluate, text, words):
    assert words in evaluate(text)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (("0.0", "1.0"), ()),
        (("FALSE", "true"), ()),
        (("-1", "1"), ()),
        (("-", "+"), ()),
        (("without effusion", "effusion"), ()),
        (("['normal']", "['mass']"), ()),
        (("Normal", "pneumonia"), ()),
        (("flu", "COVID 19"), ("--positive", "covid 19")),
        (("1", "0"), ("--positive", "0")),
    ],
)
def test_labels_are_read_as_people_write_them(evaluate, labels, options):
    rows = [f"{labels[n % 2]};{score}" for n, score in enumerate(["0,1", "0,9", "0,6", "0,4"])]
    assert evaluate("\n".join(["Label;Score", *rows]), *options)["auc"]["value"] == 0.75


def test_the_smallest_and_flattest_table_gets_a_whole_report(evaluate, tmp_path):
    header, rows = "label,score,vendor,age\n", "0,0.5,東芝,\n1,0.5,$x_{,\n"
    for patients in (1, 3):  # A value that under three patients have could be a name.
        assert evaluate(header + rows * patients, figures=True)["auc"]["value"] == 0.5
        assert ("東芝" in (tmp_path / "p-report.html").read_text("utf-8")) == (patients == 3)


def test_scores_that_are_not_probabilities_get_no_brier_score_or_default_threshold(evaluate):
    found = evaluate("label,score\n0,-2\n1,3\n")
    assert found["operating_points"] == {}
    assert "brier" not in found


def test_several_classes_get_the_overall_accuracy(evaluate):
    rows = ["a,.8,.1,.1", "b,.1,.8,.1", "c,.1,.1,.8", "c,.8,.1,.1"]
    found = evaluate("\n".join(["label,score_a,score_b,score_c", *rows]))
    assert found["tables"]["points"][-1]["accuracy"] == 0.75


def test_a_second_score_is_tested_against_the_first(evaluate, shared):
    found = evaluate((shared / "reference" / "predictions_mixed.csv").read_text())
    assert found["tables"]["paired"][0]["p"] == pytest.approx(0.3635058923496)


@pytest.mark.parametrize("heading", ["MRN", "Patient", "PatientID", "subject_id"])
def test_patients_under_another_heading_still_cluster_the_interval(evaluate, heading):
    rows = "".join(
        f"\n{n // 3},{n // 3 % 2},{n * 37 % 10 / 20 + n // 3 % 2 / 4}" for n in range(30)
    )
    figures = evaluate(f"{heading},label,score{rows}")
    assert figures["patients"] == 10
    assert figures["auc"] == evaluate(f"patient_id,label,score{rows}")["auc"]


def test_a_threshold_in_percent_is_refused_for_scores_between_0_and_1(evaluate):
    assert "between 0 and 1" in evaluate(HEADER + GOOD, "--threshold", "40")


def test_the_positive_label_is_set_against_all_the_others(evaluate):
    # Of the ten pairs of a 2 with another row, only 0.6 against 0.7 is out of order.
    text = "label,score\n0,0.1\n0,0.3\n0,0.4\n1,0.2\n1,0.7\n2,0.6\n2,0.9\n"
    assert evaluate(text, "--positive", "2")["auc"]["value"] == pytest.approx(0.9)


def test_a_misspelled_positive_label_does_not_become_a_negative(evaluate):
    text = "label,score\nnormal,0.1\npneumonia,0.9\npnuemonia,0.8\n"
    assert "another spelling" in evaluate(text, "--positive", "pneumonia")


def test_two_patient_columns_that_disagree_stop_until_one_is_chosen(evaluate):
    text = "Patient,MRN,label,score\nAl Li,1,0,0.1\nA. Li,1,0,0.2\nBo Ng,2,1,0.9\n"
    assert "--column patient_id=mrn" in evaluate(text)
    assert evaluate(text, "--column", "patient_id=MRN")["patients"] == 2


@pytest.mark.parametrize(
    ("rows", "reasons"),
    [
        ("0,0.1,\n1,0.9,\n", ["scores do not overlap", "no baseline on age and sex"]),
        ("0,0,30\n1,1,40\n0,1,50\n", ["every score is 0 or 1", "Too few patients"]),
        ("0,0,30\n1,0,30\n", ["every score is 0 or 1"]),
        ("0,0.5,30\n1,0.5,40\n" * 9, ["every score is the same", "leaves out sex"]),
        ("0,-2,30\n1,3,40\n" * 9, ["no decision curve", "The two combined"]),
    ],
)
def test_what_cannot_be_computed_is_left_out_with_its_reason(evaluate, tmp_path, rows, reasons):
    evaluate("label,score,age\n" + rows)
    page = (tmp_path / "p-report.html").read_text("utf-8")
    assert [reason for reason in reasons if reason not in page] == []


def test_acting_on_everyone_has_the_net_benefit_of_a_hand_calculation(evaluate):
    row = evaluate("label,score\n1,0.9\n0,0.2\n0,0.1\n0,0.1\n")["tables"]["net_benefit"][19]
    # At 20%, a false positive costs a quarter of a case, and a score of 0.2 is positive.
    assert (row["net_benefit"], row["treat_all"]) == pytest.approx((0.75 / 4, 0.25 / 4))


def test_paired_tests_and_coinciding_points_are_printed(evaluate, capsys):
    evaluate("label,score,score_old,crp\n" + "0,0.1,0.5,3\n1,0.9,0.5,80\n" * 9)
    main(["evaluate", "p.csv", "--baseline=CRP", "--threshold=0.4", "--threshold=0.6"])
    printed = capsys.readouterr().out
    assert "score_old: AUC 0.500" in printed
    assert "score minus this +0.500" in printed
    assert "Clinical baseline: AUC 1.000" in printed
    assert "“threshold 0.4” and “threshold 0.6” coincide" in printed


def test_a_bad_baseline_or_sensitivity_is_named(evaluate):
    assert 'no column "crp"' in evaluate(HEADER + GOOD, "--baseline", "crp")
    assert "--sensitivity is a share" in evaluate(HEADER + GOOD, "--sensitivity", "90")


def test_the_sample_size_statement_counts_patients_not_radiographs(evaluate, tmp_path):
    rows = "".join(f"\n{n // 3},{int(n < 30)},0.{n}" for n in range(90))
    (row,) = evaluate("patient_id,label,score" + rows)["tables"]["sample_size"]
    assert row["sensitivity_width"] == pytest.approx(0.9975 - 0.5550, abs=1e-4)  # 9 of 10, exact
    assert "10 positive patients and 20 negative" in (tmp_path / "p-report.html").read_text("utf-8")


@pytest.mark.parametrize("label", ["left effusion", "unreadable"])
def test_a_label_that_may_not_be_negative_is_refused(evaluate, label):
    text = f"label,score\nnormal,0.1\neffusion,0.9\n{label},0.8\n"
    assert f'row 4: label "{label}"' in evaluate(text, "--positive", "effusion")


def test_the_positive_class_is_asked_for_in_doubt_and_named_on_the_console(evaluate, capsys):
    assert "--positive" in evaluate("label,score\nnormale,0.1\nnon normale,0.9\n")
    assert main(["evaluate", "p.csv", "--positive", "non normale"]) == 0
    assert "A high score means non normale, against normale." in capsys.readouterr().out
