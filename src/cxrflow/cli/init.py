"""`cxrflow init DIR --data PATH`: a study that runs as it stands."""

import argparse
import shlex
from pathlib import Path

from cxrflow.cli.sources import add_source_options, source_options
from cxrflow.stages.template import create_study, recipes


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
    add_source_options(parser)


def run(args: argparse.Namespace) -> int:
    from cxrflow.data.sources import suggest

    found = suggest(args.data, args.labels, **source_options(args))
    root = args.folder.resolve()
    params = create_study(root, args.recipe, found)
    print(f"Wrote the study {params.name} to {root}. Its settings are in params.yaml.")
    for name, source in params.data.sources.items():
        if not (root / source.path).exists():
            print(f"The recipe also needs {name}: put it in {source.path}, or edit that path.")
    there = "" if root == Path.cwd() else f"cd {shlex.quote(str(args.folder))} && "
    print(f"Next: {there}dvc repro")
    return 0
