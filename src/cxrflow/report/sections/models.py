"""The networks behind the final model's score."""

from collections.abc import Iterator

import pandas as pd

from cxrflow.report.blocks import Block, interval, percent, plain, table
from cxrflow.report.facts import Facts
from cxrflow.report.sections.performance import AGREEMENT, RATES


def compared(facts: Facts) -> Iterator[Block]:
    if (rows := facts.evaluation.tables.get("models")) is None:
        return
    if served := facts.about.get("served"):
        yield (
            "A member is one trained network, and an ensemble combines the scores of members. "
            f"The final model is {served}; it was chosen on validation data alone. "
            "These tables use each model's uncalibrated score."
        )
    yield from _model_tables(facts, rows, "")
    yield facts.table(
        "paired",
        "Paired tests of the AUC against the main score",
        ["name", "other_auc", "difference", "p"],
        headings={"other_auc": "AUC", "difference": "Main score minus this"},
    )


def earlier_phases(facts: Facts) -> Iterator[Block]:
    if (rows := facts.evaluation.tables.get("earlier_phases")) is None:
        return
    for phase, own in rows.groupby("phase", sort=False):
        first = own.iloc[0]
        yield (
            f"Phase {phase} ({first['classes']}), on its own {int(first['images']):,} "
            f"{facts.radiographs} of {int(first['patients']):,} patients."
        )
        yield from _model_tables(facts, own, f", in phase {phase}")


def _model_tables(facts: Facts, rows: pd.DataFrame, where: str) -> Iterator[Block]:
    split = facts.about["split"].capitalize()
    yield table(
        f"AUC of each model{where}",
        rows,
        ["name", "kind", "parameters", "validation_auc", "auc"],
        headings={"auc": f"{split} AUC".strip()},
    )
    if "sensitivity" in rows:
        note = (
            "Each model predicts its most likely class: for a yes-or-no question, a score of 0.5 "
            "or more. With several classes, values are class means."
        )
        caption = f"Each model's diagnostic performance on the {facts.radiographs}{where}"
        yield table(caption, rows, ["name", *RATES], note=note)
        yield table(
            f"Each model's agreement with the reference standard{where}", rows, ["name", *AGREEMENT]
        )


def baselines(facts: Facts) -> Iterator[Block]:
    yield facts.table(
        "baselines",
        f"Each network against its baseline, on the {facts.radiographs}",
        ["name", "share_kept", "other_auc", "auc", "difference", "p"],
        headings={"other_auc": "Baseline AUC", "auc": "Fine-tuned AUC"},
        note="The baseline is the whole architecture, trained on the last phase alone. Parameters "
        "kept are those left after truncation. p is not adjusted for multiple comparisons.",
    )


def search(facts: Facts) -> Iterator[Block]:
    caption = "Hyperparameter search for each architecture. No test data were used."
    yield facts.picture("search", caption)
    rows = [
        (backbone, len(result["trials"]), ", ".join(map(_setting, result["best"].items())))
        for backbone, result in facts.tuned.items()
    ]
    yield plain("The hyperparameters chosen", ("Architecture", "Trials", "Settings"), rows)


def _setting(item: tuple[str, object]) -> str:
    name, value = item
    return f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}"


def learning_curve(facts: Facts) -> Iterator[Block]:
    caption = f"One network's AUC on the {facts.radiographs}, by the size of its training set."
    yield facts.picture("learning_curve", caption)
    yield facts.table("learning_curve", "The learning curve", ["name", "train_images", "auc"])


def cropping(facts: Facts) -> Iterator[Block]:
    if not (crop := facts.crop):
        return
    rows = [
        ("Radiographs", f"{crop['images']:,}"),
        ("Not cropped, as no plausible lungs were found", f"{crop['whole_image']:,}"),
        ("Crop smaller than the network's input, so enlarged", f"{crop['upsampled']:,}"),
    ]
    if crop["dice"]:
        rows.append(("Dice overlap with held-out lung masks", interval(crop["dice"])))
    if crop["kept_99"]:
        rows.append(("Crops that keep 99% of the lung, %", interval(crop["kept_99"], percent)))
    yield plain("Cropping to the lungs", ("Metric", "Value"), rows)
