"""Records as MLflow runs, and training stages as MLflow project entry points."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path

import mlflow.projects
from mlflow.entities import Metric, Param
from mlflow.exceptions import ExecutionException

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


def as_entry_point(tracker: Tracker, root: Path, stage: str, work: Callable[[str], None]) -> None:
    """Do a stage's `work` under its MLproject entry point; `work` gets that run's id.

    From `dvc repro` this starts the entry point, which comes back here in a new process.
    """
    if run_id := os.environ.get("MLFLOW_RUN_ID"):
        tracker.client.set_tag(run_id, "mlflow.runName", stage)
        work(run_id)
        return
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    mlflow.set_tracking_uri(tracker.uri)
    try:
        with chdir(root):
            done = mlflow.projects.run(
                ".", stage, experiment_id=tracker.experiment_id, env_manager="local"
            )
    except ExecutionException:
        raise SystemExit(f"The {stage} stage stopped. `dvc repro` goes on from here.") from None
    children = f"tags.`mlflow.parentRunId` = '{done.run_id}'"
    if not tracker.client.search_runs([tracker.experiment_id], children, max_results=1):
        tracker.client.delete_run(done.run_id)  # Every job was done already.
