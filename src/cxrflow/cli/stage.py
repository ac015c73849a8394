"""`cxrflow stage NAME`: what dvc.yaml and MLproject call."""

import argparse
from pathlib import Path

from cxrflow.stages import STAGES, run_stage
from cxrflow.study.layout import Study


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=STAGES)


def run(args: argparse.Namespace) -> int:
    with (study := Study(Path())).alone():
        run_stage(study, args.name)
    return 0
