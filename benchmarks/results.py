"""Build every study in benchmarks/studies, and write docs/results.md from their outputs.

    python benchmarks/results.py --data FOLDER --work FOLDER

A study that is in --work already is brought up to date, as by any `dvc repro`.
"""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from jinja2 import Environment, StrictUndefined
from lung_boxes import crop_overlap
from study import COST, PLANS, build, folders

from cxrflow import auc
from cxrflow.atomic import read_json, write_text
from cxrflow.report.blocks import estimate_of, interval, rate
from cxrflow.report.summaries import map_verdicts
from cxrflow.study.layout import Study

HERE = Path(__file__).parent
LUNG_BOXES = "cohen/generalblockchain_lung_boxes/annotations/annotations.json"


class Outputs:
    """What the page reads of a study."""

    def __init__(self, study: Study) -> None:
        self.study, self.cost = study, read_json(study.root / COST)
        self.metrics, self.promotion = read_json(study.metrics), read_json(study.promotion)
        self.findings, self.crop = read_json(study.findings), read_json(study.crop_summary)
        self.served = read_json(study.candidates)["served"]

    def table(self, name: str) -> pd.DataFrame:
        return pd.read_csv(self.study.out / f"{name}.csv")


def kermany_questions(rows: pd.DataFrame) -> dict[str, dict]:
    """Kermany's two questions, from the three classes' scores."""
    ill = rows[rows.label != "normal"]
    viral = ill.score_viral / (ill.score_viral + ill.score_bacterial)
    pneumonia = auc(rows.label != "normal", 1 - rows.score_normal, patients=rows.patient_group)
    cause = auc(ill.label == "viral", viral, patients=ill.patient_group)
    return {"pneumonia": pneumonia.as_dict(), "viral": cause.as_dict()}


def agreement(data: Path, work: Path) -> dict:
    files = [data / "nih/BBox_List_2017.csv", data / "rsna_on_nih/stage_2_train_labels.csv"]
    labels = [f"--label={label}" for label in ("pneumonia", "infiltration", "lung opacity")]
    command = ["cxrflow", "agreement", *files, *labels, "--json"]
    return json.loads(subprocess.run(command, cwd=work, check=True, stdout=subprocess.PIPE).stdout)


def figure(source: Mapping, name: str | None = None, share: bool = False) -> str:
    estimate = estimate_of(source, name) if name else source
    return rate(estimate) if share else interval(estimate)


def main() -> None:
    args = folders(__doc__).parse_args()
    studies = {name: Outputs(build(name, args.data, args.work)) for name in PLANS}
    pages = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    pages.filters |= {"figure": figure, "count": "{:,.0f}".format, "three": "{:.3f}".format}
    page = pages.from_string((HERE / "results.md.jinja").read_text("utf-8")).render(
        studies=studies,
        kermany_questions=kermany_questions,
        verdicts=map_verdicts,
        crops=[
            iou.as_dict() for iou in crop_overlap(studies["lungs"].study, args.data / LUNG_BOXES)
        ],
        agreement=agreement(args.data, args.work),
    )
    write_text(HERE.parent / "docs/results.md", page)
    print("Wrote docs/results.md.")


if __name__ == "__main__":
    main()
