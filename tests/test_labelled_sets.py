import json

import numpy as np
import pytest
import torch
from PIL import Image

from n2d3_core.augment.synthetic_night import synthetic_night
from n2d3_core.datasets import bdd100k, read_dataset, read_with
from n2d3_core.datasets.examples import ExampleStream, balanced
from n2d3_core.datasets.layout import Example
from n2d3_core.errors import DataError, PictureError
from n2d3_core.media.masks import read_mask
from n2d3_core.understanding.tasks import find_task

CLASSIFICATION, SEGMENTATION = (find_task(name).datasets for name in ("classify", "segment"))


TWO_CLASSES = [f"train/{name}/{n}.png" for name in ("cat", "dog") for n in (1, 2)]
CODAN = ["Bicycle", "Car", "Motorbike", "Bus", "Boat", "Cat", "Dog", "Bottle", "Cup", "Chair"]


def test_codan_keeps_its_label_order(tmp_path, write_pictures):
    splits = ("train", "val", "test_day", "test_night")
    write_pictures(
        tmp_path / "data", [f"{split}/{name}/1.JPEG" for split in splits for name in CODAN]
    )
    data = read_with(CLASSIFICATION, "codan", tmp_path)
    assert list(data.classes) == CODAN
    assert [CODAN[label] for _, label, *_ in data.night] == sorted(CODAN)
    assert {path.parts[-3] for path, *_ in data.train} == {"train"}
    assert not data.synthetic_night


def test_plain_class_folders_hold_out_a_fifth_and_darken_it(tmp_path, write_pictures):
    write_pictures(tmp_path, [f"{name}/{n}.png" for name in ("cat", "dog") for n in range(5)])
    (tmp_path / ".ipynb_checkpoints").mkdir()
    data = read_with(CLASSIFICATION, "folder", tmp_path)
    assert (data.classes, len(data.train), data.synthetic_night) == (["cat", "dog"], 8, True)
    assert [(path.name, label) for path, label, *_ in data.night] == [("4.png", 0), ("4.png", 1)]


def test_test_folders_take_trainings_labels_in_any_case(tmp_path, write_pictures):
    write_pictures(tmp_path, [*TWO_CLASSES, "test_night/Dog/1.png"])
    assert [label for _, label, *_ in read_with(CLASSIFICATION, "folder", tmp_path).night] == [1]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("train/owl/1.png", "too few to train and test on: owl"),
        ("train/owl", "hold no pictures: owl"),
        ("test_night/fox/1.png", "Training lacks the classes fox. It has cat, dog"),
    ],
)
def test_classes_that_cannot_be_learnt_are_named(tmp_path, write_pictures, extra, message):
    write_pictures(tmp_path, [*TWO_CLASSES, *[extra] * ("." in extra)])
    if "." not in extra:
        (tmp_path / extra).mkdir()
    with pytest.raises(DataError, match=message):
        read_with(CLASSIFICATION, "folder", tmp_path)


def write_bdd(root, write_pictures, boxes_in_train):
    boxes = [
        {"category": "bus", "box2d": {"x1": 0, "y1": 0, "x2": 40, "y2": 30}},
        {"category": "car", "box2d": {"x1": 0, "y1": 0, "x2": 40, "y2": 23}},
    ]
    (root / "labels" / "det_20").mkdir(parents=True)
    for split in ("train", "val"):
        times = {f"{split}{n}.jpg": "daytime" if n < 5 else "night" for n in range(8)}
        write_pictures(root / "images" / "100k" / split, list(times))
        labels = boxes if split == "val" or boxes_in_train else None
        frames = [
            {"name": n, "attributes": {"timeofday": t}, "labels": labels} for n, t in times.items()
        ]
        (root / "labels" / "det_20" / f"det_{split}.json").write_text(json.dumps(frames))


def stems(examples):
    return " ".join(path.stem for path, *_ in examples)


@pytest.mark.parametrize(
    ("boxes_in_train", "train", "day"),
    [
        (True, "train0 train1 train2 train3 train4", "val0 val1 val2 val3 val4"),
        (False, "val0 val1 val2 val3", "val4"),
    ],
)
def test_bdd100k_trains_on_day_boxes_alone(tmp_path, write_pictures, boxes_in_train, train, day):
    write_bdd(tmp_path, write_pictures, boxes_in_train)
    data = read_with(CLASSIFICATION, "bdd100k", tmp_path)
    assert (stems(data.train), stems(data.day), stems(data.night)) == (train, day, "val5 val6 val7")
    assert data.train[0][1:3] == (1, (0, 0, 40, 30))
    assert sorted(path.stem for path in data.tuning) == ["val5", "val7"]


def test_bdd10k_takes_its_times_of_day_from_the_detection_labels(tmp_path, write_pictures):
    write_bdd(tmp_path, write_pictures, False)
    names = ["train/train0", "train/train7", "train/other", "val/val0", "val/val7"]
    write_pictures(tmp_path / "images" / "10k", [f"{name}.jpg" for name in names])
    write_pictures(tmp_path / "labels/sem_seg/masks", [f"{name}.png" for name in names])
    data = read_with(SEGMENTATION, "bdd10k", tmp_path)
    assert (stems(data.train), stems(data.day), stems(data.night)) == (
        "train0",
        "val0",
        "train7 val7",
    )


def test_a_translator_is_not_trained_on_frames_that_bdd10k_holds_out(tmp_path, write_pictures):
    write_bdd(tmp_path, write_pictures, False)
    write_pictures(tmp_path / "labels/sem_seg/masks", ["train/train7.png"])
    assert [path.stem for path in read_dataset("bdd100k", tmp_path).train.night] == [
        "train5",
        "train6",
    ]


@pytest.fixture
def todays_bdd(tmp_path, write_pictures):
    objects = [
        {"category": "person", "id": 0, "box2d": {"x1": 0, "y1": 0, "x2": 40, "y2": 30}},
        {"category": "area/drivable", "id": 1, "poly2d": [[1.5, 2.5, "L"]]},
    ]
    for split in ("train", "val"):
        for n, time in enumerate(["daytime", "night", "night", "dawn/dusk"]):
            (picture,) = write_pictures(tmp_path / "100k" / split, [f"{split}{n}.jpg"])
            frames = [{"timestamp": 10000, "objects": objects}]
            labels = {"name": picture.stem, "frames": frames, "attributes": {"timeofday": time}}
            picture.with_suffix(".json").write_text(json.dumps(labels))
        (tmp_path / "100k" / split / f"._{split}0.json").write_bytes(b"\0\5")
        write_pictures(tmp_path / "10k" / split, [f"{split}{n}.jpg" for n in (0, 1, 2)])
        write_pictures(tmp_path / "labels" / split, [f"{split}{n}_train_id.png" for n in (0, 2)])
    write_pictures(tmp_path, ["100k/train/unmasked.jpg"])
    (tmp_path / "100k/train/unmasked.json").write_text('{"attributes": {"timeofday": "daytime"}}')
    return tmp_path


def test_todays_bdd100k_serves_every_use(todays_bdd, caplog):
    data = read_dataset("bdd100k", todays_bdd)
    assert [path.stem for path in (*data.train.night, *data.train.day)] == ["train1", "unmasked"]
    assert [path.stem for path in (*data.test.night, *data.test.day)] == ["val1", "val2", "val0"]
    assert data.boxes[data.test.night[0]] == [("pedestrian", 0, 0, 40, 30)]
    objects = read_with(CLASSIFICATION, "bdd100k", todays_bdd)
    assert (stems(objects.train), stems(objects.night)) == ("train0", "val1 val2")
    streets = read_with(SEGMENTATION, "bdd10k", todays_bdd)
    assert (stems(streets.train), stems(streets.night)) == ("train0", "train2 val2")
    assert "1 of 3 pictures have no mask" in caplog.text
    masks = read_dataset("bdd10k", todays_bdd).masks
    assert masks[todays_bdd / "10k/val/val2.jpg"] == todays_bdd / "labels/val/val2_train_id.png"


def test_todays_labels_are_parsed_once_and_again_when_one_changes(todays_bdd, monkeypatch):
    first = read_dataset("bdd100k", todays_bdd)
    with monkeypatch.context() as patch:
        patch.delattr(bdd100k, "_parse")
        assert read_dataset("bdd100k", todays_bdd) == first
    (todays_bdd / "100k/val/val1.json").write_text('{"name": "val1", "fra')
    with pytest.raises(DataError, match=r"val1\.json is not a whole"):
        read_dataset("bdd100k", todays_bdd)


def test_a_class_may_be_called_train_and_a_small_one_is_tested_too(tmp_path, write_pictures):
    write_pictures(tmp_path, [f"{name}/{n}.png" for name in ("bus", "train") for n in (1, 2)])
    data = read_with(CLASSIFICATION, "folder", tmp_path)
    assert (data.classes, stems(data.train), stems(data.day)) == (["bus", "train"], "1 1", "2 2")


def test_the_samples_test_squares_share_no_pixel_with_trainings():
    data = read_with(CLASSIFICATION, "samples", None)
    for label in range(len(data.classes)):
        taught, tested = (
            [e.corners for e in side if e.label == label] for side in (data.train, data.day)
        )
        assert max(box[2] for box in taught) <= min(box[0] for box in tested)


def test_a_picture_without_a_mask_is_left_out_unless_all_are(street_set, caplog):
    masks = street_set / "train" / "masks"
    (masks / "b.png").unlink()
    assert stems(read_with(SEGMENTATION, "folder", street_set).train) == "a"
    assert "1 of 2 pictures have no mask and are left out" in caplog.text
    (masks / "a.png").rename(masks / "c.png")
    with pytest.raises(DataError, match=r"2 of 2 pictures have no mask, such as .*a\.png"):
        read_with(SEGMENTATION, "folder", street_set)


def test_masks_keep_palette_ids_and_bad_ones_are_named(tmp_path):
    mask, path = Image.fromarray(np.array([[3, 255, 18]], np.uint8)), tmp_path / "mask.png"
    mask.putpalette(np.random.default_rng(0).bytes(768))
    mask.save(path)
    assert read_mask(path, (1, 3, 3), 19).tolist() == [[3, 255, 18]]
    with pytest.raises(PictureError, match=r"mask\.png: the mask is 3x1, and its picture 1x3"):
        read_mask(path, (3, 1, 3), 19)
    with pytest.raises(PictureError, match="unknown class id 18"):
        read_mask(path, (1, 3, 3), 10)
    mask.convert("RGB").save(path)
    with pytest.raises(PictureError, match="not colours"):
        read_mask(path, (1, 3, 3), 19)


def test_windows_move_pictures_and_masks_together(tmp_path):
    ids = (
        np.random.default_rng(0)
        .integers(2, size=(4, 8), dtype=np.uint8)
        .repeat(16, 0)
        .repeat(16, 1)
    )
    for name, array in (("picture.png", 255 * ids), ("mask.png", ids)):
        Image.fromarray(array).save(tmp_path / name)
    examples = [Example(tmp_path / "picture.png", tmp_path / "mask.png")]
    pictures, masks, aspects = ExampleStream(examples, 2, (64, 128), 2.0, seed=0).batch(0, 8)
    assert (pictures[:, 0].round() == masks).float().mean() > 0.97
    assert 1.3 < aspects.min() < aspects.max() < 3
    assert len(torch.unique(masks, dim=0)) == 8


def test_rare_classes_are_repeated():
    examples = [Example("a", 0)] * 6 + [Example("b", 1), Example("c", 1)]
    assert [example.label for example in balanced(examples)] == [0] * 6 + [1] * 6


def test_the_synthetic_night_has_a_hundredth_of_the_light():
    dark = synthetic_night(np.full((64, 64, 3), 255, np.uint8))
    assert dark.mean() == pytest.approx(255 * 0.01 ** (1 / 2.2), abs=1)
    assert dark.std() > 0.5
