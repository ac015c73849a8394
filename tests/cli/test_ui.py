"""`cxrflow ui`, up to where MLflow's server takes the process over."""

import os
import re
import socket
import tomllib
from pathlib import Path

import pytest

from cxrflow.cli import main

ROOT = Path(__file__).parents[2]


class Started(BaseException):
    pass


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("ui") / "Röntgen (2024)" / "study").mkdir(parents=True)
    (folder / "params.yaml").write_bytes((ROOT / "pipelines/default.yaml").read_bytes())
    return folder


@pytest.fixture
def ui(study, monkeypatch, capsys):
    """Returns the server's port and those of the printed links."""
    monkeypatch.chdir(study)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")

    def start(*options, meanwhile=lambda: None):
        def execv(_, words):
            links = re.findall(r"127.0.0.1:(\d+)/", capsys.readouterr().out)
            meanwhile()
            raise Started(int(words[words.index("--port") + 1]), set(map(int, links)))

        monkeypatch.setattr(os, "execv", execv)
        try:
            return main(["ui", *options])
        except Started as started:
            return started.args

    return start


def test_a_taken_port_is_passed_over_and_the_links_are_to_its_own_server(ui):
    first, _ = ui()
    with socket.create_server(("127.0.0.1", first)):
        port, links = ui()
    assert port != first and links == {port}


def test_a_port_whose_server_is_still_starting_is_passed_over(ui):
    second = []
    first, _ = ui(meanwhile=lambda: second.extend(ui()))
    assert second[0] != first


def test_a_named_port_that_is_taken_is_a_message_and_no_link(ui, capsys):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert ui("--port", str(port)) == 1
    printed = capsys.readouterr()
    assert f"--port {port} is taken" in printed.err and "http" not in printed.out
    assert ui("--port", str(port)) == (port, {port})


def test_the_store_of_a_study_with_an_awkward_path_lies_in_the_study(ui, study):
    ui()
    assert list(study.parents[1].rglob("mlflow.db")) == [study / "mlflow.db"]
    # SQLAlchemy 2.0 does not unquote the path, and makes R%C3%B6ntgen %282024%29/ beside it.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert "sqlalchemy>=2.1" in project["dependencies"]
