"""`cxrflow phantoms DIR`: with its defaults, the demo's data."""

import argparse
import shlex
from pathlib import Path

from cxrflow.data.phantoms import PATIENTS, draw_phantoms


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--patients", type=int, default=PATIENTS, metavar="N", help="default: %(default)s"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: %(default)s")


def run(args: argparse.Namespace) -> int:
    images = draw_phantoms(args.folder, patients=args.patients, seed=args.seed)
    print(
        f"Drew {images} phantom radiographs of {args.patients} patients in {args.folder}, "
        "with lung masks, manifest.csv, boxes.csv and simulated readers' calls and boxes.\n"
        f"Next: cxrflow init STUDY --data {shlex.quote(str(args.folder / 'manifest.csv'))}"
    )
    return 0
