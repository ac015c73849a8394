"""`cxrflow promote`: run the gate, override it, or roll back."""

import argparse
from pathlib import Path

from cxrflow.atomic import remove
from cxrflow.study.layout import Study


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
        help="put back a version that has been in staging; by default, undo the last promotion",
    )
    choice.add_argument("--withdraw", action="store_true", help="leave no version in staging")


def run(args: argparse.Namespace) -> int:
    from cxrflow.stages import run_stage
    from cxrflow.study.results import is_audited, params_mark

    study, reason = Study(args.study), args.override and args.override.strip()
    with study.alone():
        if args.withdraw or args.rollback is not None:
            print(_roll_back(study, args))
            if not is_audited(study):
                print("The outdated report is removed. Next: `dvc repro` writes it anew.")
                return 0
        run_stage(study, "register")
        run_stage(study, "promote", override=reason)
        built_with = study.stamps / "params"
        if built_with.exists() and built_with.read_text() == params_mark(study):
            run_stage(study, "report")
        else:
            remove(study.report)
            print("params.yaml has changes that have not run, so the outdated report is removed.")
    print("Next: `dvc repro` brings the report and dvc.lock up to date. Commit to hand this on.")
    return 0


def _roll_back(study: Study, args: argparse.Namespace) -> str:
    from cxrflow.study.history.files import keep_pulled_files
    from cxrflow.study.history.registry import Registry
    from cxrflow.study.ownership import keep_edits

    keep_edits(study)  # The report is removed, but no file of the user's may stop a rollback.
    keep_pulled_files(study)
    registry, name = Registry.open(study), study.params.name
    version = registry.roll_back(args.rollback or None, withdraw=args.withdraw)
    if version:
        return f"Rolled {name} back to version {version}."
    return f"Withdrew {name}: no version is in staging. `--rollback VERSION` puts one back."
