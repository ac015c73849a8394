"""How soon the default recipe reaches the validation AUC at which Zhang's recipe stops early.

Both start from the files and use one split. cxrflow's clock covers all of `dvc repro`, with its
decoding, duplicate search and checks, until the mean of its finished members is within 0.005.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from dvc.utils.hydra import apply_overrides
from measuring import SINGLE_SPLIT

from cxrflow.atomic import remove
from cxrflow.data.cohort.phases import read_phase
from cxrflow.data.sources.layouts import open_source
from cxrflow.data.sources.settings import Source
from cxrflow.digest import digest
from cxrflow.records import read_records
from cxrflow.stats.auc import macro_auc
from cxrflow.study.layout import Study
from cxrflow.training.predictions import PREDICTIONS, scores_of

WITHIN, SEEDS = 0.005, (0, 1, 2)


def write_manifest(name: str, data: Path, file: Path) -> None:
    """A fixed quarter of Kermany's patients, or NIH as any finding against none."""
    source = Source(path=str(data / name))
    layout, path = open_source(source, data)
    rows = layout.rows(path, source)[["path", "patient_id", "label"]]
    rows = rows[rows.path.map(lambda one: Path(one).is_file())]
    if name == "kermany":
        rows = rows[rows.patient_id.map(lambda patient: int(digest(patient), 16) % 4 == 0)]
    else:
        rows["label"] = np.where(
            rows.label.str.lower().isin(["normal", "no finding"]), "normal", "abnormal"
        )
    rows.to_csv(file, index=False)


def ours(manifest: Path, folder: Path, seed: int) -> tuple[dict[str, float], float]:
    """When each member was done, and when the ensemble was, in seconds."""
    remove(folder)
    subprocess.run(["cxrflow", "init", folder, "--data", manifest], check=True, capture_output=True)
    apply_overrides(
        folder / "params.yaml", [*SINGLE_SPLIT, "split.validation=0.2", f"+train.seed={seed}"]
    )
    start, done = time.monotonic(), {}
    with subprocess.Popen(
        ["dvc", "repro", "ensemble"], cwd=folder, stdout=subprocess.PIPE, text=True
    ) as run:
        for line in run.stdout:
            if member := re.match(r"(\S+) \(\d+ of \d+\): validation", line):
                done[member[1]] = time.monotonic() - start
    if run.returncode:
        raise SystemExit(run.returncode)
    return done, time.monotonic() - start


def run(name: str, data: Path, work: Path) -> None:
    work = work / f"auc-{name}"
    work.mkdir(parents=True, exist_ok=True)
    write_manifest(name, data, work / "manifest.csv")
    studies = [Study(work / f"seed-{seed}") for seed in SEEDS]
    timed = [
        ours(work / "manifest.csv", one.root, seed)
        for seed, one in zip(SEEDS, studies, strict=True)
    ]

    phase = read_phase(studies[0].phase_file("main"))
    sheet = phase.rows[["path", "patient_id", "split"]].assign(label=phase.targets.argmax(axis=1))
    sheet.to_csv(work / "sheet.csv", index=False)
    script = Path(__file__).with_name("peers") / "zhang.py"
    peer = json.loads(subprocess.check_output([sys.executable, script, work / "sheet.csv"]))

    def scores_in(folder: Path, split: str) -> np.ndarray:
        if folder == work:  # The peer's, in the sheet's order.
            return np.load(work / f"{split}.npz")["scores"]
        table, files = pd.read_parquet(folder / PREDICTIONS), phase.of_split(split).rows.file_hash
        return scores_of(table, table.index.unique("model").item(), files, phase.classes)

    def auc(split: str, *folders: Path) -> float:
        scores = np.mean([scores_in(folder, split) for folder in folders], axis=0)
        return macro_auc(phase.of_split(split).targets, scores).value

    target, rows = auc("validation", work), []
    for study, (done, whole) in zip(studies, timed, strict=True):
        folders = {record.name: study.train / record.folder for record in read_records(study.train)}
        members = [folders[member] for member in done]
        reached = [
            auc("validation", *members[: count + 1]) >= target - WITHIN
            for count in range(len(done))
        ]
        rows.append(
            {
                "reached": list(done.values())[reached.index(True)] if any(reached) else np.nan,
                "whole": whole,
                "validation": auc("validation", *members),
                "test": auc("test", *members),
            }
        )
    table = pd.DataFrame(rows)
    mean = table.mean(skipna=False)
    print(f"\n{name}: {phase.rows.split.value_counts().to_dict()}\n{table.round(3)}")
    print(
        f"The script stopped after {peer['epochs']} epochs, {peer['stopped']:.0f} s (best epoch "
        f"at {peer['best']:.0f} s): validation AUC {target:.3f}, test {auc('test', work):.3f}.\n"
        f"cxrflow reached it in {mean.reached:.0f} s: {peer['stopped'] / mean.reached:.1f}x. Its "
        f"whole ensemble took {mean.whole:.0f} s ({peer['stopped'] / mean.whole:.1f}x): validation "
        f"AUC {mean.validation:.3f}, test {mean.test:.3f}.",
        flush=True,
    )
