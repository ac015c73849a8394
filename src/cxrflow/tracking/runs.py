"""Records as MLflow runs, and training stages as MLflow project entry points."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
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
    tracker: Tracker, record: Record, parent_run: str | None = None, files: Path | None = None
) -> str:
    """The id of the run that shows `record`. It is made only if no finished run shows it yet."""
    client, mark = tracker.client, digest(asdict(record), tracker.identity)
    for run in client.search_runs([tracker.experiment_id], f"tags.`{RECORD}` = '{mark}'"):
        if run.info.status == "FINISHED":
            return run.info.run_id
        client.delete_run(run.info.run_id)  # Left by a killed process.
    tags = {RECORD: mark, "cxrflow.key": record.key, "cxrflow.parent_key": record.parent_key}
    tags |= {"mlflow.source.name": "cxrflow"}
    if parent_run:
        tags["mlflow.parentRunId"] = parent_run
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
def entry_point(tracker: Tracker, stage: str) -> Iterator[str]:
    """The id of the run of a stage's MLproject entry point.

    `mlflow run` has made it already. Under `dvc repro` it is made here, with the same tags, which
    saves a second process and its imports.
    """
    client = tracker.client
    if run_id := os.environ.get("MLFLOW_RUN_ID"):
        client.set_tag(run_id, "mlflow.runName", stage)
        yield run_id
        return
    tags = {"mlflow.source.name": "cxrflow", "mlflow.source.type": "PROJECT"}
    tags["mlflow.project.entryPoint"] = stage
    run_id = client.create_run(tracker.experiment_id, tags=tags, run_name=stage).info.run_id
    try:
        yield run_id
    except BaseException:
        with suppress(MlflowException):  # The store may be what failed.
            client.set_terminated(run_id, "FAILED")
        raise
    client.set_terminated(run_id)
    children = f"tags.`mlflow.parentRunId` = '{run_id}'"
    if not client.search_runs([tracker.experiment_id], children, max_results=1):
        client.delete_run(run_id)  # Every job was done already.
