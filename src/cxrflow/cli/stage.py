"""`cxrflow stage NAME`: what dvc.yaml and MLproject call."""

import argparse
import importlib
from pathlib import Path

from cxrflow.cli import main
from cxrflow.cli.fork_server import Work, run_forked
from cxrflow.stages import STAGES, run_stage

MLFLOW = [
    "cxrflow.tracking.store",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
]
CHECKS = ["great_expectations"]
NETWORKS = ["cxrflow.training.workers", "timm"]
IMPORTED_LATE = {
    "stamp": ["cxrflow.config", "pyarrow.dataset", *MLFLOW],
    "validate": CHECKS,
    "split": CHECKS,
    "train": NETWORKS,
    "ensemble": NETWORKS,
}
"""Slow imports that a stage makes only as it runs, and that later stages need too."""
LIKELY_NEXT = {"ingest": "validate", "validate": "train", "split": "train"}
"""While a stage runs, the server has time to import for one that will most likely follow."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)


def run(args: argparse.Namespace) -> int:
    work = Work(_preload, lambda name: main(["stage", name]), LIKELY_NEXT, last=STAGES[-1])
    if args.own_process and (code := run_forked(args.name, work)) is not None:
        return code
    from cxrflow.study.layout import Study

    with (study := Study(Path())).alone():
        run_stage(study, args.name)
    return 0


def _preload(stage: str) -> None:
    """Do in the fork server what each stage would do again: import, and read cxrflow's files."""
    from cxrflow.code_digest import code_digest
    from cxrflow.study.ownership import own_outputs

    for module in [f"cxrflow.stages.{stage}", *IMPORTED_LATE.get(stage, ())]:
        importlib.import_module(module)
    own_outputs()
    for name in STAGES:
        code_digest(f"cxrflow.stages.{name}")
