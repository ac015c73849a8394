"""The networks behind the served score."""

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
            f"The served ensemble is {served}. It was chosen on validation data alone. "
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
            "Each model calls its most likely class: for a yes-or-no question, a score of 0.5 or "
            "more. With several classes, figures are macro means."
        )
        caption = f"Each model's rates on the {facts.radiographs}{where}"
        yield table(caption, rows, ["name", *RATES], note=note)
        yield table(f"Each model's agreement with the truth{where}", rows, ["name", *AGREEMENT])


def baselines(facts: Facts) -> Iterator[Block]:
    yield facts.table(
        "baselines",
        f"Each network against its baseline, on the {facts.radiographs}",
        ["name", "share_kept", "other_auc", "auc", "difference", "p"],
        headings={"other_auc": "Baseline AUC", "auc": "Fine-tuned AUC"},
        note="Share kept is the share of the whole backbone's parameters that its cut keeps. "
        "The p values are not adjusted for the number of tests.",
    )


def search(facts: Facts) -> Iterator[Block]:
    caption = "The search for each backbone's settings. No test data entered it."
    yield facts.picture("search", caption)
    rows = [
        (backbone, len(result["trials"]), ", ".join(map(_setting, result["best"].items())))
        for backbone, result in facts.tuned.items()
    ]
    yield plain("The settings that the search chose", ("Backbone", "Trials", "Settings"), rows)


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
        ("Kept whole, as no plausible lungs were found", f"{crop['whole_image']:,}"),
        ("Crop smaller than the network's input, so enlarged", f"{crop['upsampled']:,}"),
    ]
    if crop["dice"]:
        rows.append(("Dice against held-out lung masks", interval(crop["dice"])))
    if crop["kept_99"]:
        rows.append(("Crops that keep 99% of the lung, %", interval(crop["kept_99"], percent)))
    yield plain("Cropping to the lungs", ("Figure", "Value"), rows)
