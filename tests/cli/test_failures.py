import socket
import sqlite3
import threading
from contextlib import closing

import pytest
from mlflow import MlflowClient, MlflowException

from cxrflow.cli.failures import explain
from cxrflow.errors import InputError
from cxrflow.study.layout import Study
from cxrflow.study.template import TEMPLATE
from cxrflow.tracking.store import Tracker


def test_a_full_disk_is_named_whichever_error_carries_it():
    with closing(sqlite3.connect(":memory:")) as database, pytest.raises(InputError) as caught:
        database.execute("PRAGMA max_page_count = 1")
        try:
            database.execute("CREATE TABLE runs (name)")
        except sqlite3.Error:
            raise InputError("no_mlflow", "It cannot be opened.") from None
    assert explain(caught.value).startswith("The disk is full")


def test_a_server_that_is_lost_is_a_message_and_a_fault_of_the_code_is_not(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with socket.socket() as closed, pytest.raises(MlflowException) as caught:
        closed.bind(("127.0.0.1", 0))
        MlflowClient(f"http://127.0.0.1:{closed.getsockname()[1]}").get_run("1")
    assert "Check the server in MLFLOW_TRACKING_URI" in explain(caught.value)
    assert explain(KeyError("name")) is None


def test_a_store_of_an_older_mlflow_gets_the_command_that_upgrades_it(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    Tracker("study", tmp_path / "new.db", tmp_path / "mlruns")
    (old := tmp_path / "old store.db").write_bytes((tmp_path / "new.db").read_bytes())
    with closing(sqlite3.connect(old)) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    with pytest.raises(InputError, match=f"mlflow db upgrade 'sqlite:///{old}'"):
        Tracker("study", old, tmp_path / "mlruns")


def test_a_second_writer_waits_for_the_first(tmp_path):
    (tmp_path / "params.yaml").write_bytes((TEMPLATE / "params.yaml").read_bytes())
    entered = threading.Event()

    def write():
        with Study(tmp_path).alone():
            entered.set()

    with Study(tmp_path).alone():
        (second := threading.Thread(target=write)).start()
        assert not entered.wait(0.5)
    second.join()
    assert entered.is_set()
