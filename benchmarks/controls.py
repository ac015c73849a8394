"""Studies of phantoms whose verdict is known, to hold the audits and the gate to.

    python benchmarks/controls.py --work FOLDER [--seeds 0 1 2 3 4]

Each is the default recipe with two members at 128 px, on 240 patients, with every stage run in one
process. The exit code is 1 if any study is not promoted, or refused, for the reason expected.
"""

import argparse
import contextlib
import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT

from cxrflow.data.phantoms import draw_phantoms
from cxrflow.data.sources.layouts import suggest
from cxrflow.stages import STAGES
from cxrflow.study.layout import Study
from cxrflow.study.template import create_study

PATIENTS, SIZE = 240, 128
LINKED = 0.9
"""The share of patients whose marker, or vendor, agrees with their class."""
OVERRIDES = [
    f"data.size={SIZE}",
    f"train.size={SIZE}",
    "train.fit.start_size=96",
    "train.backbones.0.members=2",
    "split.test=0.3",
    "+evaluate.replicates=200",
    "~phases.0.classes",
    "+phases.0.classes={normal:[normal],opacity:['*']}",
]
# The audit that must fail, and a word that its figure must hold.
EXPECTED = {
    "clean": None,
    "marker": ("lungs_hidden", "border"),
    "vendor": ("metadata", "vendor alone"),
    "leak": ("overlap_pictures", "history"),
}


def agrees(patients: pd.Series, seed: int) -> pd.Series:
    names = patients.unique()
    return patients.isin(names[np.random.default_rng(seed).random(len(names)) < LINKED])


def draw(kind: str, folder: Path, seed: int) -> None:
    if kind in ("marker", "leak"):
        shutil.copytree(folder.with_name(folder.name.replace(kind, "clean")), folder)
    else:
        # Four patients in ten are normal, and the vendor's control keeps only those.
        draw_phantoms(
            folder, patients=PATIENTS * (5 if kind == "vendor" else 2) // 2, seed=seed, size=SIZE
        )
    sheet = pd.read_csv(folder / "manifest.csv", dtype=str)
    if kind == "vendor":
        sheet = sheet[sheet.label == "normal"]
        bowed = sheet.vendor.isin(["Bittern Medical", "Dunlin Systems"])
        sheet = sheet.assign(
            label=np.where(bowed == agrees(sheet.patient_id, seed), "viral", "normal")
        )
    if kind == "marker":
        for path in sheet.path[(sheet.label != "normal") == agrees(sheet.patient_id, seed)]:
            stamp_marker(folder / path)
    sheet.to_csv(folder / "manifest.csv", index=False)


def stamp_marker(path: Path) -> None:
    """A bright L in the top left corner."""
    dataset = pydicom.dcmread(path)
    pixels = dataset.pixel_array.copy()
    bright = 0 if dataset.PhotometricInterpretation == "MONOCHROME1" else 2**dataset.BitsStored - 1
    pixels[4:16, 4:7] = pixels[13:16, 4:13] = bright
    dataset.PixelData = pixels.tobytes()
    dataset.save_as(path)


def run(kind: str, seed: int, work: Path) -> bool:
    data, root = work / f"data-{kind}-{seed}", work / f"{kind}-{seed}"
    if not root.exists():
        draw(kind, data, seed)
        create_study(root, "default", suggest(data / "manifest.csv"))
        start = f"'models:/clean-{seed}-mobilenet_v2-01/1?study=../clean-{seed}'"
        leak = [f"+phases.0.start={start}", "split.seed=1"] if kind == "leak" else []
        apply_overrides(
            root / "params.yaml", [*SINGLE_SPLIT, *OVERRIDES, f"+train.seed={seed}", *leak]
        )
    study = Study(root)
    with (root / "log.txt").open("w") as log, contextlib.redirect_stdout(log):
        for stage in STAGES:
            importlib.import_module(f"cxrflow.stages.{stage}").run(study)
    findings = {one["name"]: one for one in json.loads(study.findings.read_text())}
    failed = [name for name, one in findings.items() if one["verdict"] == "fail"]
    promoted = json.loads(study.promotion.read_text())["promoted"]
    right, figure = promoted, findings["lungs_hidden"]["figure"]
    if expected := EXPECTED[kind]:
        figure = findings[expected[0]]["figure"]
        right = not promoted and expected[0] in failed and expected[1] in figure
    auc = json.loads(study.metrics.read_text())["auc"]["value"]
    verdict = "promoted" if promoted else f"refused ({', '.join(failed) or 'floor'})"
    print(
        f"{kind}, seed {seed}: AUC {auc:.3f}, {verdict}{'' if right else ', WRONG'}. {figure}",
        flush=True,
    )
    return right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="where studies are made")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    args = parser.parse_args()
    right = [run(kind, seed, args.work.resolve()) for seed in args.seeds for kind in EXPECTED]
    return not all(right)


if __name__ == "__main__":
    raise SystemExit(main())
