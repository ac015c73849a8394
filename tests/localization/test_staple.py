import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cxrflow
from cxrflow.localization.boxes import NO_BOXES, by_image
from cxrflow.localization.consensus import find_consensus


def painted(boxes, width, height):
    mask = np.zeros((height, width), bool)
    for x, y, across, down in boxes.astype(int):
        mask[y : y + down, x : x + across] = True
    return mask


@pytest.mark.parametrize("name", ["boxes_2readers.csv", "boxes.csv", "boxes_5readers.csv"])
def test_staple_of_masks_and_of_boxes_matches_simpleitk(shared, name):
    folder = shared / "reference"
    expected = json.loads((folder / "expected.json").read_text())["staple"]["values"][name]
    sizes = {image: size for image, *size in pd.read_csv(folder / "images.csv").values}
    readers = [by_image(rows) for _, rows in cxrflow.read_boxes(folder / name).groupby("reader")]
    masks = {i: np.array([painted(one[i], *sizes[i]).ravel() for one in readers]) for i in sizes}
    masks["pooled"] = np.hstack(list(masks.values()))
    each, pooled = (find_consensus(readers, sizes, pooled=pooled) for pooled in (False, True))
    for image, wanted in (expected["per_image"] | {"pooled": expected["pooled"]}).items():
        result = cxrflow.staple(masks[image])
        if wanted.get("undefined"):
            assert np.isnan(result.sensitivity).all() and not result.probability.any()
            continue
        assert result.sensitivity == pytest.approx(wanted["sensitivity"], abs=1e-4)
        assert result.specificity == pytest.approx(wanted["specificity"], abs=1e-4)
        # Where ITK's rounding decides a tie, ours leaves it out.
        pixels = wanted["intersection_pixels" if wanted["fragile"] else "consensus_pixels"]
        assert result.consensus.sum() == pixels == each.pixels.get(image, pixels)
    assert pooled.pixels == expected["pooled"]["consensus_pixels_by_image"]
    tp, fn, fp, tn = sum(pooled.rates.values()).T
    assert tp / (tp + fn) == pytest.approx(expected["pooled"]["sensitivity"], abs=1e-4)
    assert tn / (tn + fp) == pytest.approx(expected["pooled"]["specificity"], abs=1e-4)
    assert each.is_intersection == (len(readers) == 2)


BOXES = st.lists(st.tuples(*[st.integers(0, 9)] * 2, *[st.integers(1, 6)] * 2), max_size=3)


@given(st.lists(BOXES, min_size=2, max_size=4))
def test_boxes_give_the_consensus_of_their_pixels_in_any_order_of_readers(drawn):
    boxes = [np.array(one, float).reshape(-1, 4) for one in drawn]
    masks = np.array([painted(one, 20, 16) for one in boxes]) * np.uint8(255)
    consensus = find_consensus([{"a": one} for one in boxes[::-1]], {"a": (20, 16)})
    assert consensus.pixels["a"] == cxrflow.staple(masks).consensus.sum()


@pytest.mark.parametrize("pooled", [False, True])
def test_a_reader_who_did_not_read_an_image_has_no_vote_on_it(pooled):
    box, sizes = np.array([[2.0, 2, 4, 4]]), dict.fromkeys("abc", (10, 10))
    readers = [{"a": box, "b": box, "c": box}, {"a": box, "b": NO_BOXES}, *[{"b": NO_BOXES}] * 3]
    consensus = find_consensus(readers, sizes, pooled=pooled)
    assert {i: one.tolist() for i, one in consensus.boxes.items()} == {"a": [[2, 2, 4, 4]], "b": []}
    assert not consensus.rates["a"][2:].any()


@pytest.mark.parametrize("masks", [np.ones((1, 4, 4)), [[1, 0], [1]], [[np.nan], [1]]])
def test_masks_that_cannot_be_compared_are_refused(masks):
    with pytest.raises(cxrflow.InputError):
        cxrflow.staple(masks)
