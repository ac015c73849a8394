import subprocess

import pytest
from PIL import Image

from cxrflow.cli import main


@pytest.fixture
def init(tmp_path, monkeypatch, capsys):
    """Run `init` on a sheet with these labels, a patient each. Returns the exit code and text."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "xrays").mkdir()

    def run(labels, *options, heading="label", folder="study"):
        lines = [f"path,patient_id,{heading}"]
        for number, label in enumerate(labels):
            Image.new("L", (40, 40), number).save(tmp_path / f"xrays/{number}.png")
            lines.append(f'xrays/{number}.png,p{number},"{label}"')
        (tmp_path / "sheet.csv").write_text("\n".join(lines), encoding="utf-8")
        column = ["--column", f"label={heading}"] * (heading != "label")
        code = main(["init", folder, "--data", "sheet.csv", *column, *options])
        return code, "".join(capsys.readouterr())

    return run


def contents(root):
    return {file: file.read_bytes() for file in root.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "name",
    [
        *("out/manuscript/draft.docx", "mlruns/0/meta.yaml", "mlflow.db", ".gitignore"),
        *(".dvcignore", ".dvc/cache/a", ".cxrflow/history", "dvc.lock"),
    ],
)
def test_init_refuses_a_folder_with_files_that_a_study_would_change(init, tmp_path, name):
    (file := tmp_path / "study" / name).parent.mkdir(parents=True)
    file.write_text("mine")
    code, said = init(["normal", "tb"] * 4)
    assert code == 1 and name.split("/")[0] in said
    assert contents(tmp_path / "study") == {file: b"mine"}


def test_init_refuses_a_folder_whose_files_git_tracks(init, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/analysis.py").write_text("mine")
    subprocess.run("git init -q && git add study", shell=True, check=True)
    code, said = init(["normal", "tb"] * 4)
    assert code == 1 and "git tracks" in said
    assert len(contents(tmp_path / "study")) == 1


def test_init_works_beside_the_radiographs_and_git_sees_the_history_alone(init, tmp_path):
    (tmp_path / "out").mkdir()
    assert init(["normal", "tb"] * 4, folder=".")[0] == 0
    (tmp_path / ".cxrflow").mkdir()
    (tmp_path / ".cxrflow/history").write_text("ours")
    seen = subprocess.check_output(["git", "status", "--short"], text=True)
    assert ".cxrflow/" in seen and "xrays" not in seen and "sheet" not in seen
