"""`cxrflow reading-set`: blinded test radiographs, and a sheet for readers to fill in."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from cxrflow.data.splits import TEST, VALIDATION
from cxrflow.errors import InputError
from cxrflow.outputs import output_folder, require_free_folder
from cxrflow.study.layout import Study

if TYPE_CHECKING:
    from cxrflow.data.cohort.phases import PhaseData


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="a new folder for the readers")
    parser.add_argument("--size", type=int, default=500, help="at most this many (default 500)")


def last_phase(study: Study, folder: Path) -> "PhaseData":
    """The study's question, to be exported to a `folder` that must be new."""
    from cxrflow.data.cohort.phases import read_phase

    phase = study.phase_file(study.params.phases[-1].name)
    if not phase.is_file():
        raise InputError("missing_file", "This study has no split yet. Run `dvc repro split`.")
    require_free_folder(folder)
    return read_phase(phase)


def run(args: argparse.Namespace) -> int:
    import pandas as pd
    from PIL import Image

    from cxrflow.data.radiograph import read_radiograph
    from cxrflow.data.sheets.table import write_table
    from cxrflow.evaluation.reading_set import blind_name, choose_reading_set
    from cxrflow.evaluation.scored import number_patients
    from cxrflow.progress import progress

    study = Study(Path.cwd())
    split = TEST if study.params.split.test else VALIDATION
    test, seed = last_phase(study, args.folder).of_split(split), study.params.evaluate.seed
    chosen = choose_reading_set(test.targets, number_patients(test.rows), max(args.size, 0), seed)
    if not len(chosen):
        raise InputError("bad_option", f"--size {args.size} is less than one for each class.")
    rows = test.rows.iloc[chosen]
    # Written in the order of their blind names, so that the files' times give nothing away.
    cases = sorted(zip(map(blind_name, rows["image_id"]), rows["path"], strict=True))
    with output_folder(args.folder) as folder:
        sheet = pd.DataFrame({"image_id": [name for name, _ in cases]})
        write_table(sheet.assign(reader="", call="", rating=""), folder / "calls.csv")
        for name, path in progress(cases, "Exporting", len(cases)):
            picture = Image.fromarray(read_radiograph(study.root / path))
            picture.save(folder / f"{name}.png", compress_level=1)
    print(
        f"Wrote {len(cases):,} radiographs, one per patient, and calls.csv to {args.folder}. "
        "Headers are gone; text burned into the pixels is not.\n"
        f"Each reader fills in a copy: their number, and a call ({', '.join(test.classes)}). Join "
        "the copies, name that file as evaluate.calls in params.yaml, and run `dvc repro`."
    )
    return 0
