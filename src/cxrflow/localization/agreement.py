"""Readers, and any models, scored against the readers' consensus (Rajaraman 2020)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cxrflow.errors import InputError
from cxrflow.localization import scores
from cxrflow.localization.anova import compare_groups, quantile_rows
from cxrflow.localization.boxes import THRESHOLDS, Drawn, by_image, merged
from cxrflow.localization.consensus import Consensus, find_consensus, shared_images
from cxrflow.localization.precision import NO_DETECTIONS, SCORED, Ranking
from cxrflow.localization.scores import Row, bootstrap_of

CONSENSUS, UNION, OTHERS = "consensus", "union", "the others"
Patients = Mapping[str, object]


@dataclass(frozen=True)
class Agreement:
    about: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    """Counts and figures, and no image's or patient's id. A table without rows is absent."""
    consensus: Consensus


def measure_agreement(
    boxes: pd.DataFrame,
    images: pd.DataFrame,
    *,
    detections: pd.DataFrame | None = None,
    pooled: bool = False,
) -> Agreement:
    """Score every reader in `boxes`, and every model in `detections`, where two readers read.

    `images` has width, height and patient_id by image_id. A model is named in the `reader` column
    of `detections`, has no vote in the consensus, and found nothing on an image that it omits.
    """
    readers = {name: by_image(rows) for name, rows in boxes.groupby("reader")}
    shared = _shared(readers)
    images = images.loc[shared]
    readers = {name: {i: one[i] for i in shared if i in one} for name, one in readers.items()}
    models = {} if detections is None else _models(detections, shared)
    # An image of an unknown patient is a patient of its own.
    patients = {image: name or (image,) for image, name in images["patient_id"].items()}
    sizes = _sizes(images, boxes)
    consensus = find_consensus(list(readers.values()), sizes, pooled=pooled)
    references = {CONSENSUS: consensus.boxes}
    if len(readers) == 2:
        references[UNION] = {
            image: merged(np.vstack([one[image] for one in readers.values()])) for image in shared
        }

    rows: dict[str, list[Row]] = defaultdict(list)
    for name, drawn in readers.items():
        against = dict(references)
        if len(readers) > 2:
            others = [one for one in readers.values() if one is not drawn]
            against[OTHERS] = find_consensus(others, sizes, pooled=pooled).boxes
        # The consensus has a box for each region, so a reader's overlapping boxes are one too.
        regions = {image: merged(one) for image, one in drawn.items()}
        rows["agreement"] += _agreement_rows(name, regions, against, patients)
    for name, found in models.items():
        rows["agreement"] += _agreement_rows(name, found, references, patients)
        for table, row in precision_rows(found, readers | {CONSENSUS: consensus.boxes}, patients):
            rows[table].append({"model": name} | row)
    sized = bool(images["width"].notna().all())
    rows["staple"] = _staple_rows(list(readers), consensus, patients, sized)
    about = {
        "readers": list(readers),
        "models": list(models),
        "images": len(shared),
        "patients": len(set(patients.values())),
        "images_without_patient": int(images["patient_id"].eq("").sum()),
        "images_without_size": int(images["width"].isna().sum()),
        "images_read_once": boxes["image_id"].nunique() - len(shared),
        "pooled": pooled,
        "consensus_boxes": sum(map(len, consensus.boxes.values())),
        "consensus_pixels": round(sum(consensus.pixels.values())),
        "consensus_is_intersection": consensus.is_intersection,
    }
    tables = {name: pd.DataFrame(some) for name, some in rows.items() if some}
    return Agreement(about, tables, consensus)


def precision_rows(
    found: Drawn, references: Mapping[str, Drawn], patients: Patients
) -> Iterator[tuple[str, Row]]:
    """A model's AP and curves against each reference, and the tests between the references.

    Each row comes with its table's name. The row without a threshold holds mAP and the mean IoU.
    """
    groups = []
    for against, truth in references.items():
        ranking, bootstrap = Ranking.of(found, truth), bootstrap_of(truth, patients)
        if not ranking.true_boxes.any():
            continue
        *areas, mean = scores.average_precisions(ranking, bootstrap)
        groups.append(np.array([area.value for area in areas]))
        curves = (curve.T for curve in ranking.curves())
        for threshold, area, precision, recall in zip(THRESHOLDS, areas, *curves, strict=True):
            key = {"against": against, "threshold": threshold}
            yield "average_precision", key | area.columns("ap")
            hits = np.flatnonzero(np.diff(recall, prepend=0))
            envelope = np.maximum.accumulate(precision[hits][::-1])[::-1]
            for at, best in zip(hits, envelope, strict=True):
                point = {"recall": recall[at], "precision": precision[at], "envelope": best}
                yield "curves", key | point
        overlap = scores.mean_iou(found, truth, bootstrap).columns("iou")
        yield "average_precision", {"against": against} | mean.columns("ap") | overlap
    if tests := compare_groups(groups):
        yield from (("tests", row) for row in tests)
        yield from (("plot_residuals", row) for row in quantile_rows(groups))


def mean_rows(rows: pd.DataFrame, against: str, counting: str | None = None) -> pd.DataFrame:
    """The rows that hold the mean over IoU thresholds, against one reference."""
    rows = rows[rows["against"].eq(against) & rows["threshold"].isna()]
    return rows[rows["counting"].eq(counting)] if counting else rows


def _shared(readers: dict[str, Drawn]) -> list[str]:
    if len(readers) < 2:
        raise InputError(
            "too_few_readers",
            f"Agreement needs two or more readers who read an image, and there are {len(readers)}. "
            "Give a file for each reader, or a table with a reader column.",
        )
    shared = shared_images(list(readers.values()))
    for name, drawn in readers.items():
        if name in (CONSENSUS, UNION, OTHERS):
            raise InputError("bad_value", f'A reader may not be called "{name}". Rename it.')
        if drawn.keys().isdisjoint(shared):
            raise InputError(
                "no_shared_image",
                f"No other reader read any of {name}'s images, such as {min(drawn)}. "
                "Check that the files give an image the same name.",
            )
    return shared


def _models(detections: pd.DataFrame, shared: list[str]) -> dict[str, Drawn]:
    models = {}
    for name, rows in detections.groupby("reader"):
        found = by_image(rows, SCORED)
        if found.keys().isdisjoint(shared):
            raise InputError(
                "no_shared_image",
                f"None of {name}'s images, such as {min(found)}, was read by two readers. "
                "Check that the files give an image the same name.",
            )
        models[name] = {image: found.get(image, NO_DETECTIONS) for image in shared}
    return models


def _sizes(images: pd.DataFrame, boxes: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """STAPLE counts unmarked pixels too. An unknown size is taken as the reach of all the boxes."""
    width, height = (
        images[size].fillna((boxes[start] + boxes[size]).max()).fillna(1)
        for start, size in (("x", "width"), ("y", "height"))
    )
    return dict(zip(images.index, zip(width, height, strict=True), strict=True))


def _agreement_rows(
    name: str, found: Drawn, references: Mapping[str, Drawn], patients: Patients
) -> Iterator[Row]:
    for against, reference in references.items():
        if truth := {image: boxes for image, boxes in reference.items() if image in found}:
            bootstrap = bootstrap_of(truth, patients)
            overlap = scores.mean_iou(found, truth, bootstrap).columns("iou")
            for row in scores.agreement_rows(found, truth, bootstrap):
                key = {"reader": name, "against": against, "images": len(truth)}
                yield key | row | (overlap if np.isnan(row["threshold"]) else {})


def _staple_rows(
    readers: list[str], consensus: Consensus, patients: Patients, sized: bool
) -> list[Row]:
    """Each reader's rates over all pixels. Specificity means nothing without the images' sizes."""
    bootstrap, rows = bootstrap_of(consensus.rates, patients), []
    for name, pixels in zip(readers, np.stack([*consensus.rates.values()], axis=1), strict=True):
        tp, fn, fp, tn = np.maximum(pixels.T, 0)
        row: Row = {"reader": name}
        for rate, parts in {"sensitivity": (tp, tp + fn), "specificity": (tn, tn + fp)}.items():
            known = sized or rate == "sensitivity"
            row |= scores.ratio(np.column_stack(parts) * known, bootstrap).columns(rate)
        rows.append(row)
    return rows
