"""`cxrflow evaluate`: statistics and a report for any model's scores."""

import argparse
import json
import math
import sys
from pathlib import Path

from pydantic import ValidationError

from cxrflow.cli.sources import pair
from cxrflow.errors import InputError
from cxrflow.evaluation.settings import EvaluateSettings
from cxrflow.outputs import output_file, require_free_file


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("predictions", type=Path, help="image_id, patient_id, label, and score or score_<class>")
    add("--calls", type=Path, help="readers' calls: image_id, reader, and call or rating")
    add("--json", action="store_true", help="print every figure as JSON")
    add("--report", type=Path, help="where to write the report (default: NAME-report.html, here)")
    add("--positive", metavar="LABEL", help="the label that a high score means, against all others")
    add("--column", type=pair, metavar="patient_id=NAME", help="the column that holds the patient")
    add(
        "--threshold",
        type=float,
        action="append",
        default=[],
        help="an operating point; repeatable",
    )
    add("--prevalence", type=float, help="also give PPV and NPV at this share of positives")
    add("--sensitivity", type=float, default=0.9, help="give the specificity at this (0.9)")
    add("--baseline", metavar="COLUMN", action="append", help="in place of age and sex; repeatable")
    add("--subgroup", metavar="COLUMN", action="append", default=[], help="break down by this too")


def run(args: argparse.Namespace) -> int:
    from cxrflow.atomic import write_text
    from cxrflow.evaluation.comparison import comparison_tables
    from cxrflow.evaluation.files.calls import read_calls
    from cxrflow.evaluation.files.columns import require
    from cxrflow.evaluation.files.score_file import read_predictions
    from cxrflow.evaluation.results import as_json
    from cxrflow.evaluation.tables import evaluate
    from cxrflow.report.blocks import interval, percent
    from cxrflow.report.facts import Facts
    from cxrflow.report.figures.catalog import draw_figures
    from cxrflow.report.macro import auc_line, coinciding_notes
    from cxrflow.report.page import render
    from cxrflow.report.summaries import paired_tests

    path, report = args.predictions, args.report or Path(f"{args.predictions.stem}-report.html")
    require_free_file(report, "--report", ".html", ".htm")
    if not all(map(math.isfinite, args.threshold)):
        raise InputError("bad_option", "--threshold must be a finite number.")
    given = {name: vars(args)[name] for name in ("prevalence", "sensitivity", "baseline")}
    try:
        settings = EvaluateSettings(
            subgroups=args.subgroup, **{name: x for name, x in given.items() if x is not None}
        )
    except ValidationError as error:
        option = error.errors()[0]["loc"][0]
        raise InputError(
            "bad_option", f"--{option} is a share between 0 and 1: write 5% as 0.05."
        ) from None
    ours, patient_column = args.column or ("patient_id", None)
    if ours != "patient_id":
        raise InputError("bad_option", "--column takes only patient_id=NAME. Rename other columns.")
    scored, others = read_predictions(
        path,
        settings,
        positive=args.positive,
        patient_column=patient_column,
        thresholds=args.threshold,
    )
    readers = {}
    if args.calls:
        require(scored.rows, ["image_id"], path)
        readers = read_calls(args.calls, scored)
    evaluation = evaluate(scored, split="", readers=readers, more=comparison_tables(scored, others))
    facts = Facts("Evaluation of a model's scores", evaluation, draw_figures(evaluation))
    with output_file(report) as file:
        write_text(file, render(facts))

    figures, notes = evaluation.about["headline"], sys.stderr if args.json else sys.stdout
    if scored.task == "binary":
        print(f"A high score means {scored.classes[1]}, against {scored.classes[0]}.", file=notes)
    print(auc_line(evaluation), file=notes)
    if args.json:
        tables = as_json(evaluation.tables)
        about = {name: evaluation.about[name] for name in ("interval", "coinciding", "clinical")}
        print(json.dumps(figures | {"about": about, "tables": tables}, indent=1, allow_nan=False))
    else:
        for point, rates in figures["operating_points"].items():
            listed = ", ".join(f"{name} {interval(one, percent)}" for name, one in rates.items())
            print(f"{point}, %: {listed}")
    for line in (*coinciding_notes(evaluation), *paired_tests(evaluation.tables)):
        print(line, file=notes)
    print(f"Wrote the report. Open {report}", file=notes)
    return 0
