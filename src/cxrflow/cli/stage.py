"""`cxrflow stage NAME`: what dvc.yaml and MLproject call."""

import argparse
import gc
import importlib
from pathlib import Path

from cxrflow.cli import main
from cxrflow.cli.fork_server import run_forked
from cxrflow.stages import STAGES, run_stage

IMPORTED_LATE = {
    "stamp": ["cxrflow.config", "cxrflow.tracking.store", "mlflow.store.tracking.sqlalchemy_store"],
    "validate": ["great_expectations"],
    "split": ["great_expectations"],
    "train": ["cxrflow.training.workers"],
}
"""Slow imports that a stage makes only as it runs, and that later stages need too."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)


def run(args: argparse.Namespace) -> int:
    if args.own_process:
        code = run_forked(
            args.name, preload=_preload, run=lambda name: main(["stage", name]), last=STAGES[-1]
        )
        if code is not None:
            return code
    from cxrflow.study.layout import Study

    with (study := Study(Path())).alone():
        run_stage(study, args.name)
    return 0


def _preload(stage: str) -> None:
    from cxrflow.code_digest import code_digest

    # Imports make many objects and little garbage, so collecting only costs time: here, and in
    # each fork, which would copy every page that the collector touches.
    gc.disable()
    try:
        for module in [f"cxrflow.stages.{stage}", *IMPORTED_LATE.get(stage, ())]:
            importlib.import_module(module)
        for name in STAGES:  # Several stages read the source for these, which is then done once.
            code_digest(f"cxrflow.stages.{name}")
    finally:
        gc.freeze()
        gc.enable()
