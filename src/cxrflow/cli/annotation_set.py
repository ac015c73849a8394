"""`cxrflow annotation-set`: test and validation radiographs for readers to draw boxes on."""

import argparse
from pathlib import Path

from cxrflow.cli.reading_set import last_phase
from cxrflow.data.splits import NO_FOLD, TRAIN
from cxrflow.outputs import output_folder
from cxrflow.study.layout import Study


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a new folder for the readers")


def run(args: argparse.Namespace) -> int:
    from cxrflow.data.annotations.export import PROJECT, export_for_via
    from cxrflow.evaluation.reading_set import blind_name

    study = Study(Path())
    rows = last_phase(study, args.folder).rows
    held_out = rows[(rows.split != TRAIN) | (rows.fold != NO_FOLD)]
    files = {blind_name(row.image_id): study.root / row.path for row in held_out.itertuples()}
    with output_folder(args.folder) as folder:
        export_for_via(files, folder)
    print(
        f"Wrote {len(files):,} radiographs and {PROJECT} to {args.folder}. Headers are gone; text "
        "burned into the pixels is not.\nEach reader puts VIA 2's via.html in that folder, loads "
        "the project, draws, sets `reviewed` on each image and saves it under their own number. "
        "List those files in localize.boxes, and run `dvc repro`."
    )
    return 0
