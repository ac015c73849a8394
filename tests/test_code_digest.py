import ast
import shutil
from pathlib import Path

import pytest

from cxrflow import code_digest as source
from cxrflow.code_digest import closure, code_digest, code_version
from cxrflow.stages import STAGES

REAL = source.PACKAGE
FILES = {
    "__init__.py": "",
    "stage.py": """
from typing import TYPE_CHECKING
from cxrflow.tools import table
from cxrflow.tools.maths import double
if TYPE_CHECKING:
    from cxrflow.tools.maths import Hinted
def run(x: "Hinted"):
    '''Runs.'''
    from cxrflow.tools.maths import lazy
    log.info(f"Running {x}")
    return double(x) + lazy() + table.ROWS
""",
    "tools/__init__.py": "setup('parent')",
    "tools/table.py": "ROWS = {}\nROWS['a'] = 'filled'\nPAGE = 'page.html'\nSCRIPT = 'script.py'",
    "tools/page.html": "<p>template</p>",
    "tools/script.py": "serve('script')",
    "tools/maths.py": """
import numpy as np
FACTOR = 2
def double(x):
    return np.sqrt(FACTOR * x)  # Twice.
def lazy():
    return f"{1:>{2}} é"
def beside():
    return 'beside'
class Hinted:
    size = 'hinted'
""",
}


def forget():
    for cached in (source._file, source._module, source._definition, code_version):
        cached.cache_clear()


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "PACKAGE", tmp_path)
    forget()
    yield tmp_path
    forget()


@pytest.fixture
def toy(package):
    (package / "tools").mkdir()
    for name, text in FILES.items():
        (package / name).write_text(text, "utf-8")
    return package


def edit(file: Path, old: str, new: str):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new), "utf-8")
    forget()


@pytest.mark.parametrize(
    ("file", "old", "new", "counts"),
    [
        ("tools/maths.py", "# Twice.", "# Two times.", False),
        ("tools/maths.py", "(FACTOR * x)", "(\n(FACTOR*x),\n)", False),
        ("tools/maths.py", "'beside'", "'other'", False),
        ("tools/maths.py", "'hinted'", "'other'", False),
        ("stage.py", "'''Runs.'''", "", False),
        ("stage.py", "Running", "Starting", False),
        ("tools/maths.py", "FACTOR = 2", "FACTOR = 2.0", True),
        ("tools/maths.py", "FACTOR * x", "FACTOR + x", True),
        ("tools/maths.py", "import numpy", "import cupy", True),
        ("tools/maths.py", "é", "e", True),
        ("tools/__init__.py", "parent", "other", True),
        ("tools/table.py", "filled", "other", True),
        ("tools/page.html", "template", "other", True),
        ("tools/script.py", "script", "other", True),
    ],
)
def test_an_edit_counts_only_if_it_can_change_what_the_module_does(toy, file, old, new, counts):
    before = code_digest("cxrflow.stage")
    edit(toy / file, old, new)
    assert (code_digest("cxrflow.stage") != before) == counts


def test_stray_files_and_moved_definitions_change_nothing(toy):
    before = code_digest("cxrflow.stage")
    for name in (".DS_Store", "._maths.py", "maths.py~", "maths copy.py", "latin.py"):
        (toy / "tools" / name).write_bytes(b"\0\xff")
    (toy / "tools/maths.py").rename(toy / "tools/sums.py")
    edit(toy / "stage.py", "tools.maths", "tools.sums")
    assert code_digest("cxrflow.stage") == before


def test_every_python_gives_the_same_digest(toy):
    """A study's stamps and jobs must survive an upgrade of Python, and reach a colleague's."""
    assert code_digest("cxrflow.stage") == "f0c50fa8d7f2e3a5"


def test_a_starting_point_that_is_gone_is_an_error_and_not_a_constant(toy):
    with pytest.raises(LookupError):
        code_digest("cxrflow.stage", "renamed")


@pytest.mark.parametrize(
    ("file", "counts"),
    [(f"training/{name}.py", True) for name in ("losses", "augmentation", "fit", "checkpoint")]
    + [(f"models/{name}.py", True) for name in ("classifier", "unet", "preprocessing")]
    + [(f"training/{name}.py", False) for name in ("scoring", "workers", "cluster", "tuning")]
    + [("models/predictor.py", False)],
)
def test_a_jobs_key_follows_only_the_code_that_shapes_weights(package, file, counts):
    for name in ("models", "training"):
        shutil.copytree(REAL / name, package / name, ignore=shutil.ignore_patterns("__pycache__"))
    before = code_version()
    edit(package / file, "\nfrom ", "\nprint()\nfrom ")
    assert (code_version() != before) == counts


def test_the_wording_of_an_error_retrains_nothing(package):
    shutil.copytree(REAL / "training", package / "training")
    before = code_version()
    edit(package / "training/fit.py", "was not finite", "overflowed")
    assert code_version() == before


def test_every_import_in_the_source_can_be_followed():
    """Relative imports, `import *` and names that a module makes up as it runs cannot."""
    for file in REAL.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, file
                for alias in node.names if node.module.startswith("cxrflow") else ():
                    is_module = source._file(f"{node.module}.{alias.name}")
                    assert is_module or alias.name in source._module(node.module), (
                        file,
                        alias.name,
                    )


def test_no_stage_depends_on_another_stages_code():
    for stage in STAGES:
        modules = {module for module, _ in closure(f"cxrflow.stages.{stage}")}
        assert {name for name in modules if ".stages." in name} == {f"cxrflow.stages.{stage}"}
