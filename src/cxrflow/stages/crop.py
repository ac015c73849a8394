"""Find the lungs' box in every radiograph."""

from pathlib import Path
from typing import Any

import pandas as pd

from cxrflow.atomic import write_json, writing
from cxrflow.errors import InputError
from cxrflow.log import log
from cxrflow.models.contents import CROPPER, WEIGHTS, ModelManifest
from cxrflow.records import read_records
from cxrflow.study.imported import import_model
from cxrflow.study.layout import Study


def run(study: Study) -> None:
    boxes = pd.DataFrame({"file_hash": []})
    summary: dict[str, Any] = {}
    if weights := _weights(study):
        boxes, summary = _crop(study, weights)
        contents = ModelManifest(study.params.data.size, margin=study.params.segment.margin)
        with writing(study.cropper) as folder:
            contents.write(folder, [], weights)
        log.info(f"Cropped {summary['images']} radiographs; {summary['whole_image']} stay whole.")
    with writing(study.boxes) as scratch:
        boxes.to_parquet(scratch, index=False)
    write_json(study.crop_summary, summary)


def _weights(study: Study) -> Path | None:
    if uri := study.params.segment.model:
        from cxrflow.study.overlap import save_reused_fingerprints

        file = import_model(study, uri) / CROPPER
        save_reused_fingerprints(study, [uri], study.crop_history)
        if not file.exists():
            raise InputError("no_model", f"{uri} has no U-Net. Name a study's `-lung-unet` model.")
        return file
    return next((study.segment / r.folder / WEIGHTS for r in read_records(study.segment)), None)


def _crop(study: Study, weights: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    from cxrflow.models.cropper import Cropper
    from cxrflow.models.storage import load_network
    from cxrflow.models.unet import UNet
    from cxrflow.study.inputs import CORNERS, examples, masked_examples
    from cxrflow.training.lungs import find_boxes, score_cropper

    params = study.params
    cropper = Cropper(load_network(UNet, weights), params.segment.margin)
    rows = pd.read_parquet(study.radiographs).drop_duplicates("file_hash")
    corners, whole = find_boxes(cropper, examples(study, rows), params.data.size)
    sizes = corners[:, 2:] - corners[:, :2]
    summary = {
        "images": len(rows),
        "whole_image": whole,
        "upsampled": int((sizes < params.train.largest).any(axis=1).sum()),
        **score_cropper(cropper, masked_examples(study, params.reported_split)),
    }
    boxes = pd.DataFrame(corners, columns=CORNERS).assign(file_hash=rows.file_hash.to_numpy())
    return boxes, summary
