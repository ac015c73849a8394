"""The study's report, and its figures and tables for a manuscript."""

from dataclasses import replace
from importlib.metadata import version

from cxrflow.atomic import read_json, write_text
from cxrflow.audit.reuse import Reuse
from cxrflow.data.table import read_table
from cxrflow.records import read_records
from cxrflow.report.blocks import Picture
from cxrflow.report.facts import Facts
from cxrflow.report.manuscript import write_manuscript
from cxrflow.report.page import render
from cxrflow.report.results import Evaluation
from cxrflow.stages.chapters import read_blocks
from cxrflow.stages.results import digests
from cxrflow.stages.study import Study

LIBRARIES = ("cxrflow", "torch", "timm", "numpy", "scipy", "scikit-learn", "pydicom", "optuna")


def run(study: Study) -> None:
    facts = replace(
        gather(study),
        localization=[*read_blocks(study.localization), _overlays(study)],
        maps=read_table(maps) if (maps := study.localization / "models.csv").exists() else None,
        agreement=read_blocks(study.agreement),
        reuse=Reuse(**read_json(study.judged)),
        registered=read_json(study.registered),
        promotion=read_json(study.promotion),
    )
    write_text(study.report, render(facts))
    write_manuscript(facts, study.manuscript)
    print(f"Wrote out/manuscript and the report. Open {study.report}")
    print("Next: `cxrflow ui` shows the runs, and `cxrflow predict FILES` uses the model.")


def gather(study: Study) -> Facts:
    """What is known of the model before it is registered: all that its card needs."""
    models = read_json(study.candidates)["models"]
    return Facts(
        title=study.params.name,
        evaluation=Evaluation.load(study.evaluation),
        flow=read_json(study.flow),
        checks=read_json(study.manifest_checks) + read_json(study.split_checks),
        tuned=read_json(study.tuned),
        crop=read_json(study.crop_summary),
        audits=read_json(study.findings),
        shortcuts=read_table(study.shortcuts) if study.shortcuts.exists() else None,
        params=study.params.model_dump(mode="json"),
        records=[r for job in (study.segment, study.tune, study.train) for r in read_records(job)],
        ensembles=[model for model in models if model["kind"] == "ensemble"],
        digests=digests(study),
        libraries={name: version(name) for name in LIBRARIES},
    )


def _overlays(study: Study) -> Picture | None:
    """The localize stage draws this sheet only if the params let radiographs into the report."""
    if not (study.params.localize.overlays_in_report and study.overlays.exists()):
        return None
    caption = "The served ensemble's heat map and boxes, with the readers', on a random sample."
    return Picture(caption, study.overlays.read_text("utf-8"))
