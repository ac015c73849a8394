"""The commands of the README and of two pages, as written, from an installed wheel. In order."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from dvc.utils.hydra import apply_overrides

from cxrflow.data.phantoms import draw_phantoms

ROOT = Path(__file__).parents[1]
SMALL = ["data.size=64", "train.size=32", "train.fit.epochs=2", "+evaluate.replicates=200"]
SMALL += [
    "train.backbones.0.members=1",
    "+train.backbones.0.weights=random",
    "split.validation=0.2",
]


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    return [line.partition("#")[0].strip() for block in blocks for line in block.splitlines()]


class Shell:
    def __init__(self, folder, site):
        self.folder = folder
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("MLFLOW_")} | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(site),
            # pip builds the wheel with what is at hand, and installs it alone, in `site`.
            "PIP_TARGET": str(site),
            "PIP_NO_DEPS": "1",
            "PIP_NO_BUILD_ISOLATION": "0",
        }
        for who in ("AUTHOR", "COMMITTER"):
            self.environment |= {f"GIT_{who}_NAME": "test", f"GIT_{who}_EMAIL": "test@example.org"}

    def start(self, line, folder=None):
        return subprocess.Popen(
            ["bash", "-c", line],
            cwd=folder or self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def __call__(self, line, folder=None):
        process = self.start(f"{line} && echo && pwd", folder)
        output = process.communicate()[0]
        assert process.returncode == 0 and "Traceback" not in output, f"{line}\n{output}"
        if not folder:
            self.folder = Path(output.splitlines()[-1])
        return output


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An export with its sheet, and the same radiographs by manifest and in a folder per class."""
    home = tmp_path_factory.mktemp("manual") / "Hôpital d'Été" / "données"
    draw_phantoms(drawn := home / "drawn", patients=40, size=64)
    rows = pd.read_csv(drawn / "manifest.csv", dtype=str)
    shutil.copytree(drawn / "images", home / "export")
    rows[["patient_id", "label"]].drop_duplicates().to_excel(home / "sheet.xlsx", index=False)
    rows[["patient_id", "label"]].assign(path="drawn/" + rows.path).to_csv(
        home / "manifest.csv", index=False
    )
    for path, label in zip(rows.path, rows.label, strict=True):
        (home / "xrays" / label).mkdir(parents=True, exist_ok=True)
        shutil.copy(drawn / path, home / "xrays" / label)
    return home


@pytest.fixture(scope="module")
def shell(home):
    return Shell(home, home.with_name("site"))


def test_the_readme_leads_to_a_report_and_to_scores(home, shell):
    study, printed = home.with_name("my-study"), {}
    for line in commands("README.md"):
        match line.split()[:2]:
            case ["pip", _]:
                shell(line, ROOT)
                assert (home.with_name("site") / "cxrflow/template/dvc.yaml").exists()
            case ["make", _]:  # One is this test, and the other takes minutes.
                shell(f"{line} --dry-run", ROOT)
            case [_, "ui"]:
                with shell.start(line) as server:
                    printed["ui"] = server.stdout.readline()
                    os.killpg(server.pid, signal.SIGKILL)
            case [_, "predict"]:
                shutil.copytree(home / "xrays/viral", study / "new-radiographs")
                shell("cxrflow promote --override 'Too small to learn'")
                printed["predict"] = shell(line)
            case [_, "init"]:
                shell(line)
                apply_overrides(study / "params.yaml", SMALL)
            case _:
                shell(line)
    assert "Test AUC" in (study / "out/report.html").read_text()
    assert "http://127.0.0.1:5000/" in printed["ui"]
    assert re.search(r"Scored (\d+) of \1 files with models:/my-study@staging", printed["predict"])


def test_each_kind_of_own_data_is_checked_and_makes_a_study(home, shell):
    inits = re.findall(
        r"`(cxrflow init study .*?)`", (ROOT / "docs/own-data.md").read_text("utf-8")
    )
    assert len(inits) == 3
    for line in inits:
        assert "Next: cd study" in shell(line, home)
        shutil.rmtree(home / "study")
    for line in commands("docs/own-data.md"):
        assert "Faults: 0." in shell(line, home)
    assert (home / "look.png").exists()


def test_a_colleague_takes_the_study_over_without_training_and_tries_a_setting(home, shell):
    printed = {}
    for line in commands("docs/team.md"):
        printed[" ".join(line.split()[:2])] = shell(line)
    assert shell.folder == home.with_name("their-copy")
    assert "epoch" not in printed["dvc repro"]
    assert "registered as version 1" in printed["dvc repro"]
    assert "epoch 1" in printed["dvc exp"] and "Test AUC" not in printed["dvc exp"]
    assert "Validation_AUC" in printed["dvc metrics"].splitlines()[1]
    for name in ("predictions.csv", "metrics.json"):
        ours, theirs = (each / "out" / name for each in (home.with_name("my-study"), shell.folder))
        assert ours.read_bytes() == theirs.read_bytes()
