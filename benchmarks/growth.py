"""Each stage's and command's time on a study of small phantoms, and on one ten times as large.

    python benchmarks/growth.py --work FOLDER [--images 6000]

The study is the default recipe with two members at 64 px. Last, its test scores are repeated to
10,000 and 100,000 radiographs, and evaluated and reported again.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT, measure

from cxrflow.atomic import remove
from cxrflow.data.cohort.phases import read_phase, write_phase
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.study.layout import Study
from cxrflow.training.predictions import KEY

IMAGES_PER_PATIENT = 2.3
OVERRIDES = ["data.size=64", "train.size=64", "train.backbones.0.members=2", "train.fit.epochs=2"]


def repeat_test_set(study: Study, count: int) -> None:
    phase = read_phase(study.phase_file("main"))
    test = np.flatnonzero(phase.rows.split == "test")
    order = np.r_[np.flatnonzero(phase.rows.split != "test"), np.resize(test, count)]
    rows = phase.rows.iloc[order].reset_index(drop=True)
    copy, files = "-" + rows.groupby("image_id").cumcount().astype(str), rows.file_hash.copy()
    for column in ("image_id", "patient_id", "patient_group"):
        rows[column] += copy
    rows["file_hash"] += copy.replace("-0", "")
    write_phase(replace(phase, rows=rows, targets=phase.targets[order]), study.phase_file("main"))
    copies = pd.DataFrame({"original": files, "file_hash": rows.file_hash})
    table = pd.read_parquet(study.scores).reset_index().rename(columns={"file_hash": "original"})
    table.merge(copies).drop(columns="original").set_index(KEY).to_parquet(study.scores)


def time_everything(images: int, repeated: int, work: Path) -> dict[str, float]:
    data, study = work / f"phantoms-{images}", Study(work / f"study-{images}")
    if not data.exists():
        draw_phantoms(data, patients=round(images / IMAGES_PER_PATIENT), size=64)
    remove(study.root)

    def seconds(*words: object) -> float:
        folder = study.root if study.root.exists() else work
        return measure(list(map(str, words)), folder, show=False).seconds

    times = {"cxrflow init": seconds("cxrflow", "init", study.root, "--data", data)}
    apply_overrides(study.params_file, SINGLE_SPLIT + OVERRIDES)
    run = measure(["dvc", "repro"], study.root)
    times |= run.stages | {"whole study": run.seconds, "peak memory, GB": run.memory}
    times["dvc repro, nothing to do"] = seconds("dvc", "repro")
    times["cxrflow promote"] = seconds("cxrflow", "promote")
    model = ["--model", f"models:/{study.root.name}/1", "--output", "scores.csv"]
    tenth = sorted((data / "images").iterdir())[::10]
    times["cxrflow predict, a tenth"] = seconds("cxrflow", "predict", *tenth, *model)
    repeat_test_set(study, repeated)
    for stage in ("evaluate", "report"):
        times[f"{stage}, repeated"] = seconds("cxrflow", "stage", stage)
    times["cxrflow evaluate, repeated"] = seconds("cxrflow", "evaluate", study.predictions)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="where studies are made")
    parser.add_argument("--images", type=int, default=6000, help="in the smaller study")
    args = parser.parse_args()
    sizes = {args.images: 10_000, 10 * args.images: 100_000}
    work = args.work.resolve()
    table = pd.DataFrame({size: time_everything(size, own, work) for size, own in sizes.items()})
    print(table.assign(growth=table.iloc[:, 1] / table.iloc[:, 0]).round(1).to_string())


if __name__ == "__main__":
    main()
