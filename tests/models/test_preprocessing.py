import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from cxrflow.models.cropper import lung_box
from cxrflow.models.preprocessing import Preprocessing, median_filter
from cxrflow.models.unet import GaussianDropout, UNet, UNetDesign

CPU = torch.device("cpu")


@given(st.integers(0, 10**6), st.integers(2, 12), st.integers(2, 255))
def test_the_median_filter_equals_scipys(seed, side, levels):
    image = np.random.default_rng(seed).integers(0, levels, (side, side + 1)).astype("float32")
    ours = median_filter(torch.from_numpy(image)[None, None])[0, 0]
    assert np.array_equal(ours, ndimage.median_filter(image, 3, mode="nearest"))


def test_a_crop_is_what_rajaramans_steps_give():
    pixels = np.random.default_rng(0).integers(40, 200, (1, 64, 64), dtype=np.uint8)
    crop = pixels[0, 20:52, 5:37].astype(float)
    filtered = ndimage.median_filter((crop - crop.min()) / np.ptp(crop), 3, mode="nearest")
    expected = (filtered - filtered.mean()) / filtered.std(ddof=1)
    ours = Preprocessing(32, True, True)(pixels, np.array([[5, 20, 37, 52]]), CPU)
    np.testing.assert_allclose(ours[0, 0], expected, atol=1e-4)


def test_a_blank_image_stays_finite():
    blank = np.full((1, 40, 40), 7, np.uint8)
    assert Preprocessing(32, True, True)(blank, None, CPU).isfinite().all()


def test_the_box_holds_the_lungs_with_its_margin_in_stored_pixels():
    mask = np.zeros((64, 64), bool)
    mask[16:48, 0:40] = True
    assert lung_box(mask, 128, 0.0625).tolist() == [0, 24, 88, 104]


@pytest.mark.parametrize(("rows", "columns"), [(0, 0), (8, 8), (64, 64), (64, 10)])
def test_an_empty_or_implausible_mask_uses_the_whole_image(rows, columns):
    mask = np.zeros((64, 64), bool)
    mask[:rows, :columns] = True
    assert lung_box(mask, 128, 0).tolist() == [0, 0, 128, 128]


def test_gaussian_dropout_of_one_half_has_unit_mean_and_variance_in_training_only():
    torch.manual_seed(0)
    dropout, ones = GaussianDropout(0.5), torch.ones(100_000)
    assert torch.std_mean(dropout(ones)) == pytest.approx((1, 1), abs=0.02)
    assert torch.equal(dropout.eval()(ones), ones)


@pytest.mark.parametrize("size", [32, 50])
def test_the_unets_mask_has_the_size_of_its_input(size):
    images = torch.rand(2, 1, size, size)
    assert UNet(UNetDesign(8, 0.5, Preprocessing(size)))(images).shape == images.shape
