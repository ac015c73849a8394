"""`cxrflow stage NAME`: what dvc.yaml and MLproject call."""

import argparse
import importlib
from pathlib import Path

from cxrflow.stages import STAGES
from cxrflow.stages.study import Study


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)


def run(args: argparse.Namespace) -> int:
    with (study := Study(Path())).alone():
        importlib.import_module(f"cxrflow.stages.{args.name}").run(study)
    return 0
