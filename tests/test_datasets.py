import contextlib
import json

import numpy as np
import pytest
import torch

from n2d3_core.datasets import TRANSLATION, TRANSLATION_OF_FORMAT_1, bdd100k, read_dataset, samples
from n2d3_core.datasets.crops import CropStream
from n2d3_core.datasets.layout import Box
from n2d3_core.errors import DataError, SettingsError
from n2d3_core.experiments.training import configure_run, train
from n2d3_core.media.paths import default_data_root


def names(paths):
    return [path.name for path in paths]


def touch(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        (folder / file).touch()


def test_no_sample_scene_is_on_both_sides_of_the_split(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data, rows = read_dataset("samples"), samples.credits(default_data_root("samples"))
    train, test = ([*part.night, *part.day] for part in (data.train, data.test))
    assert sorted(train + test) == sorted(rows)
    assert (len(data.test.night), len(data.test.day)) == (4, 3)
    assert not {rows[path]["scene"] for path in train} & {rows[path]["scene"] for path in test}


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        ("alderley", ["FRAMESA", "FRAMESB", "https://"]),
        ("bdd100k", ["images/100k", "https://"]),
        ("folder", ["night/", "trainA/"]),
    ],
)
def test_missing_data_names_the_layout_and_the_source(dataset, words, tmp_path, monkeypatch):
    monkeypatch.setenv("N2D3_DATA", str(tmp_path))
    with pytest.raises(DataError) as caught:
        read_dataset(dataset)
    assert all(word in str(caught.value) for word in [*words, str(tmp_path / dataset)])


def test_a_misspelt_data_set_gets_a_suggestion():
    with pytest.raises(SettingsError, match="Did you mean 'alderley'"):
        read_dataset("alderly")


def test_folder_takes_any_case_and_passes_over_clutter(tmp_path):
    touch(tmp_path / "Night" / "trip", ["b.JPG", "._b.JPG", "notes.txt"])
    touch(tmp_path / "Night" / ".ipynb_checkpoints", ["b-checkpoint.jpg"])
    touch(tmp_path / "day", ["c.webp"])
    data = read_dataset("folder", tmp_path)
    assert (names(data.train.night), names(data.train.day), data.test.night) == (
        ["b.JPG"],
        ["c.webp"],
        [],
    )


def test_a_large_folder_holds_out_its_last_tenth(tmp_path):
    for side in ("night", "day"):
        touch(tmp_path / side, [f"{index:03d}.jpg" for index in range(200)])
    data = read_dataset("folder", tmp_path)
    assert names(data.test.night) == [f"{index}.jpg" for index in range(180, 200)]
    assert len(data.train.day) == 180


def test_cuts_layout_and_an_ambiguous_one(tmp_path):
    for part in ("trainA", "trainB", "testA", "testB"):
        touch(tmp_path / part, [f"{part}.png"])
    data = read_dataset("folder", tmp_path)
    found = [*data.train.night, *data.train.day, *data.test.night, *data.test.day]
    assert names(found) == ["trainA.png", "trainB.png", "testA.png", "testB.png"]
    touch(tmp_path / "night", ["a.png"])
    with pytest.raises(DataError, match="both"):
        read_dataset("folder", tmp_path)


@pytest.fixture
def alderley(tmp_path):
    touch(tmp_path / "FRAMESA", [f"Image{index:05d}.jpg" for index in range(1, 41)])
    touch(tmp_path / "FRAMESB", [f"Image{index:05d}.jpg" for index in range(1, 31)])
    return tmp_path


@pytest.mark.parametrize(
    ("start", "row"),
    [("", "{},{}\n"), ("\ufeff", "{},{}\r\n\r\n"), ("night;day\n", '"{}"; {}.0\n')],
)
def test_alderley_cuts_both_drives_at_the_same_place(alderley, start, row):
    rows = "".join(row.format(index, (index + 1) // 2) for index in range(1, 41))
    (alderley / "framematches.csv").write_bytes((start + rows).encode())
    data = read_dataset("alderley", alderley)
    assert (len(data.train.night), data.test.night[0].name) == (36, "Image00037.jpg")
    assert (len(data.train.day), data.test.day[0].name) == (18, "Image00019.jpg")


@pytest.fixture
def long_alderley(tmp_path, write_pictures):
    """Frames from around the published split, and the last."""
    for side, last, end in (("A", 13_800, 16_960), ("B", 11_686, 14_607)):
        indices = [*range(last - 4, last + 5), end]
        write_pictures(tmp_path / f"FRAMES{side}", [f"Image{index:05d}.jpg" for index in indices])
    (tmp_path / "framematches.csv").write_text("13800,11687\n13801,11686\n13802,11688\n16960,14607")
    return tmp_path


def test_alderley_has_forkgans_split(long_alderley, caplog):
    data = read_dataset("alderley", long_alderley)
    assert names([data.train.night[-1], data.train.day[-1]]) == ["Image13800.jpg", "Image11686.jpg"]
    assert names([data.test.night[0], data.test.day[0]]) == ["Image13801.jpg", "Image11687.jpg"]
    assert names(data.same_place) == ["Image13802.jpg", "Image16960.jpg"]
    assert not caplog.text


def test_an_alderley_run_of_format_1_resumes_on_its_own_split(long_alderley, tiny, monkeypatch):
    given = tiny | {"dataset": "alderley", "data_root": long_alderley, "scores": "ssim", "steps": 2}
    with monkeypatch.context() as patch:
        patch.setitem(TRANSLATION, "alderley", TRANSLATION_OF_FORMAT_1["alderley"])
        patch.setattr("n2d3_core.training.run_folder.FORMAT_VERSION", 1)
        began = train(**given)
    began.folder.metrics.unlink()
    resumed = configure_run(**given)
    assert names(resumed.scored.test.night) == ["Image16960.jpg"]
    assert resumed.train()["steps"] == 2
    assert len(configure_run(**given | {"run_dir": None}).scored.test.night) == 5


def test_alderley_without_matches_and_with_broken_ones(alderley, caplog):
    assert len(read_dataset("alderley", alderley).test.day) == 3
    assert "does not reach the published test frames" in caplog.text
    (alderley / "framematches.csv").write_text("1,1\n2,x\n")
    with pytest.raises(DataError, match=r"framematches\.csv, line 2"):
        read_dataset("alderley", alderley)


FRAMES = [
    {
        "name": "n.jpg",
        "attributes": {"weather": "clear", "timeofday": "night"},
        "labels": [
            {"category": "person", "box2d": {"x1": 1, "y1": 2.5, "x2": 30, "y2": 40}},
            {"category": "lane", "poly2d": []},
        ],
    },
    {"name": "d.jpg", "attributes": {"timeofday": "Daytime"}, "labels": None},
    {"name": "dusk.jpg", "attributes": {"timeofday": "dawn/dusk"}},
    {"name": "bare.jpg"},
    {"name": "not-downloaded.jpg", "attributes": {"timeofday": "night"}},
]


def write_bdd100k(root, pattern="det_20/det_{}.json", encoding="utf-8"):
    for split in ("train", "val"):
        touch(
            root / "images" / "100k" / split,
            ["n.jpg", "d.jpg", "dusk.jpg", "bare.jpg", "extra.jpg"],
        )
        labels = root / "labels" / pattern.format(split)
        labels.parent.mkdir(parents=True, exist_ok=True)
        labels.write_text(json.dumps(FRAMES, indent=1), encoding=encoding)


@pytest.mark.parametrize(
    ("inner", "pattern", "encoding"),
    [
        ("", "det_20/det_{}.json", "utf-8"),
        ("bdd100k", "bdd100k_labels_images_{}.json", "utf-8-sig"),
    ],
)
def test_bdd100k_in_both_official_layouts(tmp_path, inner, pattern, encoding, caplog):
    write_bdd100k(tmp_path / inner, pattern, encoding)
    data = read_dataset("bdd100k", tmp_path)
    assert (names(data.train.night), names(data.train.day)) == (["n.jpg"], ["d.jpg"])
    assert data.test.night[0].parent.name == "val"
    assert data.boxes == {data.test.night[0]: [Box("pedestrian", 1, 2.5, 30, 40)]}
    assert "1 of the 5 pictures" in caplog.text


def test_bdd100k_labels_are_parsed_once_and_again_when_they_change(tmp_path, monkeypatch):
    write_bdd100k(tmp_path)
    first = read_dataset("bdd100k", tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(bdd100k, "_parse")
        assert read_dataset("bdd100k", tmp_path) == first
    labels = tmp_path / "labels" / "det_20" / "det_train.json"
    labels.write_text(labels.read_text()[:-20])
    with pytest.raises(DataError, match=r"det_train\.json is not a whole"):
        read_dataset("bdd100k", tmp_path)


def test_crops_depend_on_the_index_alone_whether_kept_or_streamed(tmp_path, write_pictures):
    paths = write_pictures(tmp_path, [f"{index}.png" for index in range(5)])
    kept, streamed = (CropStream(paths, (32, 64), 1.2, [0], memory) for memory in (2**30, 0))
    in_order = [kept.batch(index, 2) for index in range(6)]
    assert in_order[0].shape == (2, 3, 32, 64)
    assert all(torch.equal(streamed.batch(index, 2), in_order[index]) for index in (5, 0, 3))
    assert not streamed._kept
    assert not torch.equal(CropStream(paths, (32, 64), 1.2, [1]).batch(0, 2), in_order[0])


def test_each_picture_comes_once_an_epoch_in_a_new_order(tmp_path, write_pictures):
    paths = write_pictures(tmp_path, [f"{index}.png" for index in range(8)])
    stream = CropStream(paths, (72, 96), 1.0, [0])
    first, second = (stream.batch(epoch, 8).long().sum((1, 2, 3)).tolist() for epoch in (0, 1))
    assert len(set(first)) == 8
    assert sorted(first) == sorted(second)
    assert first != second


def test_a_bad_training_picture_is_named_once_and_passed_over(tmp_path, write_pictures, caplog):
    touch(tmp_path, ["empty.png"])
    paths = [tmp_path / "empty.png", *write_pictures(tmp_path, ["good.png"])]
    assert len(CropStream(paths, (32, 32), 1.0, [0]).batch(0, 6)) == 6
    assert caplog.text.count("empty.png: the file is empty") == 1
    with pytest.raises(DataError, match="None of the 1 pictures"):
        CropStream(paths[:1], (32, 32), 1.0, [0]).batch(0, 1)


def test_bdd100k_labels_in_another_case_or_with_nulls_read_as_clean_ones(tmp_path, write_pictures):
    box = {"category": "car", "box2d": {"x1": 1, "y1": 2, "x2": 30, "y2": 40}}
    (tmp_path / "labels" / "det_20").mkdir(parents=True)
    for split in ("train", "val"):
        write_pictures(tmp_path / "images" / "100k" / split, ["n.jpg", "d.jpg"])
        frames = [
            {"name": "N.JPG", "attributes": {"timeofday": "Night"}, "labels": [None, box]},
            {
                "name": "d.jpg",
                "attributes": {"timeofday": "daytime"},
                "labels": [{"category": None}],
            },
        ]
        (tmp_path / "labels" / "det_20" / f"DET_{split}.JSON").write_text(json.dumps(frames))
    data = read_dataset("bdd100k", tmp_path)
    assert data.boxes == {tmp_path / "images/100k/val/n.jpg": [("car", 1, 2, 30, 40)]}

    file, chance = tmp_path / "labels" / "det_20" / "DET_val.JSON", np.random.default_rng(0)
    assert 0 < survivals("bdd100k", tmp_path, file, chance) < 200


def test_damaged_frame_matches_end_in_a_split_or_a_clear_error(alderley):
    (file := alderley / "framematches.csv").write_text(
        "".join(f"{n},{n // 2 + 1}\n" for n in range(1, 41))
    )
    assert 0 < survivals("alderley", alderley, file, np.random.default_rng(0)) < 200


def survivals(name, root, file, chance):
    """How many of 200 damaged copies of a label file are read. Any other ends in a DataError."""
    whole, read = file.read_bytes(), 0
    pieces = [b"", b"-", b"9e999", b"\n", b"\xff", b"\0", b" ", b"7", b"null", "²".encode()]
    for _ in range(200):
        place = chance.integers(len(whole))
        piece = pieces[chance.integers(len(pieces))]
        file.write_bytes(whole[:place] + piece + whole[place + chance.integers(3) :])
        with contextlib.suppress(DataError):
            read += bool(read_dataset(name, root).train.night)
    return read
