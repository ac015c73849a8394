"""`cxrflow promote`: run the gate, override it, or roll back."""

import argparse
from pathlib import Path

from cxrflow.errors import InputError
from cxrflow.stages.study import Study

LONGEST_REASON = 2000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--study", type=Path, default=Path(), help="the study's folder")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--override", metavar="REASON", help="promote despite a refusal; the reason is kept"
    )
    choice.add_argument(
        "--rollback",
        nargs="?",
        const="",
        metavar="VERSION",
        help="put back a version that has been in staging; by default the one before",
    )


def run(args: argparse.Namespace) -> int:
    from cxrflow.stages import promote, register
    from cxrflow.stages.results import is_audited
    from cxrflow.tracking.staging import roll_back

    study, reason = Study(args.study), args.override and args.override.strip()
    if reason is not None and not 0 < len(reason) <= LONGEST_REASON:
        raise InputError(
            "bad_option", f"--override needs a reason, of at most {LONGEST_REASON:,} characters."
        )
    with study.alone():
        if args.rollback is not None:
            version = roll_back(study.tracker, args.rollback or None)
            print(f"Rolled {study.params.name} back to version {version}.")
            if not is_audited(study):
                return 0
        register.run(study)
        promote.run(study, reason)
    print("Next: `dvc repro` brings the report up to date.")
    return 0
