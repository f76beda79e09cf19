"""A user's labels, as tools really save them, and the messages for those that do not fit."""

import json
import shutil

import numpy as np
import pytest
from own_models import save, write_set

from n2d3_core.datasets.labelled_nights import read_annotations
from n2d3_core.errors import DataError, PictureError


def edit_json(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def test_coco_from_a_labelling_tool_on_windows_reads_as_a_clean_file(tmp_path):
    clean = read_annotations(write_set(tmp_path, "coco"))
    content = json.loads((file := tmp_path / "labels.json").read_text())
    for image in content["images"]:
        image["file_name"] = f"C:\\uploads\\{image['file_name'].upper()}"
    for box in content["annotations"]:
        box |= {"image_id": str(box["image_id"]), "iscrowd": False, "segmentation": []}
        box["bbox"] = [str(number) for number in box["bbox"]]
    file.write_text(json.dumps(content, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert read_annotations(tmp_path / "images") == clean
    assert clean.truth[tmp_path / "images" / "01.png"].boxes == [(1, (16, 8, 48, 24), False)]


def test_coco_tells_pictures_of_one_name_apart_by_their_folders(tmp_path):
    write_set(tmp_path, "coco", 2)
    for name, camera in (("00.png", "front"), ("01.png", "rear")):
        (tmp_path / "images" / camera).mkdir()
        (tmp_path / "images" / name).rename(tmp_path / "images" / camera / "a.png")

    def rename(content):
        for image, name in zip(content["images"], ("x/front/a.png", "x/rear/a.png"), strict=True):
            image["file_name"] = name

    edit_json(tmp_path / "labels.json", rename)
    truth = read_annotations(tmp_path).truth
    assert {p.parent.name: x.boxes[0].label for p, x in truth.items()} == {"front": 0, "rear": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c["annotations"][0].update(image_id=9), "picture 9, which `images` lacks"),
        (lambda c: c["annotations"][1].update(category_id=7), "annotation 1 has class 7"),
        (lambda c: c["annotations"][0].update(bbox=[5, 5, -1, 2]), "not x, y, width and height"),
        (lambda c: c["annotations"][0].pop("bbox"), "not a whole COCO file.*bbox"),
        (lambda c: c["images"][1].update(id=0), "several pictures the id 0"),
        (lambda c: c["images"][1].update(file_name="00.png"), "could both be"),
        (lambda c: c["annotations"].clear(), "no box"),
    ],
)
def test_a_malformed_coco_file_is_refused_with_its_fault(tmp_path, change, message):
    edit_json(write_set(tmp_path, "coco") / "labels.json", change)
    with pytest.raises(DataError, match=message):
        read_annotations(tmp_path)


def test_yolo_in_ultralytics_tree_with_outlines_backgrounds_and_awkward_names(tmp_path):
    for name in "abc":
        save(tmp_path / "images" / "val" / f"{name}.jpg", np.zeros((8, 8, 3), np.uint8))
    (labels := tmp_path / "labels" / "val").mkdir(parents=True)
    (labels / "a.txt").write_bytes(b"\xef\xbb\xbf1\t0.5 0.5  0.5 0.25 \r\n\r\n")
    (labels / "B.TXT").write_text("0 0.25 0.5 0.75 0.125 0.5 1")
    (labels / "._a.txt").write_bytes(b"\0\5")
    (tmp_path / "data.yaml").write_text("nc: 2\nnames: [no, 007]\n")
    found = read_annotations(tmp_path / "images" / "val")
    assert found.names == {0: "no", 1: "007"}
    assert [[box[:2] for box in each.boxes] for each in found.truth.values()] == [
        [(1, (0.25, 0.375, 0.75, 0.625))],
        [(0, (0.25, 0.125, 0.75, 1))],
        [],
    ]


def test_a_picture_may_have_the_name_of_an_exports_other_text_files(tmp_path):
    write_set(tmp_path, "yolo", 1)
    (tmp_path / "images" / "00.png").rename(tmp_path / "images" / "train.png")
    (tmp_path / "labels" / "00.txt").rename(tmp_path / "labels" / "train.txt")
    (tmp_path / "labels" / "README.roboflow.txt").write_text("Exported today.")
    assert [len(each.boxes) for each in read_annotations(tmp_path).truth.values()] == [1]


@pytest.mark.parametrize("tree", ["{kind}/{split}", "{split}/{kind}"])
def test_a_set_with_several_splits_is_not_scored_whole(tmp_path, tree):
    for split in "train", "val":
        images, labels = (tmp_path / tree.format(kind=k, split=split) for k in ("images", "labels"))
        save(images / "a.jpg", np.zeros((8, 8, 3), np.uint8))
        labels.mkdir(parents=True)
        (labels / "a.txt").write_text("0 .5 .5 .1 .1")
    with pytest.raises(DataError, match=r"splits train, val\. Give the one"):
        read_annotations(tmp_path)
    assert len(read_annotations(images).truth) == 1


def test_a_poses_keypoints_and_label_studios_notes_are_passed_over(tmp_path):
    write_set(tmp_path, "yolo", 1)
    (tmp_path / "labels" / "00.txt").write_text("0 .5 .5 .5 .5 .4 .4 .6 .6")
    (tmp_path / "data.yaml").write_text("names: [red]\nkpt_shape: [2, 2]\n")
    (tmp_path / "notes.json").write_text("{}")
    (found,) = read_annotations(tmp_path).truth.values()
    assert found.boxes[0][:2] == (0, (0.25, 0.25, 0.75, 0.75))


def test_class_folders_may_hold_other_files(tmp_path):
    (write_set(tmp_path, "classes") / "notes.txt").write_text("Taken in May.")
    clean = read_annotations(tmp_path)
    (tmp_path / "camera.json").write_text("{}")
    assert read_annotations(tmp_path, labels=tmp_path) == clean
    assert (clean.names, list(clean.truth.values())) == ({0: "green", 1: "red"}, [0, 0, 1, 1])


def test_yolo_files_may_lie_beside_their_pictures(tmp_path):
    clean = read_annotations(write_set(tmp_path, "yolo"))
    shutil.copytree(tmp_path / "labels", tmp_path / "images", dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "labels")
    (tmp_path / "data.yaml").unlink()
    (tmp_path / "images" / "classes.txt").write_text("red\r\ngreen\r\n\r\n")
    assert read_annotations(tmp_path / "images") == clean


@pytest.mark.parametrize(
    "line",
    [
        "0 20 10 32 16",
        "red .5 .5 .1 .1",
        "0 .5 .5 .1",
        "0 .5 .5 .1 .1 .9",
        "0 nan 0 0 0",
        "2 0 0 1 1",
    ],
)
def test_a_malformed_yolo_line_is_named(tmp_path, line):
    (write_set(tmp_path, "yolo") / "labels" / "02.txt").write_text(f"0 .5 .5 .1 .1\n{line}")
    with pytest.raises(DataError, match=r"02\.txt, line 2"):
        read_annotations(tmp_path)


def test_bdd100ks_own_folder_gives_the_nights_of_val(tmp_path):
    write_set(tmp_path / "flat", "bdd")
    shutil.copytree(tmp_path / "flat" / "images", tmp_path / "bdd" / "images" / "100k" / "val")
    (file := tmp_path / "bdd" / "labels" / "det_20" / "det_val.json").parent.mkdir(parents=True)
    shutil.copy(tmp_path / "flat" / "labels.json", file)
    edit_json(file, lambda frames: frames[0]["attributes"].update(timeofday="dawn/dusk"))
    assert [p.stem for p in read_annotations(tmp_path / "bdd").truth] == ["01", "02", "03"]


def test_cityscapes_masks_bring_their_names_and_the_right_kind_is_read(tmp_path):
    save(tmp_path / "in" / "ulm" / "a_leftImg8bit.png", np.zeros((2, 2, 3), np.uint8))
    ids = np.array([[7, 26], [0, 7]], np.uint8)
    save(tmp_path / "gt" / "ulm" / "a_gtFine_labelIds.png", ids)
    save(tmp_path / "gt" / "ulm" / "a_gtFine_color.png", np.zeros((2, 2, 3), np.uint8))
    found = read_annotations(tmp_path / "in", tmp_path / "gt")
    assert sorted(found.names[number] for number in found.used) == ["car", "road"]


def test_masks_that_cannot_be_scored_are_refused_at_once(tmp_path):
    write_set(tmp_path, "masks", 1)
    save(tmp_path / "masks" / "00.png", np.eye(4, dtype=np.uint8) * 255)
    with pytest.raises(DataError, match="255 marks pixels to ignore"):
        read_annotations(tmp_path)
    save(tmp_path / "masks" / "00.png", np.eye(4, dtype=np.uint8) * 3)
    with pytest.raises(PictureError, match="unknown class id 3"):
        read_annotations(tmp_path)


@pytest.mark.parametrize("layout", ["coco", "yolo", "bdd", "masks"])
def test_labels_without_pictures_are_refused_unless_partial(tmp_path, layout):
    (write_set(tmp_path, layout) / "images" / "02.png").unlink()
    with pytest.raises(DataError, match=r"1 of the 4 labelled pictures are not in.*02\..*partial"):
        read_annotations(tmp_path)
    assert len(read_annotations(tmp_path, partial=True).truth) == 3


def test_no_labels_or_two_sets_of_them_are_not_guessed_at(tmp_path):
    write_set(tmp_path, "none")
    with pytest.raises(DataError, match="Found no labels"):
        read_annotations(tmp_path)
    write_set(write_set(tmp_path, "coco"), "yolo")
    with pytest.raises(DataError, match="could be the labels"):
        read_annotations(tmp_path)
    assert "YOLO" in read_annotations(tmp_path, tmp_path / "labels").description
