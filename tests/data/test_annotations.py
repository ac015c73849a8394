import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cxrflow
from cxrflow.data.annotations.gather import gather, read_images

BOX = ["x", "y", "width", "height"]
HEADER = "image_id,x,y,width,height"
RECT = {"name": "rect", "x": 1, "y": 2, "width": 3, "height": 4}
VIA_FILES = [f"{n}_export.{kind}" for n in (1, 2) for kind in ("json", "csv")]
VIA_FILES += ["2_project.json", "3_project.json", "3_export.csv"]


@pytest.fixture
def write(tmp_path):
    def written(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    return written


def via(**images):
    return {
        name: {
            "filename": name,
            "file_attributes": attributes,
            "regions": [{"shape_attributes": shape, "region_attributes": {}} for shape in shapes],
        }
        for name, (attributes, *shapes) in images.items()
    }


def drawn(rows, columns=BOX):
    groups = rows.groupby("image_id")
    return {image: sorted(own[columns].dropna().values.tolist()) for image, own in groups}


def refusal(call, *args, **options):
    with pytest.raises(cxrflow.InputError) as caught:
        call(*args, **options)
    return f"{caught.value.cause} {caught.value}"


@pytest.mark.parametrize("name", VIA_FILES)
def test_every_via_layout_gives_the_one_answer(shared, name):
    expected = json.loads((shared / "cases/via/expected.json").read_text())["images"]
    rows = cxrflow.read_boxes(shared / f"cases/via/via{name}")
    assert list(rows) == ["image_id", "reader", *BOX, "label"]
    assert drawn(rows, [*BOX, "label"]) == {
        image: [list(box.values()) for box in one["boxes"]]
        for image, one in expected.items()
        if one["read"]
    }


def test_an_image_that_nobody_reviewed_is_not_clear(write):
    images = via(
        clear=[{"Reviewed": {"yes": True}}],
        unopened=[{}],
        unticked=[{"reviewed": {}}],
        unfinished=[{"reviewed": "no"}, RECT],
        boxed=[{}, RECT],
    )
    path = write("a.json", images)
    assert drawn(cxrflow.read_boxes(path)) == {"clear": [], "boxed": [[1, 2, 3, 4]]}
    assert gather([path]).readers[["read", "clear", "unread"]].values.tolist() == [[2, 1, 3]]


def test_a_declared_reviewed_counts_though_no_image_has_it(write):
    images = via(a=[{}], b=[{}, RECT])
    project = {"_via_img_metadata": images, "_via_attributes": {"file": {"reviewed": {}}}}
    assert list(drawn(cxrflow.read_boxes(write("a.json", project)))) == ["b"]
    assert gather([write("b.json", images)]).readers["presumed_clear"].tolist() == [1]


def test_other_shapes_give_the_box_around_them(write):
    images = via(
        a=[{}, {"name": "polygon", "all_points_x": [5, 9, 2], "all_points_y": [1, 8, 4]}],
        b=[{}, {"name": "ellipse", "cx": 20, "cy": 30, "rx": 10, "ry": 4, "theta": np.pi / 2}],
        c=[{}, {"name": "rect", "x": 9, "y": 9, "width": -4, "height": 2}],
    )
    found = cxrflow.read_boxes(write("a.json", images))[BOX].to_numpy()
    assert found == pytest.approx(np.array([[2, 1, 7, 7], [16, 20, 8, 20], [5, 9, 4, 2]]))


def test_a_coco_image_whose_box_was_lost_is_not_clear(write):
    images = [{"id": n, "file_name": name} for n, name in enumerate(["lost", "clear"])]
    coco = {"images": images, "annotations": [{"image_id": 0, "bbox": [None] * 4}]}
    assert drawn(cxrflow.read_boxes(write("a.json", coco))) == {"clear": []}


def test_a_table_may_give_corners_and_keeps_ids_as_text(write):
    text = "Filename;Reader;xmin;ymin;xmax;ymax;Class\n007;A;1,5;2;4;6;Mass\n7;A;;;;;none\n"
    rows = cxrflow.read_boxes(write("a.csv", text))
    assert drawn(rows, [*BOX, "label"]) == {"007": [[1.5, 2, 2.5, 4, "mass"]], "7": []}


def test_masks_and_coco_on_resized_copies_map_to_the_radiograph(write, tmp_path):
    mask = np.zeros((50, 50), np.uint8)
    for folder in "masks", "scans":
        (tmp_path / folder).mkdir()
    Image.fromarray(mask).save(tmp_path / "masks/b_mask.png")
    mask[10:20, 5:10] = 1
    Image.fromarray(mask).save(tmp_path / "masks/a_mask.png")
    for name in "ab":
        picture = np.random.default_rng(0).integers(256, size=(100, 200), dtype=np.uint8)
        Image.fromarray(picture).save(tmp_path / f"scans/{name}.jpg")
    coco = {
        "images": [{"id": 1, "file_name": "x/a.png", "width": 400, "height": 400}],
        "annotations": [{"image_id": 1, "bbox": [40, 80, 40, 80]}],
    }
    files = [tmp_path / "masks", write("coco.json", coco)]
    boxes = gather(files, images=read_images(tmp_path / "scans")).boxes
    assert drawn(boxes) == {"a.jpg": [[20, 20, 20, 20]] * 2, "b.jpg": []}
    assert drawn(gather(files).boxes)["a.png"] == [[40, 80, 40, 80]] * 2
    assert "looks like a radiograph" in refusal(cxrflow.read_boxes, tmp_path / "scans")


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ("60,10,90,40", "far corner"),
        ("10,60,10,30", "swapped"),
        ("300,300,50,50", "larger copy"),
        ("-20,5,30,30", "padded"),
    ],
)
def test_a_box_outside_its_image_names_the_likely_cause(write, box, cause):
    images = read_images(write("images.csv", "image_id,width,height\na,100,50"))
    message = refusal(gather, [write("a.csv", f"{HEADER}\na,{box}")], images=images)
    assert message.startswith("box_outside_image") and "row 2" in message and cause in message


def test_boxes_from_a_smaller_copy_need_its_size(write):
    images = pd.DataFrame({"image_id": list("abcdefghij"), "width": 1024.0, "height": 1024.0})
    rows = [f"{name},100,100,150,150" for name in images["image_id"]]
    assert "smaller copy" in refusal(
        gather, [write("a.csv", "\n".join([HEADER, *rows]))], images=images
    )
    stated = "\n".join([f"{HEADER},image_width,image_height", *(f"{row},256,256" for row in rows)])
    assert drawn(gather([write("a.csv", stated)], images=images).boxes)["a"] == [
        [400, 400, 600, 600]
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", f"{HEADER}\na,1,2,,4", "bad_box"),
        ("a.csv", f"{HEADER}\na,1,2,0,4", "bad_box"),
        ("a.csv", f"{HEADER}\na,0.1,0.2,0.3,0.4", "bad_box"),
        ("a.csv", f"{HEADER}\n,1,2,3,4", "missing_value"),
        ("a.csv", f"{HEADER},reviewed\na,1,2,3,4,maybe", "bad_value"),
        ("a.csv", HEADER, "empty_file"),
        ("a.csv", "image_id,x\na,1", "missing_column"),
        ("a.json", '{"a": {"filename"', "unreadable_boxes"),
        ("a.json", [1], "unreadable_boxes"),
        ("a.json", via(a=[{}, {"name": "point", "cx": 1, "cy": 1}]), "bad_box"),
        ("a.json", via(a=[{}, RECT | {"x": 10**400}]), "unreadable_boxes"),
        ("a.json", {"a": {"filename": None, "regions": []}}, "missing_value"),
        ("a.png", "text", "bad_mask"),
    ],
)
def test_a_bad_file_is_refused_by_name(write, name, content, cause):
    message = refusal(cxrflow.read_boxes, write(name, content))
    assert message.startswith(cause) and name in message


def test_files_of_one_name_are_two_readers_and_unclear_image_names_are_refused(write):
    one = write("one/via.csv", f"{HEADER}\nleft/a.png,,,,\nright/a.png,,,,")
    two = write("two/via.csv", f"{HEADER}\nleft\\a.png,,,,")
    assert gather([one, two]).readers["reader"].tolist() == ["one/via.csv", "two/via.csv"]
    assert "ambiguous_image" in refusal(gather, [one, write("b.csv", f"{HEADER}\na.png,,,,")])
    assert "repeated_reader" in refusal(gather, [one, one])


def test_nih_and_rsna_meet_on_the_same_images(shared):
    files = [
        shared / "data/nih/BBox_List_2017.csv",
        shared / "data/rsna_on_nih/stage_2_train_labels.csv",
    ]
    read = gather(files, labels=["Pneumonia", "lung opacity"])
    # The counts in data/SOURCES.md. NIH's boxes of other findings leave no image clear.
    counts = read.readers[["read", "clear", "boxes"]].values.tolist()
    assert counts == [[120, 0, 120], [692, 525, 241]]
    assert read.boxes.dropna().groupby("image_id")["reader"].nunique().eq(2).sum() == 38
    assert read.images["patient_id"].str.startswith("nih-").all()


def test_a_table_with_thousands_set_apart_gives_whole_pixels(write):
    path = write("a.csv", "image_id;x;y;width;height\na;1.038;20;1.200;40")
    assert drawn(cxrflow.read_boxes(path)) == {"a": [[1038, 20, 1200, 40]]}


def test_a_mask_with_a_broken_header_is_refused(tmp_path):
    Image.new("L", (9, 9)).save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes().replace(b"\x0dIHDR", b"\x01IHDR"))
    assert refusal(cxrflow.read_boxes, path).startswith("bad_mask")


def test_a_label_in_full_width_letters_is_the_same_label(write):
    path = write("a.csv", f"{HEADER},label\na,1,2,3,4,\uff2d\uff41ss")
    assert list(cxrflow.read_boxes(path)["label"]) == ["mass"]
