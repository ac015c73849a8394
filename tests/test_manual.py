"""The commands of the README and of two pages, as written, from an installed wheel."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import timm
from dvc.utils.hydra import apply_overrides

from cxrflow.data.phantoms import draw_phantoms

ROOT = Path(__file__).parents[1]
# The default recipe, with fewer and smaller networks. Its audits and its gate are as they come.
SMALL = ["data.size=96", "train.size=96", "train.fit.start_size=null", "train.fit.epochs=12"]
SMALL += ["split.folds=2", "+evaluate.replicates=200"]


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
    draw_phantoms(drawn := home / "drawn", patients=160)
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


@pytest.fixture
def shell(home):
    return Shell(home, home.with_name("site"))


@pytest.fixture(scope="module")
def readme(home):
    """What the README's commands printed."""
    try:
        timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True)
    except OSError:
        pytest.skip("needs to download MobileNet-V2's ImageNet weights")
    study, printed, shell = home.with_name("my-study"), {}, Shell(home, home.with_name("site"))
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
                printed["predict"] = shell(line)
            case [_, "init"]:
                shell(line)
                apply_overrides(study / "params.yaml", SMALL)
            case _:
                shell(line)
    return printed


def test_the_default_recipe_learns_passes_the_gate_unaided_and_scores(home, readme):
    out = home.with_name("my-study") / "out"
    promotion = json.loads((out / "promotion.json").read_text())
    assert (promotion["promoted"], promotion["override"]) == (True, None)
    audits = json.loads((out / "audit/findings.json").read_text())
    assert {audit["verdict"] for audit in audits} == {"pass"}
    assert "Cross-validated macro AUC" in (out / "report.html").read_text()
    assert "http://127.0.0.1:" in readme["ui"]
    assert re.search(r"Scored (\d+) of \1 files with models:/my-study@staging", readme["predict"])
    assert "Warning" not in readme["predict"]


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


def test_a_colleague_takes_the_study_over_without_training_and_tries_a_setting(home, shell, readme):
    printed, shell.folder = {}, home.with_name("my-study")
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
