"""`cxrflow promote`: register the study's ensemble if need be, and put it in staging."""

import argparse
from pathlib import Path

from cxrflow.errors import InputError
from cxrflow.stages.study import Study


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, default=Path(), help="the study's folder")


def run(args: argparse.Namespace) -> int:
    from cxrflow.stages import promote, register

    study = Study(args.study)
    if not (study.metrics.exists() and study.model.exists()):
        raise InputError("no_model", f"{study.params.name} is not built yet. Run `dvc repro`.")
    register.run(study)
    promote.run(study)
    print(f"Wrote {study.promotion}. Next: cxrflow predict FILES")
    return 0
