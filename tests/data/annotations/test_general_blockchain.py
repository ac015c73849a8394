import numpy as np
from PIL import Image

import cxrflow


def test_one_mask_over_both_lungs_gives_a_box_for_each_where_the_crop_lay(tmp_path):
    crop = np.zeros((20, 50), np.uint8)
    crop[:, :10] = crop[5:15, 35:] = 255
    Image.fromarray(crop).save(tmp_path / "crop.png")
    (tmp_path / "structure.csv").write_text(
        "Template Name,Filename,Mask,Resolution,Top,Left,Minimal Top\n"
        "Consolidation,a.jpg,crop.png,100x80,30,20,30\n"
        "Airways,a.jpg,,100x80,0,0,0\n"
    )
    boxes = cxrflow.read_boxes(tmp_path / "structure.csv")
    assert boxes[["x", "y", "width", "height"]].values.tolist() == [
        [20, 30, 10, 20],
        [55, 35, 15, 10],
    ]
