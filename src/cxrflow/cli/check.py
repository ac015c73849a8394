"""`cxrflow check`: list every fault in a source, before any training."""

import argparse
import json
import shlex
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from cxrflow.cli.sources import add_source_options, source_options, source_words
from cxrflow.outputs import require_free_file

if TYPE_CHECKING:
    from cxrflow.data.sources.check import Findings

SHOWN_PER_CAUSE = 20


def configure(parser: argparse.ArgumentParser) -> None:
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument(
        "manifest", nargs="?", type=Path, help="a manifest, a folder or a public set"
    )
    given.add_argument("--data", type=Path, help="the same, written as for init")
    add_source_options(parser)
    parser.add_argument("--date-order", choices=["day_first", "month_first"], help="of 03/04/2020")
    parser.add_argument("--json", action="store_true", help="print the faults as JSON")
    parser.add_argument(
        "--contact-sheet", type=Path, metavar="PNG", help="draw the radiographs as they are stored"
    )


def run(args: argparse.Namespace) -> int:
    from cxrflow.data.sources.check import check_source
    from cxrflow.data.sources.contact_sheet import write_contact_sheet
    from cxrflow.data.sources.layouts import describe_source
    from cxrflow.data.sources.settings import DataSettings
    from cxrflow.data.store import ImageStore

    source = describe_source(args.manifest or args.data, args.labels, **source_options(args))
    settings = DataSettings(sources={"data": source}, date_order=args.date_order)
    if args.contact_sheet:
        require_free_file(args.contact_sheet, "--contact-sheet", ".png")
    with tempfile.TemporaryDirectory(prefix="cxrflow-check-") as folder:
        store = ImageStore(Path(folder), settings.size)
        found = check_source(settings, Path.cwd(), store)
        shown = 0
        if args.contact_sheet and len(found.pictures):
            shown = write_contact_sheet(found.pictures, store, args.contact_sheet)
    if args.json:
        left_out = {"left_out": found.left_out} if found.left_out else {}
        print(json.dumps({"faults": found.faults, **left_out}, indent=1))
    else:
        _print(found)
        if shown:
            print(f"Wrote {args.contact_sheet}, with {shown} radiographs.")
        print("Mend these and check again." if found.faults else f"Next: {_init_command(args)}")
    return 1 if found.faults else 0


def _print(found: "Findings") -> None:
    from cxrflow.data.sheets.causes import wording

    for entry in found.faults:
        print(f"{entry['cause']}: {entry['message']}")
    for entry in found.left_out:
        paths = entry["paths"]
        more = ", ... (--json lists all)" if len(paths) > SHOWN_PER_CAUSE else ""
        shown = ", ".join(paths[:SHOWN_PER_CAUSE]) + more
        print(f"Left out, {wording(entry['cause'])} ({len(paths):,}): {shown}")
    print(f"{found.summary} Faults: {len(found.faults):,}.")


def _init_command(args: argparse.Namespace) -> str:
    words = ["cxrflow", "init", "my-study", "--data", str(args.manifest or args.data)]
    return shlex.join(words + source_words(args))
