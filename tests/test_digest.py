import pytest

from cxrflow import digest

STRAY = [".DS_Store", "._fit.py", "fit.py~", ".fit.py.swp", "#fit.py#", "fit copy.py", "latin.py"]
STRAY += ["fit.py.orig", "Thumbs.db", ".ipynb_checkpoints/fit.py"]


@pytest.mark.parametrize("package", ["training", "."])
def test_stray_files_neither_crash_nor_change_the_code_stamp(tmp_path, monkeypatch, package):
    monkeypatch.setattr(digest, "__file__", str(tmp_path / "digest.py"))
    (tmp_path / package / ".ipynb_checkpoints").mkdir(parents=True)
    (tmp_path / package / "fit.py").write_text("rate = 1")
    stamps = [digest.digest_code(package)]
    for name in STRAY:
        (tmp_path / package / name).write_bytes(b"\0\xff" if name[0] in ".l" else b"text")
        assert digest.digest_code(package) == stamps[0]
    for name in ("fit.py", "page.html", "flow.svg"):
        (tmp_path / package / name).write_text("changed")
        stamps.append(digest.digest_code(package))
    assert len(set(stamps)) == 4


def test_looking_at_a_models_folder_does_not_make_it_another_model(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    before = digest.digest_files(tmp_path)
    (tmp_path / ".DS_Store").write_bytes(b"\0\xff")
    assert digest.digest_files(tmp_path) == before
    (tmp_path / "decision.json").write_text("{}")
    assert digest.digest_files(tmp_path) != before
