"""The default study with folds against another checkout's, with a single split: width and time.

    python benchmarks/folds.py OTHER_CHECKOUT --data FOLDER --work FOLDER

Each checkout builds the study that its own `cxrflow init` writes, from nothing, in turns.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from measuring import measure
from startup import install
from study import folders

from cxrflow.atomic import read_json

SETS = ("cohen", "rsna_on_nih", "nih")


def build(source: Path, data: Path, study: Path) -> tuple[dict, float]:
    os.environ["PYTHONPATH"] = str(source)
    shutil.rmtree(study, ignore_errors=True)
    init = [sys.executable, "-m", "cxrflow", "init", study, "--data", data]
    subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
    seconds = measure(["dvc", "repro"], study, show=False).seconds
    return read_json(study / "out/metrics.json"), seconds


def written(auc: dict) -> str:
    return "{value:.3f} ({low:.3f} to {high:.3f})".format(**auc)


if __name__ == "__main__":
    parser = folders(__doc__)
    parser.add_argument("other", type=Path, help="the checkout to compare with")
    parser.add_argument("--sets", nargs="+", default=SETS)
    args = parser.parse_args()
    checkouts = {"other": args.other, "this": Path(__file__).parents[1]}
    sources = {name: install(path, args.work / f"code-{name}") for name, path in checkouts.items()}
    for name in args.sets:
        (before, then), (after, now) = (
            build(source, args.data / name, args.work / f"{name}-{checkout}")
            for checkout, source in sources.items()
        )
        single, folds = before["auc"], after["cross_validation"]["auc"]
        width = (folds["high"] - folds["low"]) / (single["high"] - single["low"])
        print(
            f"{name}: single split {written(single)} in {then:.0f} s; folds {written(folds)} in "
            f"{now:.0f} s. Width {width:.2f}x, time {now / then:.2f}x.",
            flush=True,
        )
