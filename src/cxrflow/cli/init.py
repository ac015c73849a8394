"""`cxrflow init DIR --data PATH`: a study that runs as it stands."""

import argparse
import shlex
from pathlib import Path

from cxrflow.cli.sources import add_source_options, source_options, source_words
from cxrflow.data.cohort.question import UncertainPositiveError
from cxrflow.errors import InputError
from cxrflow.study.template import create_study, recipes
from cxrflow.suggestions import MOST_LISTED


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the study's folder")
    parser.add_argument(
        "--data",
        type=Path,
        required=True,
        metavar="PATH",
        help="a manifest, a folder per class, a folder with --labels, or a known public set",
    )
    parser.add_argument("--recipe", choices=list(recipes()), default="default")
    parser.add_argument(
        "--positive",
        action="append",
        default=[],
        metavar="LABEL",
        help="the label that a high score will mean, against all the others; repeatable",
    )
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    from cxrflow.data.sources.layouts import suggest

    found = suggest(args.data, args.labels, **source_options(args))
    root = args.folder.resolve()
    try:
        params = create_study(root, args.recipe, found, args.positive)
    except UncertainPositiveError as error:
        choices = [[own, *error.also] for own in error.choices[:MOST_LISTED]]
        commands = "".join(f"\n  {_command(args, own)}" for own in choices)
        raise InputError(
            error.cause, f"{error} Nothing was written. Run one of:{commands}"
        ) from None
    print(f"Wrote the study {params.name} to {root}. Its settings are in params.yaml.")
    for name, source in params.data.sources.items():
        if not (root / source.path).exists():
            print(f"The recipe also needs {name}: put it in {source.path}, or edit that path.")
    there = "" if root == Path.cwd() else f"cd {shlex.quote(str(args.folder))} && "
    print(f"Next: {there}dvc repro")
    return 0


def _command(args: argparse.Namespace, positive: list[str]) -> str:
    words = ["cxrflow", "init", str(args.folder), "--data", str(args.data)]
    words += ["--recipe", args.recipe] if args.recipe != "default" else []
    words += source_words(args)
    # On its own, -ve would be read as an option.
    for label in positive:
        words += [f"--positive={label}"] if label.startswith("-") else ["--positive", label]
    return shlex.join(words)
