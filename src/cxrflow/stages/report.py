"""The study's report."""

from cxrflow.atomic import read_json, write_text
from cxrflow.report.evaluation import Evaluation
from cxrflow.report.facts import Facts
from cxrflow.report.page import render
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
    )
    write_text(study.report, render(facts))
    print(f"Wrote the report. Open {study.report}")
