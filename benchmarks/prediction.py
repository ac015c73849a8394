"""The default recipe's ensemble on DICOM files: NIH's pictures, enlarged to 2500 x 2048 at 12 bits.

Both contenders are timed as whole commands, and again from the moment their networks are loaded.
"""

import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT
from time_to_auc import write_manifest

from cxrflow import read_radiograph
from cxrflow.atomic import remove
from cxrflow.data.phantoms.files import dicom_bytes
from cxrflow.serving.scorer import Scorer
from cxrflow.study.layout import Study

PICTURES, REPEATS = 250, 4
ROWS, COLUMNS = 2500, 2048


def write_dicom(source: str, file: Path) -> None:
    values = cv2.resize(read_radiograph(source).astype(np.uint16) * 16, (COLUMNS, ROWS))
    header = {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.1", "SOPInstanceUID": f"2.25.{file.stem}"}
    header |= {"Modality": "CR", "PhotometricInterpretation": "MONOCHROME2", "SamplesPerPixel": 1}
    header |= {
        "Rows": ROWS,
        "Columns": COLUMNS,
        "BitsAllocated": 16,
        "BitsStored": 12,
        "HighBit": 11,
    }
    header |= {"PixelRepresentation": 0, "WindowCenter": 2048, "WindowWidth": 4096}
    file.write_bytes(dicom_bytes(header | {"PixelData": values.astype("<u2").tobytes()}))


def timed(command: list, folder: Path) -> tuple[float, str]:
    start = time.monotonic()
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    return time.monotonic() - start, done.stdout


def run(data: Path, work: Path) -> None:
    remove(work := work / "prediction")
    for name in ("dicom", "many"):
        (work / name).mkdir(parents=True)
    write_manifest("nih", data, work / "manifest.csv")
    rows = pd.read_csv(work / "manifest.csv").sample(PICTURES, random_state=0)
    files = [work / "dicom" / f"{number}.dcm" for number in range(1, PICTURES + 1)]
    for source, file in zip(rows.path, files, strict=True):
        write_dicom(source, file)
        for repeat in range(REPEATS):
            (work / "many" / f"{repeat}-{file.name}").hardlink_to(file)
    rows.assign(path=files).to_csv(work / "manifest.csv", index=False)
    study = Study(work / "study")
    timed(["cxrflow", "init", study.root, "--data", "manifest.csv"], work)
    apply_overrides(study.params_file, [*SINGLE_SPLIT, "train.fit.epochs=2"])
    timed(["dvc", "repro", "register"], study.root)

    script, count = (
        Path(__file__).resolve().with_name("peers") / "predicting.py",
        PICTURES * REPEATS,
    )
    plain, printed = timed([sys.executable, script, study.model, work / "many"], work)
    command = ["cxrflow", "predict", work / "many", "--model", "models:/study/1"]
    whole, _ = timed([*command, "--output", "scores.csv"], study.root)
    scorer, start = Scorer(study.model), time.monotonic()
    list(scorer.score_files(sorted((work / "many").iterdir())))
    loaded, plain_loaded = time.monotonic() - start, float(printed.split()[-1])

    scores, reported = pd.read_csv(study.root / "scores.csv"), pd.read_csv(study.predictions)
    scores = scores.set_index(scores.path.str.split("-").str[-1]).score
    gap = (reported.set_index(reported.path.map(lambda p: Path(p).name)).score - scores).abs().max()
    print(
        f"{count:,} files, as commands: plain {plain:.1f} s, cxrflow {whole:.1f} s, "
        f"{plain / whole:.1f}x.\nOnce loaded: plain {count / plain_loaded:.1f} files/s, "
        f"cxrflow {count / loaded:.1f}, {plain_loaded / loaded:.1f}x.\n"
        f"Largest difference from the reported scores: {gap:.1e}."
    )
    for name in ("dicom", "many"):
        remove(work / name)
