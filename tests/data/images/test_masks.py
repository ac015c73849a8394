import numpy as np
import pytest
from PIL import Image

from cxrflow import InputError
from cxrflow.data.images.masks import MaskStore, read_mask


def saved(path, rows):
    Image.fromarray(np.array(rows, np.uint8)).save(path)
    return path


def test_white_is_lung_mid_grey_is_ignored_and_two_lungs_are_joined(tmp_path):
    left = saved(tmp_path / "left.png", [[255, 127], [0, 127]])
    right = saved(tmp_path / "right.png", [[0, 1], [0, 0]])
    assert read_mask([left, right], 1, 2).tolist() == [[1, 1], [0, -1]]


LUNGS = np.zeros((16, 16), int)
LUNGS[3:12, 2:6], LUNGS[3:12, 9:13] = 1, 2
SHADES = {
    "black on white": [255, 0, 0],
    "0 on 1": [1, 0, 0],
    "numbered": [0, 1, 2],
    "red and blue": [[0, 0, 0], [128, 0, 0], [0, 0, 255]],
    "red on white": [[255, 255, 255], [255, 0, 0], [255, 0, 0]],
    "black on a transparent layer": [[0, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 255]],
}


@pytest.mark.parametrize("kind", SHADES)
def test_lungs_are_found_whatever_they_were_drawn_in(tmp_path, kind):
    file = saved(tmp_path / "m.png", np.array(SHADES[kind])[LUNGS])
    assert np.array_equal(read_mask([file], 1, 16), LUNGS > 0)


def test_a_mask_whose_background_is_in_doubt_is_refused(tmp_path):
    framed = np.pad(255 * (LUNGS[1:-1, 1:-1] > 0), 1, constant_values=255)
    framed[3:12, 9:13] = 0
    with pytest.raises(InputError, match="white on black"):
        read_mask([saved(tmp_path / "m.png", framed)], 1, 16)


def test_a_mask_without_lung_is_left_out(tmp_path):
    assert MaskStore(tmp_path, 2).add([saved(tmp_path / "m.png", [[0, 127], [0, 0]])], 1) == ""


def test_a_mask_of_another_shape_than_its_radiograph_is_refused(tmp_path):
    with pytest.raises(InputError, match="not the shape"):
        read_mask([saved(tmp_path / "m.png", [[255, 255]])], 1, 2)
