"""What an edit of cxrflow's source reruns: real `dvc repro`, in real processes, on a copy of it."""

import compileall
import re
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from workspace import Workspace, trained

import cxrflow
from cxrflow.stages import STAGES
from cxrflow.study.layout import TEMPLATE


class Edited:
    """A tiny study, built with a copy of the source."""

    def __init__(self, folder):
        self.study = Workspace.tiny(folder)
        self.source = shutil.copytree(Path(cxrflow.__file__).parent, folder / "src/cxrflow")
        shutil.copy(TEMPLATE / "dvc.yaml", folder)
        compileall.compile_dir(self.source, quiet=1)

    def edit(self, name, pattern, new):
        text, count = re.subn(pattern, new, (self.source / name).read_text("utf-8"))
        assert count
        (self.source / name).write_text(text, "utf-8")

    def repro(self):
        """The stages that ran, and the networks that were trained."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(self.source.parent))
            output = self.study.run("dvc", "repro")
        return re.findall(r"Running stage '(\w+)'", output), trained(output)

    def weights(self):
        (file,) = (self.study / "out/train").glob("*/weights.safetensors")
        return file.read_bytes()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Each test leaves it up to date, so they may run in any order."""
    edited = Edited(tmp_path_factory.mktemp("edited"))
    assert edited.repro() == (list(STAGES), {"resnet18-01"})
    return edited


def test_editing_comments_and_docstrings_everywhere_reruns_nothing(built):
    for file in built.source.rglob("*.py"):
        built.edit(
            file, r'\A(""")?', lambda found: f"# A comment.\n{found[0] and found[0] + 'New. '}"
        )
    built.edit("training/losses.py", r'(?m)^(    """)(?=\w)', r"\1Reworded. ")
    assert built.repro() == (["stamp"], set())


def test_editing_a_figure_reruns_only_the_report(built):
    built.edit("report/figures/curves.py", r'"Sensitivity"', '"Share found"')
    assert built.repro() == (["stamp", "report"], set())
    figures = (built.study / "out/manuscript").glob("*.svg")
    assert any("Share found" in file.read_text("utf-8") for file in figures)


def test_editing_a_loss_retrains(built):
    before = built.weights()
    built.edit("training/losses.py", r"(F\.\w*cross_entropy\w*\()", r"-\1")
    stages, networks = built.repro()
    assert networks == {"resnet18-01"} and built.weights() != before
    assert not {"ingest", "validate", "split"} & set(stages)


def test_each_stage_depends_on_its_own_stamp_and_no_other():
    stages = YAML(typ="safe").load(TEMPLATE / "dvc.yaml")["stages"]
    assert list(stages) == list(STAGES)
    for name in STAGES[1:]:
        assert [dep for dep in stages[name]["deps"] if "stamps" in dep] == [f"out/stamps/{name}"]
