"""The study's report, and its figures and tables for a manuscript."""

from dataclasses import replace

from cxrflow.atomic import read_json, write_text
from cxrflow.audit.reuse import Reuse
from cxrflow.data.sheets.table import read_table
from cxrflow.log import log
from cxrflow.report.blocks import Picture
from cxrflow.report.manuscript import write_manuscript
from cxrflow.report.page import render
from cxrflow.study.chapters import read_blocks
from cxrflow.study.facts import gather
from cxrflow.study.layout import Study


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
    log.info(f"Wrote out/manuscript and the report. Open {study.report}")
    log.info("Next: `cxrflow ui` shows the runs, and `cxrflow predict FILES` uses the model.")


def _overlays(study: Study) -> Picture | None:
    """The localize stage draws this sheet only if the params let radiographs into the report."""
    if not (study.params.localize.overlays_in_report and study.overlays.exists()):
        return None
    caption = "The served ensemble's heat map and boxes, with the readers', on a random sample."
    return Picture(caption, study.overlays.read_text("utf-8"))
