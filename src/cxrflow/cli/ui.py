"""`cxrflow ui`: MLflow's pages for this study, on this machine alone."""

import argparse
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from cxrflow.errors import InputError
from cxrflow.study.layout import Study

if TYPE_CHECKING:
    from cxrflow.tracking.store import Tracker

HOST, PORTS = "127.0.0.1", range(5000, 5050)
# Networks and ensembles in one list, best on validation data first.
VIEW = {
    "workflowType": "machine_learning",
    "searchFilter": "metrics.auc_validation >= 0",
    "orderByKey": "metrics.`auc_validation`",
    "orderByAsc": "false",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, default=Path(), help="the study's folder")
    parser.add_argument("--port", type=int, help="default: the first free one from 5000")


def run(args: argparse.Namespace) -> int:
    study = Study(args.study)
    tracker = study.tracker
    if tracker.uri.startswith(("http://", "https://")):
        _print_links(tracker.uri.rstrip("/"), tracker)
        return 0
    with _reserve_port(args.port) as reservation:
        port = reservation.getsockname()[1]
        _print_links(f"http://{HOST}:{port}", tracker)
        print("The pages are up in a few seconds. Ctrl-C stops them.", flush=True)
        os.chdir(study.root)
        os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
        server = ["server", "--backend-store-uri", tracker.uri, "--no-serve-artifacts"]
        server += ["--host", HOST, "--port", str(port), "--workers", "1"]
        os.execv(sys.executable, [sys.executable, "-m", "mlflow", *server])


def _print_links(address: str, tracker: "Tracker") -> None:
    print(f"Runs:   {address}/#/experiments/{tracker.experiment_id}/runs?{urlencode(VIEW)}")
    print(f"Models: {address}/#/models/{tracker.name}", flush=True)


def _reserve_port(wanted: int | None) -> socket.socket:
    """A UDP socket whose number is that of a free TCP port.

    MLflow takes seconds to open its port. The server inherits this socket, so that another
    `cxrflow ui` that starts meanwhile passes over the number.
    """
    reservation = socket.socket(type=socket.SOCK_DGRAM)
    reservation.set_inheritable(True)
    for port in PORTS if wanted is None else [wanted]:
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as free:
            reservation.bind(free.getsockname())
            return reservation
    reservation.close()
    if wanted is None:
        message = f"Ports {PORTS[0]} to {PORTS[-1]} are all taken. Name a free one with --port."
    else:
        message = f"--port {wanted} is taken or not allowed. Leave it out to get a free port."
    raise InputError("port_taken", message)
