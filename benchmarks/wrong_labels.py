"""How many flipped labels the error review flags first.

    python benchmarks/wrong_labels.py --data FOLDER --work FOLDER

Flips 5% of Kermany's normal and pneumonia labels, builds the default study on them, and counts the
flipped development labels among the first 10% of out/review/labels.csv. The target is 80%.
"""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import measure
from study import folders

from cxrflow.data.sheets.table import write_table
from cxrflow.data.sources.importers.kermany import LAYOUT
from cxrflow.data.sources.settings import Source

FLIPPED, FLAGGED = 0.05, 0.1


def flipped_manifest(kermany: Path, patients: int | None, seed: int) -> tuple[pd.DataFrame, set]:
    """The manifest, which holds no trace of the true labels, and the flipped files' names."""
    random = np.random.default_rng(seed)
    rows = LAYOUT.rows(kermany, Source(path=str(kermany))).sort_values("path")
    rows = rows[rows.patient_id.isin(random.permutation(rows.patient_id.unique())[:patients])]
    flipped = random.permutation(len(rows)) < round(FLIPPED * len(rows))
    labels = np.where((rows.label == "normal") != flipped, "normal", "pneumonia")
    names = {Path(path).name for path in rows.path[flipped]}
    return rows[["path", "patient_id"]].assign(label=labels), names


if __name__ == "__main__":
    parser = folders(__doc__)
    parser.add_argument("--patients", type=int, help="use only this many, for a quick trial")
    parser.add_argument("--seed", type=int, default=0, help="decides which labels are flipped")
    args = parser.parse_args()
    study = args.work / f"wrong-labels-{args.patients or 'all'}-{args.seed}"
    manifest, flipped = flipped_manifest(args.data / "kermany", args.patients, args.seed)
    if not study.exists():
        write_table(manifest, sheet := study.with_suffix(".csv"))
        init = ["cxrflow", "init", study, "--data", sheet, "--positive", "pneumonia"]
        subprocess.run(init, check=True)
    run = measure(["dvc", "repro", "review"], study)

    table = pd.read_csv(study / "out/review/labels.csv")
    wrong = table.path.map(lambda path: Path(path).name in flipped)
    first, likely = wrong[: int(FLAGGED * len(table))], wrong[table.likely_wrong == 1]
    print(
        f"{wrong.sum()} of {len(table):,} development labels are flipped. {first.sum()} of them "
        f"({first.sum() / wrong.sum():.1%}) are among the {len(first):,} flagged first.\n"
        f"Of the {len(likely):,} marked likely wrong, {likely.sum()} are flipped.\n"
        f"The study took {run.seconds:.0f} s, and its review {run.stages.get('review', 0):.1f} s."
    )
