"""Time outside training for a study of 600 radiographs, here and in another checkout.

    python benchmarks/startup.py OTHER_CHECKOUT --data FOLDER --work FOLDER [--runs 3]

Each checkout makes its own study of the first 600 NIH radiographs, with the default recipe and two
members, and the two take turns at `dvc repro` from nothing. Training is from the start of the first
epoch to the end of the last. The rest is outside it, the start of training workers included. The
first epoch's start is not printed, so it is taken to be as long as the same network's second.
For one core, start this with `taskset -c 0`.
"""

import compileall
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT, Run, measure
from study import folders

RADIOGRAPHS = 600
OVERRIDES = ["train.backbones.0.members=2", "train.fit.epochs=3", "train.fit.start_size=null"]


def subset(nih: Path, folder: Path) -> Path:
    sheet = pd.read_csv(nih / "Data_Entry_2017.csv", dtype=str).head(RADIOGRAPHS)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    sheet.to_csv(folder / "Data_Entry_2017.csv", index=False)
    stems = {Path(name).stem for name in sheet["Image Index"]}
    for file in (nih / "images").iterdir():
        if file.stem in stems:
            shutil.copy(file, folder / "images")
    return folder


def install(checkout: Path, folder: Path) -> Path:
    """A copy with its bytecode compiled, as pip would leave it."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("src", "pipelines"):
        shutil.copytree(checkout / name, folder / name)
    (folder / ".dvc").mkdir()
    for name in ("dvc.yaml", "MLproject", "conda.yaml", ".dvc/config", ".dvc/.gitignore"):
        shutil.copy(checkout / name, folder / name)
    compileall.compile_dir(folder / "src", quiet=1)
    return folder / "src"


def training_seconds(run: Run) -> float:
    ends: dict[str, list[float]] = {}
    for second, line in run.lines:
        if epoch := re.match(r"(\S+): epoch \d+ of", line):
            ends.setdefault(epoch[1], []).append(second)
    start = min(first - (second - first) for first, second, *_ in ends.values())
    return max(own[-1] for own in ends.values()) - start


def build(source: Path, data: Path, study: Path) -> dict[str, float]:
    os.environ["PYTHONPATH"] = str(source)
    shutil.rmtree(study, ignore_errors=True)
    init = [sys.executable, "-m", "cxrflow", "init", study, "--data", data]
    subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
    has_folds = "folds:" in (study / "params.yaml").read_text()
    apply_overrides(study / "params.yaml", SINGLE_SPLIT * has_folds + OVERRIDES)
    run = measure(["dvc", "repro"], study, show=False)
    training = training_seconds(run)
    return run.stages | {
        "train": run.stages["train"] - training,
        "outside training": run.seconds - training,
        "training": training,
        "with nothing to do": measure(["dvc", "repro"], study, show=False).seconds,
    }


if __name__ == "__main__":
    parser = folders(__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    data = subset(args.data / "nih", args.work / "radiographs")
    checkouts = {"other": args.other, "this": Path(__file__).parents[1]}
    sources = {name: install(path, args.work / f"code-{name}") for name, path in checkouts.items()}
    runs = [
        {"checkout": name} | build(source, data, args.work / f"study-{name}")
        for _ in range(args.runs)
        for name, source in sources.items()
    ]
    seconds = pd.DataFrame(runs).groupby("checkout").median().T
    print(f"Seconds, the median of {args.runs}. `train` is that stage less its training.")
    print(seconds.assign(ratio=seconds["this"] / seconds["other"]).round(2))
