import json
from collections import defaultdict
from itertools import count

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from cxrflow.data.duplicates import find_pictures, fingerprints, matching
from cxrflow.data.phantoms import draw_phantoms
from cxrflow.data.store import ImageStore

NAMES = count()


def texture(seed):
    noise = np.random.default_rng(seed).normal(size=(256, 256))
    field = sum(sigma * cv2.GaussianBlur(noise, (0, 0), sigma) for sigma in (2, 4, 8))
    return Image.fromarray(np.clip(128 + 40 * field, 0, 255).astype(np.uint8))


def edited(picture, crop=(0, 0, 0, 0), scale=1, gamma=1):
    box = np.abs(np.array([0, 0, 1, 1]) - crop) * (picture.size * 2)
    picture = picture.convert("L").crop(tuple(box))
    picture = picture.resize([round(scale * side) for side in picture.size])
    return picture.point(lambda grey: 255 * (grey / 255) ** gamma)


def save(folder, pictures, suffix="png"):
    paths = [folder / f"{next(NAMES)}.{suffix}" for _ in pictures]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    return paths


def groups(folder, paths, size=256):
    """The sets of positions that share a picture."""
    store = ImageStore(folder / "store", size)
    members = defaultdict(list)
    for at, number in enumerate(find_pictures(store, store.add(paths).file_hash.tolist())):
        members[number].append(at)
    return sorted(each for each in members.values() if len(each) > 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pictures")


@settings(max_examples=12)
@given(
    crop=st.tuples(*[st.floats(0, 0.15)] * 4),
    scale=st.floats(0.5, 2),
    gamma=st.floats(0.6, 1.6),
    suffix=st.sampled_from(["png", "jpg"]),
)
def test_an_edited_copy_joins_its_original_and_no_other(folder, crop, scale, gamma, suffix):
    copy = save(folder, [edited(texture(1), crop, scale, gamma)], suffix)
    assert groups(folder, save(folder, [texture(0), texture(1), texture(2)]) + copy) == [[1, 3]]


def test_a_mirrored_or_negative_copy_joins_its_original(tmp_path):
    pictures = [texture(seed) for seed in range(4)]
    one, two, three = (edited(picture, (0.05, 0, 0.1, 0.05)) for picture in pictures[:3])
    pictures += [
        ImageOps.mirror(one),
        ImageOps.invert(two),
        ImageOps.invert(ImageOps.mirror(three)),
    ]
    assert groups(tmp_path, save(tmp_path, pictures)) == [[0, 4], [1, 5], [2, 6]]


@pytest.mark.parametrize("size", [96, 224, 512])
def test_copies_are_found_in_a_store_of_any_size(tmp_path, size):
    pictures = [texture(0), texture(1), edited(texture(0), (0.1, 0, 0.05, 0.1))]
    assert groups(tmp_path, save(tmp_path, pictures), size) == [[0, 2]]


@settings(max_examples=5)
@given(order=st.permutations(range(5)))
def test_row_order_changes_no_number(folder, order):
    pictures = [texture(0), texture(1), edited(texture(0), scale=0.7), texture(1), texture(2)]
    store = ImageStore(folder / "store", 256)
    hashes = store.add(save(folder, pictures)).file_hash.to_numpy()
    shuffled = find_pictures(store, list(hashes[order]))
    assert shuffled.tolist() == find_pictures(store, list(hashes))[order].tolist()


def test_many_copies_of_two_crops_are_one_picture(tmp_path):
    crops = [(0, 0, 0, 0), (0.1, 0.05, 0.1, 0.1)]
    gammas = np.linspace(0.9, 1.1, 20)
    pictures = [edited(texture(0), crop, gamma=gamma) for crop in crops for gamma in gammas]
    assert groups(tmp_path, save(tmp_path, pictures)) == [list(range(40))]


def test_shared_text_and_borders_join_nothing_and_hide_no_copy(tmp_path, monkeypatch):
    pictures = [texture(seed) for seed in range(30)]
    for picture in pictures:
        pen = ImageDraw.Draw(picture)
        pen.rectangle((0, 0, 255, 255), outline=0, width=24)
        pen.rectangle((0, 0, 180, 95), fill=0)
        pen.text((35, 35), "PORTABLE AP\nSEMI-ERECT", fill=255, font_size=20, stroke_width=1)
        pen.text((140, 195), "WARD 7", fill=255, font_size=20, stroke_width=1)
    overlaid, is_copy = [], matching.is_copy
    monkeypatch.setattr(matching, "is_copy", lambda *pair: overlaid.append(1) or is_copy(*pair))
    assert groups(tmp_path, save(tmp_path, [*pictures, edited(pictures[4], scale=0.8)])) == [
        [4, 30]
    ]
    assert 1 < len(overlaid) < 3 * len(pictures), "the text should be tried, then given up"


def test_blanks_join_nothing_even_when_identical_or_labelled_alike(tmp_path, monkeypatch):
    monkeypatch.setattr("cxrflow.data.radiograph.is_blank", lambda square: False)
    pictures = [Image.new("L", (256, 256), grey) for grey in (0, 0, 255, 10, 20, 30)]
    for picture in pictures[3:]:
        ImageDraw.Draw(picture).text((60, 100), "NO IMAGE", fill=255, font_size=24)
    assert groups(tmp_path, save(tmp_path, pictures)) == []


def test_equal_pixels_join_even_without_spots(tmp_path):
    ramp = Image.linear_gradient("L")
    paths = save(tmp_path, [ramp, ramp.rotate(90)]) + save(tmp_path, [ramp], "tiff")
    assert groups(tmp_path, paths) == [[0, 2]]


def test_no_files_have_no_pictures(tmp_path):
    assert find_pictures(ImageStore(tmp_path, 256), []).shape == (0,)


def test_look_alike_phantoms_stay_apart(tmp_path):
    draw_phantoms(tmp_path / "drawn", patients=15)
    assert groups(tmp_path, sorted(tmp_path.glob("drawn/images/*"))) == []


def test_only_new_files_and_damaged_parts_are_fingerprinted_again(tmp_path, monkeypatch):
    made, fingerprint = [], fingerprints.fingerprint
    monkeypatch.setattr(fingerprints, "fingerprint", lambda x: made.append(1) or fingerprint(x))
    paths = save(tmp_path, [texture(0), texture(1), edited(texture(0), scale=0.7)])
    assert (groups(tmp_path, paths[:2]), len(made)) == ([], 2)
    assert (groups(tmp_path, paths), len(made)) == ([[0, 2]], 3)
    for part in tmp_path.rglob("part-*.npz"):
        part.write_bytes(part.read_bytes()[:500])
    assert (groups(tmp_path, paths), len(made)) == ([[0, 2]], 6)


def test_the_table_cases_give_their_three_pairs_and_no_more(shared, tmp_path):
    tables = shared / "cases" / "tables"
    cases = json.loads((tables / "expected.json").read_bytes())["files"].values()
    paths = sorted(tables.glob("images/*"))
    found = [[f"images/{paths[at].name}" for at in group] for group in groups(tmp_path, paths)]
    assert found == sorted(case["paths"] for case in cases if case.get("fault") == "same_picture")


@pytest.mark.parametrize("edit", [{"scale": 0.5}, {"scale": 3}, {"gamma": 0.7}, {"gamma": 1.4}])
def test_copies_of_small_smooth_pictures_are_found(shared, tmp_path, edit):
    paths = sorted(shared.glob("cases/tables/images/*"))[:12]
    copies = save(tmp_path, [edited(Image.open(path), **edit) for path in paths])
    assert groups(tmp_path, paths + copies) == [[at, at + 12] for at in range(12)]


def test_hannover_radiographs_are_found_in_cohen_despite_their_crop(shared, tmp_path):
    hannover = {path.stem: path for path in shared.glob("data/hannover/png/*")}
    cohen = [path for path in sorted(shared.glob("data/cohen/images/*")) if path.stem in hannover]
    found = groups(tmp_path, cohen + [hannover[path.stem] for path in cohen])
    assert found == [[at, at + 104] for at in range(104)]


def test_cohen_patients_entered_twice_share_their_pictures(shared, tmp_path):
    rows = pd.read_csv(shared / "data/cohen/metadata.csv", dtype=str)
    rows = rows[rows.patientid.isin(["78", "201", "97", "178"]) & (rows.modality == "X-ray")]
    found = groups(tmp_path, [shared / "data/cohen/images" / name for name in rows.filename])
    patients = sorted(sorted(rows.patientid.iloc[group]) for group in found)
    assert patients == [["178", "97"]] * 4 + [["201", "78"]]


def test_one_patients_repeat_radiographs_are_different_pictures(shared, tmp_path):
    paths = sorted(shared.glob("data/nih/images/00000[0-4]*"))[:100]
    assert len({path.name[:8] for path in paths}) < 70
    assert groups(tmp_path, paths) == []
