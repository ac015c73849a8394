"""Time and peak memory of the validate and split stages on 20,000 and 200,000 rows.

python benchmarks/scale.py [--work FOLDER]

The rows are made up, and their fingerprints, already cached, are the synthetic ones of
duplicates.py, which need ../shared/data. Each stage runs in a fresh process, as under DVC, and its
time includes its imports.
"""

import argparse
import importlib
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from duplicates import CountingStore, pool, synthesise

from cxrflow.config import Params
from cxrflow.data.duplicates.fingerprints import FILES_PER_PART, SPOTS, cache, fingerprints
from cxrflow.data.images import header
from cxrflow.study.layout import Study

SIZES = (20_000, 200_000)
PARAMS = {field.alias or name: {} for name, field in Params.model_fields.items()} | {
    "name": "scale",
    "cohort": {
        "views": ["PA", "AP"],
        "min_age": 18,
        "dates": {"pneumonia": ["2019-10-01", "2019-12-31"]},
        "days_from_test": [-5, 14],
        "one_per_examination": True,
    },
    "train": {"size": 224, "backbones": [{"name": "resnet18"}]},
    "split": {"anonymise_vendors": True},
    "phases": [
        {"name": "findings", "sources": ["public"], "task": "multilabel"},
        {
            "name": "covid",
            "classes": {"pneumonia": ["pneumonia"], "covid-19": ["covid-19"]},
            "cap": {"public": {"pneumonia": 2000}},
        },
    ],
}
FINDINGS = ["no finding", "pneumonia", "effusion", "effusion|pneumonia", "mass|nodule", "edema"]
VENDORS = {"Carestream": 0.5, "GE": 0.22, "Konica Minolta": 0.15, "Agfa": 0.1, "Kodak": 0.03}


def synthetic_files(store, count):
    real = fingerprints(store, sorted(set(pool(store)[1])))
    real, random = real[real["count"] == SPOTS], np.random.default_rng(0)
    files = []
    while len(files) < count:
        names = [f"synthetic{len(files) + row:055}" for row in range(FILES_PER_PART)]
        cache(store, names, synthesise(random, real))
        files += names
    return files


def manifest(files):
    """Two sources, three rows to a patient, and one file in fifty listed under two patients."""
    size, random = len(files), np.random.default_rng(0)
    number = pd.Series(np.arange(size)).astype(str).str.zfill(9)
    patient = random.integers(size // 3, size=size)
    public = patient % 2 == 0
    again = random.random(size) < 0.02
    hashes = np.array(files)[np.where(again, random.integers(size, size=size), np.arange(size))]
    days = pd.to_timedelta(random.integers(100, size=size), unit="D")
    blank = dict.fromkeys([*header.KEYS, "mask", "published_split", "excluded", "detail"], "")
    return pd.DataFrame(blank, index=number.index).assign(
        image_id="images/" + number + ".dcm",
        path="data/images/" + number + ".dcm",
        source=np.where(public, "public", "hospital"),
        row=np.arange(size) + 2,
        patient_id=[f"MRN{each:09}" for each in patient],
        label=np.where(
            public, random.choice(FINDINGS, size), np.where(patient % 3, "pneumonia", "covid-19")
        ),
        file_hash=hashes,
        pixel_hash=hashes,
        sop_uid="1.2.826.0.1.3680043.8.498.1." + number,
        study_uid="1.2.826.0.1.3680043.8.498.2." + number,
        vendor=np.where(public, "", random.choice(list(VENDORS), size, p=list(VENDORS.values()))),
        view=random.choice(["PA", "AP", "lateral"], size, p=[0.45, 0.45, 0.1]),
        age=random.uniform(10, 95, size),
        study_date=(pd.Timestamp("2019-10-01") + days).strftime("%Y-%m-%d"),
        days_from_test=np.where(public, np.nan, random.normal(4, 5, size)),
        width=3000,
        height=2500,
    )


def run_stage(name, root):
    stage = importlib.import_module(f"cxrflow.stages.{name}")
    stage.ImageStore = CountingStore  # It draws pixels for the pairs that have to be overlaid.
    stage.run(Study(root))
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6
    return time.process_time(), peak


def main(study):
    study.manifest.parent.mkdir(parents=True, exist_ok=True)
    study.params_file.write_text(yaml.safe_dump(PARAMS, sort_keys=False))
    files = synthetic_files(CountingStore(study.store, study.params.data.size), max(SIZES))
    results = []
    for size in SIZES:
        manifest(files[:size]).to_parquet(study.manifest)
        for name in ("validate", "split"):
            start = time.perf_counter()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                cpu, peak = process.submit(run_stage, name, study.root).result()
            results.append((size, name, time.perf_counter() - start, cpu, peak))
    table = pd.DataFrame(results, columns=["rows", "stage", "seconds", "CPU seconds", "peak GB"])
    both = table.groupby("rows").agg({"seconds": "sum", "CPU seconds": "sum", "peak GB": "max"})
    print(table.round(2).to_string(index=False), "Both stages:", both.round(2), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--work", type=Path, help="keep the study and its fingerprints here")
    with tempfile.TemporaryDirectory() as scratch:
        main(Study(parser.parse_args().work or Path(scratch)))
