import json
import subprocess
import sys

import pytest

from cxrflow.cli import main


def test_the_command_gives_the_reference_figures_and_a_report_without_ids(shared, tmp_path, capsys):
    folder, report = shared / "reference", tmp_path / "report.html"
    files = [folder / "boxes.csv", "--images", folder / "images.csv", "--report", report]
    options = ["--model", folder / "detections.csv", "--pooled", "--json"]
    assert main(["agreement", *map(str, files + options)]) == 0
    result = json.loads(capsys.readouterr().out)
    expected = json.loads((folder / "expected.json").read_text())
    pooled = expected["staple"]["values"]["boxes.csv"]["pooled"]
    assert result["consensus_pixels"] == pooled["consensus_pixels"]
    specificities = [row["specificity"] for row in result["tables"]["staple"]]
    assert specificities == pytest.approx(pooled["specificity"], abs=1e-4)
    areas = expected["average_precision"]["values"]["coco_matching_all_point"]
    found = [row["ap"] for row in result["tables"]["average_precision"][:11]]
    assert found == pytest.approx([*areas["ap"], areas["map"]], abs=1e-9)
    assert result["tables"]["tests"][2]["df"] == "3, 36"
    page = report.read_text("utf-8")
    assert page.count("<figure>") == 4 and "not independent samples" in page
    assert ">b05" not in page and "http" not in page.replace("http-equiv", "").split("<img")[0]


def test_readers_files_alone_need_no_torch_and_names_stay_text(tmp_path):
    rows = "image_id,reader,x,y,width,height\na,<b>,5,5,9,9\na,$_$,6,6,9,9\nb,<b>,,,,\nb,$_$,,,,"
    (tmp_path / "boxes.csv").write_text(rows)
    code = "import sys, cxrflow.cli as cli; sys.exit(cli.main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", code, "agreement", "boxes.csv"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert b"<b>: 2 read, 1 of them clear" in printed and b"is their intersection" in printed
    assert "<b>" not in (tmp_path / "agreement-report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("rows", "message"), [("a,A,,,,", "two or more"), ("a,A,,,,\nb,B,,,,", "the same name")]
)
def test_readers_who_cannot_be_compared_are_told_why(tmp_path, capsys, rows, message):
    (tmp_path / "boxes.csv").write_text(f"image_id,reader,x,y,width,height\n{rows}")
    assert main(["agreement", str(tmp_path / "boxes.csv")]) == 1
    assert message in capsys.readouterr().err
