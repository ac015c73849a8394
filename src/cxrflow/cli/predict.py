"""`cxrflow predict FILES...`: scores and calls from a registered model, as CSV."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from cxrflow.errors import InputError
from cxrflow.outputs import output_file, output_folder, require_free_file, require_free_folder
from cxrflow.study.layout import Study

if TYPE_CHECKING:
    from cxrflow.models.contents import ModelManifest


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="files or folders")
    parser.add_argument("--study", type=Path, default=Path(), help="the study's folder")
    parser.add_argument(
        "--model", metavar="URI", help="models:/NAME/VERSION in the study; default: staging"
    )
    parser.add_argument("--output", type=Path, metavar="CSV", help="default: standard output")
    parser.add_argument(
        "--overlays", type=Path, metavar="DIR", help="a new folder for heat maps and their boxes"
    )


def run(args: argparse.Namespace) -> int:
    from cxrflow.data.sheets.table import as_csv
    from cxrflow.study.predict import predict

    if args.output:
        require_free_file(args.output, "--output", ".csv")
    if args.overlays:
        require_free_folder(args.overlays)
    study = Study(args.study)
    prediction = predict(study, args.files, model=args.model)
    rows = failed = unfamiliar = 0
    with ExitStack() as stack:
        stream, overlays = _open(args, stack)
        for table in prediction.tables(overlays):
            stream.write(as_csv(table, header=not rows))
            rows, failed = rows + len(table), failed + int(table.error.ne("").sum())
            unfamiliar += int(table["unfamiliar"].sum()) if "unfamiliar" in table else 0
    version = prediction.uri.rpartition("/")[2]
    model = prediction.uri if args.model else f"models:/{study.params.name}@staging"
    lines = [
        f"Scored {rows - failed} of {rows} files with {model}, version {version}.",
        prediction.warning and f"Warning: {prediction.warning}",
        _meaning(prediction.scorer.outputs.contents),
        failed and f"{failed} could not be read: see the column `error`.",
        unfamiliar and f"{unfamiliar} look unlike its training radiographs: see `unfamiliar`.",
        f"Wrote {args.output}." if args.output else "Next: add --output scores.csv to save them.",
        args.overlays and f"Overlays and boxes.csv are in {args.overlays}.",
    ]
    print(*filter(None, lines), sep="\n", file=sys.stderr)
    return 1 if failed else 0


def _open(args: argparse.Namespace, stack: ExitStack) -> tuple[TextIO, Path | None]:
    """Where the scores and the overlays are written. The scores may lie among the overlays."""
    overlays = args.overlays and stack.enter_context(output_folder(args.overlays))
    if not args.output:
        return sys.stdout, overlays
    if overlays and args.output.resolve().is_relative_to(args.overlays.resolve()):
        file = overlays / args.output.resolve().relative_to(args.overlays.resolve())
        if file == overlays / "boxes.csv":
            raise InputError("bad_option", f"--output {args.output} is for the boxes. Rename it.")
        file.parent.mkdir(parents=True, exist_ok=True)
    else:
        file = stack.enter_context(output_file(args.output))
    return stack.enter_context(file.open("w", encoding="utf-8")), overlays


def _meaning(contents: "ModelManifest") -> str | None:
    if contents.task == "binary":
        return f"A high `score` means {contents.classes[1]}, and a low one {contents.classes[0]}."
    return "Each `score_` column is for the class that it names." if contents.members else None
