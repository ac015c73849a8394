"""`cxrflow predict FILES...`: scores and calls from a registered model, as CSV."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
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
    from cxrflow.serving.scorer import Scorer
    from cxrflow.study.history.registry import choose_model
    from cxrflow.tracking.registry import download

    if args.output:
        require_free_file(args.output, "--output", ".csv")
    if args.overlays:
        require_free_folder(args.overlays)
    files, study = list(_files(args.files)), Study(args.study)
    (uri, caution), rows, failed, odd = choose_model(study, args.model), 0, 0, 0
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        scorer = Scorer(download(study.tracker, uri, scratch))
        stream, overlays = _open(args, stack)
        tables = scorer.score_files(files, maps=bool(overlays))
        if overlays:
            from cxrflow.report.figures.gallery import with_overlays

            tables = with_overlays(tables, overlays)
        for table in tables:
            stream.write(as_csv(table, header=not rows))
            rows, failed = rows + len(table), failed + int(table.error.ne("").sum())
            odd += int(table["unfamiliar"].sum()) if "unfamiliar" in table else 0
    model = uri if args.model else f"models:/{study.params.name}@staging"
    lines = [
        f"Scored {rows - failed} of {rows} files with {model}, version {uri.rpartition('/')[2]}.",
        caution and f"Warning: {caution}",
        _meaning(scorer.outputs.contents),
        failed and f"{failed} could not be read: see the column `error`.",
        odd and f"{odd} look unlike its training radiographs: see `unfamiliar`.",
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


def _files(paths: list[Path]) -> Iterator[Path]:
    from cxrflow.data.sources.files import list_files

    for path in paths:
        found = list(map(Path, list_files(path).path)) if path.is_dir() else [path]
        if not found:
            raise InputError("missing_file", f"{path} holds no radiograph. Check the folder.")
        yield from found
