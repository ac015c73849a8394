"""The localize stage's work when there are readers' boxes."""

import numpy as np
import pandas as pd

from cxrflow.atomic import write_text
from cxrflow.data.cohort.phases import read_phase
from cxrflow.data.sheets.table import write_table
from cxrflow.errors import InputError
from cxrflow.evaluation.decision import served_calls
from cxrflow.evaluation.reading_set import blind_name
from cxrflow.localization import heat
from cxrflow.localization.boxes import Drawn, by_image, to_rows
from cxrflow.localization.comparison import MapModel, Maps, Side, choose_models, score_model
from cxrflow.localization.settings import MapChoice
from cxrflow.log import log
from cxrflow.models.classifier import Classifier
from cxrflow.models.contents import WEIGHTS, ModelManifest
from cxrflow.models.storage import load_network
from cxrflow.records import read_records
from cxrflow.report import heat_maps
from cxrflow.report.figures import gallery
from cxrflow.study import inputs
from cxrflow.study.chapters import write_chapter
from cxrflow.study.layout import Study
from cxrflow.study.readers import read_annotations, without_names
from cxrflow.study.results import phase_scores, read_decision
from cxrflow.training.scoring import score_examples


def score_heat_maps(study: Study, choice: MapChoice) -> tuple[MapChoice, pd.DataFrame]:
    """The served map's settings, and its boxes with the readers' on the held-out radiographs."""
    params, contents = study.params, ModelManifest.read(study.model)
    held_out = params.evaluate.split
    phase = read_phase(study.phase_file(params.phases[-1].name))
    counted = phase.targets[:, choice.target] | (not params.localize.only_target)
    rows = phase.rows[counted].set_index("file_hash")
    boxes = read_annotations(study)
    readers = without_names({name: by_image(own) for name, own in boxes.groupby("reader")})
    rows = rows[rows.index.isin(boxes["image_id"])].assign(patient_id=rows.patient_group)
    train, validation, side = (
        Side.of(rows[rows.split == name], readers, pooled=params.localize.pooled)
        for name in ("train", "validation", held_out)
    )
    if not side.boxed:
        raise InputError(
            "no_boxes",
            f"params.yaml: no {held_out} radiograph of the last phase has a box in localize.boxes. "
            "`cxrflow annotation-set` exports them for readers, and split.annotated_to_test puts "
            "annotated patients in test.",
        )
    networks = _networks(study)
    maps = _maps(study, networks, rows[rows.split.isin(["validation", held_out])], choice.target)
    models = choose_models(maps, networks, contents.members, train, validation, params.localize)
    tables = heat_maps.as_tables(row for model in models for row in score_model(maps, model, side))
    blocks = heat_maps.blocks(tables, held_out, contents.classes[choice.target])
    headline = heat_maps.headline(tables["models"], held_out)
    write_chapter(study.localization, blocks, tables, headline)

    served = models[0]
    (found,) = maps.detect(served, side, [served.threshold])
    _draw_gallery(study, maps, served, side, found)
    log.info("\n".join(heat_maps.verdicts(tables["models"])))
    log.info("Wrote out/localization and out/gallery.")
    choice = choice.model_copy(update={"method": served.method, "threshold": served.threshold})
    return choice, _for_agreement(maps, served, side, found)


def _for_agreement(maps: Maps, model: MapModel, side: Side, found: Drawn) -> pd.DataFrame:
    # Agreement counts boxes without ranking them, so the model draws only where it calls the class.
    called = {i: own if maps.called[i] else own[:0] for i, own in found.items()}
    drawn = side.readers | {model.name: called}
    images = side.images[["width", "height", "patient_id"]].add_prefix("image_")
    return pd.concat(to_rows(own, name) for name, own in drawn.items()).join(images, on="image_id")


def _networks(study: Study) -> pd.DataFrame:
    table = pd.DataFrame(
        record.params | record.metrics | {"name": record.name, "folder": record.folder}
        for record in read_records(study.train)
    )
    table = table[table["kind"].isin(["member", "baseline"])].set_index("name")
    return table.sort_values("auc_validation", ascending=False, kind="stable")


def _maps(study: Study, networks: pd.DataFrame, rows: pd.DataFrame, target: int) -> Maps:
    corners = inputs.crops(study, rows.index)
    examples = inputs.examples(study, rows.reset_index(), corners)
    activations, probabilities = {}, {}
    for name, folder in networks["folder"].items():
        network = load_network(Classifier, study.train / folder / WEIGHTS)
        parts = score_examples(network, examples, f"{name}, maps", "activations", "probabilities")
        activations[name] = dict(zip(rows.index, parts[0], strict=True))
        probabilities[name] = dict(zip(rows.index, parts[1][:, target], strict=True))
    shares = [heat.WHOLE] * len(rows) if corners is None else corners / study.params.data.size
    crops = dict(zip(rows.index, shares, strict=True))
    return Maps(
        activations, probabilities, crops, target, network.design.task, *_served(study, target)
    )


def _served(study: Study, target: int) -> tuple[dict[str, float], dict[str, bool]]:
    """The served score and call of each radiograph that may be looked at, by its file's hash."""
    phase = phase_scores(study, study.params.phases[-1].name)
    sides = dict.fromkeys(["validation", study.params.evaluate.split])
    files = pd.concat(phase.data.of_split(side).rows.file_hash for side in sides)
    raw = np.concatenate([phase.array("served", side) for side in sides])
    scores, calls = served_calls(read_decision(study), raw, target)
    return dict(zip(files, scores, strict=True)), dict(zip(files, calls, strict=True))


def _draw_gallery(study: Study, maps: Maps, model: MapModel, side: Side, found: Drawn) -> None:
    settings = study.params.localize
    # In the order of their blind names, so that nobody picks the pictures that look best.
    rows = side.images.loc[side.boxed].assign(file=side.images.image_id.map(blind_name) + ".png")
    rows = rows.sort_values("file")[: settings.gallery]
    overlays = [
        gallery.Overlay(
            study.root / row.path,
            maps.heat(model, image),
            {"model": found[image]} | {n: own.get(image) for n, own in side.readers.items()},
        )
        for image, row in rows.iterrows()
    ]
    for overlay, file in zip(overlays, rows["file"], strict=True):
        overlay.save(study.gallery / file)
    write_table(rows[["file", "image_id"]], study.gallery / "index.csv")
    if settings.overlays_in_report and (sheet := gallery.sheet(overlays)):
        write_text(study.overlays, sheet)
