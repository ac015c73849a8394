"""Score each reader, and the served ensemble, against the readers' consensus."""

import pandas as pd

from cxrflow.log import log
from cxrflow.study.chapters import write_chapter
from cxrflow.study.layout import Study


def run(study: Study) -> None:
    if not study.params.localize.boxes:
        return write_chapter(study.agreement)

    from cxrflow.localization.agreement import measure_agreement
    from cxrflow.localization.comparison import SERVED
    from cxrflow.report import agreement
    from cxrflow.report.blocks import Heading

    rows = pd.read_parquet(study.detections)
    images = rows.drop_duplicates("image_id").set_index("image_id").filter(like="image_")
    images = images.rename(columns=lambda name: name.removeprefix("image_"))
    found, boxes = rows[rows.reader == SERVED], rows[rows.reader != SERVED]
    boxes = boxes[boxes.groupby("image_id").reader.transform("nunique") > 1]
    if boxes.empty:
        return write_chapter(study.agreement)
    result = measure_agreement(boxes, images, detections=found, pooled=study.params.localize.pooled)
    # The localize stage has the model's precision.
    tables = {name: result.tables[name] for name in ("agreement", "staple")}
    summary = agreement.summary(result.about, tables)
    sections = agreement.sections(result.about, tables).items()
    blocks = [*summary, *(block for title, own in sections for block in [Heading(title), *own])]
    write_chapter(study.agreement, blocks, tables, agreement.kappas(tables))
    log.info("\n".join([*summary, "Wrote out/agreement."]))
