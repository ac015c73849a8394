"""The study's report."""

from cxrflow.atomic import read_json, write_text
from cxrflow.report.blocks import Picture
from cxrflow.report.evaluation import Evaluation
from cxrflow.report.facts import Facts
from cxrflow.report.page import render
from cxrflow.stages.chapters import read_blocks
from cxrflow.stages.study import Study


def run(study: Study) -> None:
    facts = Facts(
        title=study.params.name,
        evaluation=Evaluation.load(study.evaluation),
        flow=read_json(study.flow),
        checks=read_json(study.manifest_checks) + read_json(study.split_checks),
        tuned=read_json(study.tuned),
        crop=read_json(study.crop_summary),
        registered=read_json(study.registered),
        promotion=read_json(study.promotion),
        localization=[*read_blocks(study.localization), _overlays(study)],
        agreement=read_blocks(study.agreement),
    )
    write_text(study.report, render(facts))
    print(f"Wrote the report. Open {study.report}")
    print("Next: `cxrflow ui` shows the runs, and `cxrflow predict FILES` uses the model.")


def _overlays(study: Study) -> Picture | None:
    """The localize stage draws this sheet only if the params let radiographs into the report."""
    if not study.overlays.exists():
        return None
    caption = "The served ensemble's heat map and boxes, with the readers', on radiographs by lot."
    return Picture(caption, study.overlays.read_text("utf-8"))
