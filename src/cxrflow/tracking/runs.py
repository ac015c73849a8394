"""Records as MLflow runs, and training stages as MLflow project entry points."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import cache
from pathlib import Path

from mlflow import MlflowException
from mlflow.entities import Metric, Param

from cxrflow.digest import digest
from cxrflow.records import Record
from cxrflow.tracking.store import Tracker

RECORD = "cxrflow.record"
# MLflow's compare view opens on the first three params of the alphabet.
_SHOWN_AS = {"cut": "backbone_cut", "dropout": "backbone_dropout"}


def publish(
    tracker: Tracker,
    record: Record,
    parent_run: Callable[[], str] | None = None,
    files: Path | None = None,
) -> str:
    """The id of the run that shows `record`. It is made only if no finished run shows it yet."""
    client, mark = tracker.client, digest(asdict(record), tracker.identity)
    for run in client.search_runs([tracker.experiment_id], f"tags.`{RECORD}` = '{mark}'"):
        if run.info.status == "FINISHED":
            return run.info.run_id
        # Left by a killed process. Deleting it would need more rights than a colleague has.
        client.set_terminated(run.info.run_id, "KILLED")
    tags = {RECORD: mark, "cxrflow.key": record.key, "cxrflow.parent_key": record.parent_key}
    tags |= {"mlflow.source.name": "cxrflow"}
    if parent_run:
        tags["mlflow.parentRunId"] = parent_run()
    run_id = client.create_run(tracker.experiment_id, tags=tags, run_name=record.name).info.run_id
    now = int(time.time() * 1000)
    client.log_batch(
        run_id,
        params=[Param(_SHOWN_AS.get(key, key), str(value)) for key, value in record.params.items()],
        metrics=[
            Metric(re.sub(r"[^\w .-]", "_", name), value, now, step)
            for step, values in enumerate([record.metrics, *record.curves])
            for name, value in values.items()
        ],
    )
    if files:
        client.log_artifacts(run_id, str(files))
    client.set_terminated(run_id)
    return run_id


@contextmanager
def entry_point(tracker: Tracker, stage: str) -> Iterator[Callable[[], str]]:
    """Yields a function that gives the id of the run of a stage's MLproject entry point.

    `mlflow run` has made that run already. Under `dvc repro` it is made here, with the same tags,
    and only once a job has something new to show.
    """
    client = tracker.client
    if given := os.environ.get("MLFLOW_RUN_ID"):
        client.set_tag(given, "mlflow.runName", stage)
        yield lambda: given
        return
    tags = {"mlflow.source.name": "cxrflow", "mlflow.source.type": "PROJECT"}
    tags["mlflow.project.entryPoint"] = stage
    started, status = int(time.time() * 1000), "FAILED"

    @cache
    def run_id() -> str:
        return client.create_run(tracker.experiment_id, started, tags, stage).info.run_id

    try:
        yield run_id
        status = "FINISHED"
    finally:
        with suppress(MlflowException):  # The store may be what failed.
            if run_id.cache_info().currsize:
                client.set_terminated(run_id(), status)
