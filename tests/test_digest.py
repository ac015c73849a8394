from cxrflow import digest


def test_looking_at_a_models_folder_does_not_make_it_another_model(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    before = digest.digest_files(tmp_path)
    (tmp_path / ".DS_Store").write_bytes(b"\0\xff")
    assert digest.digest_files(tmp_path) == before
    (tmp_path / "decision.json").write_text("{}")
    assert digest.digest_files(tmp_path) != before
