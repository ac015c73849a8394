"""Score heat maps against readers' boxes, and draw the gallery."""

import pandas as pd

from cxrflow.atomic import write_text, writing
from cxrflow.evaluation.results import Evaluation
from cxrflow.localization.settings import MapChoice
from cxrflow.models.contents import ModelManifest
from cxrflow.study.layout import Study
from cxrflow.suggestions import require_known


def run(study: Study) -> None:
    settings = study.params.localize
    classes = [name.lower() for name in ModelManifest.read(study.model).classes]
    target = (settings.target or classes[-1]).lower()
    require_known(target, classes, where="localize.target", what="class")
    choice = MapChoice(
        target=classes.index(target), method=settings.methods[0], threshold=settings.thresholds[0]
    )
    note = "Overlays on radiographs, which may have a name burned in. Keep them with the data.\n"
    write_text(study.gallery / "README.txt", note)
    boxes = pd.DataFrame()
    if settings.boxes:
        from cxrflow.study.heat_maps import score_heat_maps

        choice, boxes = score_heat_maps(study, choice)
    else:
        Evaluation().save(study.localization)
    write_text(study.heat, choice.model_dump_json(indent=1))
    with writing(study.detections) as scratch:
        boxes.to_parquet(scratch, index=False)
