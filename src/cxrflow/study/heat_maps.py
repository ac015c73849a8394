"""The localize stage's work when there are readers' boxes."""

from collections import defaultdict

import numpy as np
import pandas as pd

from cxrflow.atomic import write_text
from cxrflow.data.cohort.phases import in_split
from cxrflow.data.sheets.table import write_table
from cxrflow.data.splits import CROSS_VALIDATION, NO_FOLD, TRAIN, VALIDATION
from cxrflow.errors import InputError
from cxrflow.evaluation.decision import served_calls
from cxrflow.evaluation.reading_set import blind_name
from cxrflow.evaluation.results import Evaluation
from cxrflow.localization import heat
from cxrflow.localization.boxes import Drawn, by_image
from cxrflow.localization.comparison import (
    AnnotatedImages,
    MapModel,
    Maps,
    choose_models,
    map_metrics,
    score_models,
)
from cxrflow.localization.detections import detection_table
from cxrflow.localization.settings import MapChoice
from cxrflow.log import log
from cxrflow.models.classifier import Classifier
from cxrflow.models.contents import WEIGHTS, ModelManifest
from cxrflow.models.storage import load_network
from cxrflow.records import read_records
from cxrflow.report.figures import gallery
from cxrflow.report.summaries import map_verdicts
from cxrflow.study import inputs
from cxrflow.study.layout import Study
from cxrflow.study.readers import read_annotations, without_names
from cxrflow.study.results import read_decision, read_last_phase, read_raw_scores
from cxrflow.training.scoring import score_examples


def score_heat_maps(study: Study, choice: MapChoice) -> tuple[MapChoice, pd.DataFrame]:
    """The served map's settings, and its boxes with the readers' on the held-out radiographs."""
    params, contents = study.params, ModelManifest.read(study.model)
    held_out = params.reported_split
    phase = read_last_phase(study)
    counted = phase.targets[:, choice.target] | (not params.localize.only_target)
    rows = phase.rows[counted].set_index("file_hash")
    boxes = read_annotations(study)
    readers = without_names({name: by_image(own) for name, own in boxes.groupby("reader")})
    rows = rows[rows.index.isin(boxes["image_id"])].assign(patient_id=rows.patient_group)
    chosen_on, scored_on = in_split(rows, VALIDATION), in_split(rows, held_out)
    train, validation, annotated = (
        AnnotatedImages.of(rows[own], readers, pooled=params.localize.pooled)
        for own in (in_split(rows, TRAIN) & ~chosen_on, chosen_on, scored_on)
    )
    if not annotated.boxed:
        raise InputError(
            "no_boxes",
            f"params.yaml: no {held_out} radiograph of the last phase has a box in localize.boxes. "
            "`cxrflow annotation-set` exports them for readers, and split.annotated_to_test puts "
            "annotated patients in test.",
        )
    networks = _networks(study)
    maps = _maps(study, networks, rows[chosen_on | scored_on], choice.target)
    model_of = dict(zip(networks["name"], networks.index, strict=True))
    members = list(dict.fromkeys(map(model_of.__getitem__, contents.members)))
    networks = networks[~networks.index.duplicated()]
    models = choose_models(maps, networks, members, train, validation, params.localize)
    tables = score_models(maps, models, annotated)
    about = {"split": held_out, "class": contents.classes[choice.target]}
    if params.split.folds and held_out == VALIDATION:
        about["split"] = CROSS_VALIDATION
    metrics = map_metrics(tables["models"], held_out)
    Evaluation(about | {"metrics": metrics}, tables).save(study.localization)

    served = models[0]
    (found,) = maps.detect(served, annotated, [served.threshold])
    _draw_gallery(study, maps, served, annotated, found)
    log.info("\n".join(map_verdicts(tables["models"])))
    log.info("Wrote out/localization and out/gallery.")
    choice = choice.model_copy(update={"method": served.method, "threshold": served.threshold})
    return choice, detection_table(maps, annotated, found)


def _networks(study: Study) -> pd.DataFrame:
    """Members and baselines by name, best first. With folds, a name has a row for each."""
    table = pd.DataFrame(
        {"model": record.name, "name": record.name, "fold": NO_FOLD, "folder": record.folder}
        | record.params
        | record.metrics
        for record in read_records(study.train)
    )
    table = table[table["kind"].isin(["member", "baseline"])].set_index("model")
    table["auc"] = table["auc_validation"].groupby("model").transform("mean")
    return table.sort_values("auc", ascending=False, kind="stable")


def _maps(study: Study, networks: pd.DataFrame, rows: pd.DataFrame, target: int) -> Maps:
    """A radiograph with a fold is mapped by that fold's networks, and any other by them all."""
    corners = inputs.crops(study, rows.index)
    examples = inputs.examples(study, rows.reset_index(), corners)
    outputs: dict[str, dict[str, list]] = {name: defaultdict(list) for name in networks.index}
    for name, fold, folder in networks[["fold", "folder"]].itertuples():
        if (own := rows.fold.isin([fold, NO_FOLD]).to_numpy()).any():
            network = load_network(Classifier, study.train / folder / WEIGHTS)
            label = f"{name}, maps"
            parts = score_examples(network, examples[own], label, "activations", "probabilities")
            for image, *output in zip(rows.index[own], *parts, strict=True):
                outputs[name][image].append(output)
    activations, probabilities = {}, {}
    for name, images in outputs.items():
        activations[name] = {i: np.stack([a for a, _ in own]) for i, own in images.items()}
        probabilities[name] = {i: np.mean([p[target] for _, p in own]) for i, own in images.items()}
    shares = [heat.WHOLE] * len(rows) if corners is None else corners / study.params.data.size
    crops = dict(zip(rows.index, shares, strict=True))
    decision = read_decision(study)
    scores: dict[str, float] = {}
    called: dict[str, bool] = {}
    for has_fold, part in rows.groupby(rows.fold != NO_FOLD):
        raw = read_raw_scores(study, part.index)
        own_scores, calls = served_calls(decision, raw, target, part.fold if has_fold else None)
        scores |= dict(zip(part.index, own_scores, strict=True))
        called |= dict(zip(part.index, calls, strict=True))
    return Maps(activations, probabilities, crops, target, decision.task, scores, called)


def _draw_gallery(
    study: Study, maps: Maps, model: MapModel, annotated: AnnotatedImages, found: Drawn
) -> None:
    settings = study.params.localize
    # In the order of their blind names, so that nobody picks the pictures that look best.
    rows = annotated.images.loc[annotated.boxed].assign(
        file=annotated.images.image_id.map(blind_name) + ".png"
    )
    rows = rows.sort_values("file")[: settings.gallery]
    overlays = [
        gallery.Overlay(
            study.root / row.path,
            maps.heat(model, image),
            {"model": found[image]} | {n: own.get(image) for n, own in annotated.readers.items()},
        )
        for image, row in rows.iterrows()
    ]
    for overlay, file in zip(overlays, rows["file"], strict=True):
        overlay.save(study.gallery / file)
    write_table(rows[["file", "image_id"]], study.gallery / "index.csv")
    if settings.overlays_in_report and (sheet := gallery.sheet(overlays)):
        write_text(study.overlays, sheet)
