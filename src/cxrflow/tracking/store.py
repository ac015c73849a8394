"""A study's MLflow store: SQLite beside it, or the server in MLFLOW_TRACKING_URI."""

import logging
import os
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import shorten
from urllib.parse import quote, unquote

from mlflow import MlflowClient, MlflowException
from mlflow.entities import Experiment
from sqlalchemy import Engine, event

from cxrflow.atomic import writing
from cxrflow.errors import InputError
from cxrflow.identity import folder_identity

# MLflow keeps absolute paths in these columns, and has no call that changes them.
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def database_uri(database: Path) -> str:
    return f"sqlite:///{quote(database.as_posix(), safe='/: ')}"


class Tracker:
    def __init__(self, name: str, database: Path, artifacts: Path, *, own: bool = False) -> None:
        """With `own`, open the store in `database` even if a server is named."""
        logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # It logs what it then raises.
        # A server that is down should be a message in seconds, not in minutes.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        named = os.environ.get("MLFLOW_TRACKING_URI", "")
        file = unquote(named.removeprefix("sqlite:///"))
        self.local = own or not named or Path(file).resolve() == database
        self.name, self.uri = name, database_uri(database) if self.local else named
        if self.local and database.exists():
            _follow_move(database, artifacts.as_uri())
        elif self.local:
            _create(database)
        try:
            self.client = MlflowClient(self.uri, self.uri)
            experiment = self._open(artifacts.as_uri() if self.local else None)
        except MlflowException as error:
            if error.error_code in ("PERMISSION_DENIED", "UNAUTHENTICATED"):
                raise
            if self.local and "out-of-date database schema" in error.message:
                raise InputError(
                    "no_mlflow",
                    f"{database} is from another release of MLflow. Keep a copy, and run: "
                    f"mlflow db upgrade {shlex.quote(self.uri)}",
                ) from None
            raise InputError(
                "no_mlflow",
                f"The MLflow store cannot be opened ({shorten(error.message, 160)}). Check "
                "the server in MLFLOW_TRACKING_URI, or unset that to use the study's own store.",
            ) from None
        self.experiment_id: str = experiment.experiment_id
        self.identity = f"{experiment.creation_time}{folder_identity(artifacts) * self.local}"
        """Changes when the database or its files are deleted, so that they are filled again."""

    def _open(self, location: str | None) -> Experiment:
        found = self.client.get_experiment_by_name(self.name)
        if found is None:
            # The tag makes the UI open on training runs and not on its pages for language models.
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return self.client.get_experiment(
                self.client.create_experiment(self.name, location, tags)
            )
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return found


def _create(database: Path) -> None:
    """Make an empty store aside, so that MLflow's migrations need not each wait for the disk."""

    def do_not_wait(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA synchronous = OFF")

    event.listen(Engine, "connect", do_not_wait)
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder, writing(database) as scratch:
            uri = database_uri(made := Path(folder, database.name))
            MlflowClient(uri, uri).search_experiments()
            shutil.copyfile(made, scratch)
    finally:
        event.remove(Engine, "connect", do_not_wait)


def _follow_move(database: Path, here: str) -> None:
    """Point a study that was moved or copied at its own files, not at the old folder's."""
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        try:
            rows = connection.execute(
                "SELECT DISTINCT artifact_location FROM experiments WHERE experiment_id > 0"
            ).fetchall()
        except sqlite3.DatabaseError as error:
            raise InputError(
                "no_mlflow",
                f"{database} cannot be read ({error}). If it is damaged, restore it from a backup, "
                "or move it aside: `dvc repro` fills a new one with the present results.",
            ) from None
        for (old,) in rows:
            if old != here and old.endswith(here[here.rindex("/") :]):
                for table, column in _LOCATIONS.items():
                    connection.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": here},
                    )
