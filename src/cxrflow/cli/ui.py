"""`cxrflow ui`: MLflow's pages for this study, on this machine alone."""

import argparse
import os
import sys
from pathlib import Path
from urllib.parse import urlencode

from cxrflow.stages.study import Study

# Networks and ensembles in one list, best on validation data first.
VIEW = {
    "workflowType": "machine_learning",
    "searchFilter": "metrics.auc_validation >= 0",
    "orderByKey": "metrics.`auc_validation`",
    "orderByAsc": "false",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, default=Path(), help="the study's folder")
    parser.add_argument("--port", type=int, default=5000)


def run(args: argparse.Namespace) -> int:
    study = Study(args.study)
    tracker = study.tracker
    served_elsewhere = tracker.uri.startswith(("http://", "https://"))
    address = tracker.uri.rstrip("/") if served_elsewhere else f"http://127.0.0.1:{args.port}"
    print(f"Runs:   {address}/#/experiments/{tracker.experiment_id}/runs?{urlencode(VIEW)}")
    print(f"Models: {address}/#/models/{tracker.name}", flush=True)
    if served_elsewhere:
        return 0
    print("The pages are up in a few seconds. Ctrl-C stops them.", flush=True)
    os.chdir(study.root)
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    server = ["server", "--backend-store-uri", tracker.uri, "--no-serve-artifacts"]
    server += ["--host", "127.0.0.1", "--port", str(args.port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", *server])
