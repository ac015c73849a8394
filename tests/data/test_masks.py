import numpy as np
import pytest
from PIL import Image

from cxrflow import InputError
from cxrflow.data.masks import MaskStore, read_mask


def saved(path, rows):
    Image.fromarray(np.array(rows, np.uint8)).save(path)
    return path


def test_white_is_lung_mid_grey_is_ignored_and_two_lungs_are_joined(tmp_path):
    left = saved(tmp_path / "left.png", [[255, 127], [0, 127]])
    right = saved(tmp_path / "right.png", [[0, 1], [0, 0]])
    assert read_mask([left, right], 1, 2).tolist() == [[1, 1], [0, -1]]


def test_a_mask_without_lung_is_left_out(tmp_path):
    assert MaskStore(tmp_path, 2).add([saved(tmp_path / "m.png", [[0, 127], [0, 0]])], 1) == ""


def test_a_mask_of_another_shape_than_its_radiograph_is_refused(tmp_path):
    with pytest.raises(InputError, match="not the shape"):
        read_mask([saved(tmp_path / "m.png", [[255, 255]])], 1, 2)
