"""`cxrflow predict FILES...`: scores and calls from a registered model, as CSV."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from cxrflow.atomic import writing
from cxrflow.errors import InputError
from cxrflow.stages.study import Study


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
    from cxrflow.data.table import as_csv
    from cxrflow.serving import Scorer
    from cxrflow.tracking.registry import download
    from cxrflow.tracking.staging import STAGING

    if args.output and args.output.suffix.lower() != ".csv":
        raise InputError("bad_output", f"--output {args.output}: give a name that ends in .csv.")
    if args.overlays and args.overlays.exists():
        raise InputError("folder_exists", f"{args.overlays} exists. Name a new folder.")
    study, rows, failed, odd = Study(args.study), 0, 0, 0
    uri = args.model or f"models:/{study.params.name}@{STAGING}"
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scorer, stream = Scorer(download(study.tracker, uri, scratch)), sys.stdout
        if args.output:
            file = stack.enter_context(writing(args.output))
            stream = stack.enter_context(file.open("w", encoding="utf-8"))
        tables = scorer.score_files(list(_files(args.files)), maps=bool(args.overlays))
        if args.overlays:
            from cxrflow.report.gallery import with_overlays

            tables = with_overlays(tables, stack.enter_context(writing(args.overlays)))
        for table in tables:
            stream.write(as_csv(table, header=not rows))
            rows, failed = rows + len(table), failed + int(table.error.ne("").sum())
            odd += int(table["unfamiliar"].sum()) if "unfamiliar" in table else 0
    unread = f" {failed} could not be read: see the column `error`." if failed else ""
    unread += f" {odd} look unlike its training radiographs: see `unfamiliar`." if odd else ""
    where = (
        f"Wrote {args.output}." if args.output else "Next: add --output scores.csv to save them."
    )
    where += f" Overlays and boxes.csv are in {args.overlays}." if args.overlays else ""
    print(f"Scored {rows - failed} of {rows} files with {uri}.{unread} {where}", file=sys.stderr)
    return 1 if failed else 0


def _files(paths: list[Path]) -> Iterator[Path]:
    from cxrflow.data.files import list_files

    for path in paths:
        found = list(map(Path, list_files(path).path)) if path.is_dir() else [path]
        if not found:
            raise InputError("missing_file", f"{path} holds no radiograph. Check the folder.")
        yield from found
