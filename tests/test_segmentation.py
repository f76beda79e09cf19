import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import jaccard_score
from test_training import as_options

from n2d3_core import cli, segment
from n2d3_core.augment.scene_twins import scene_twins
from n2d3_core.datasets import read_with
from n2d3_core.errors import DataError, SettingsError
from n2d3_core.evaluation.confusion import mean_iou, sparse_confusion
from n2d3_core.experiments.training import configure_run, train
from n2d3_core.inference.runner import process_files
from n2d3_core.inference.tasks import segmenter
from n2d3_core.media.pictures import read_picture
from n2d3_core.ops.resizing import resize
from n2d3_core.understanding.tasks.segmentation import TASK, LightSegmenter

SEGMENTATION = TASK.datasets
ROAD, SKY, CAR = 0, 10, 13
NIGHT_SETS = {
    "acdc": ("rgb_anon/night/val/G1/f_1_rgb_anon", "gt/night/val/G1/f_1_gt_"),
    "dark-zurich": ("rgb_anon/val/night/G1/f_1_rgb_anon", "gt/val/night/G1/f_1_gt_"),
    "nighttime-driving": (
        "leftImg8bit/test/night/0_f_1_leftImg8bit",
        "gtCoarse_daytime_trainvaltest/test/night/0_f_1_gtCoarse_",
    ),
}


def save(root, name, ids=None):
    (path := root / f"{name}.png").parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.zeros((1, 4, 3), np.uint8) if ids is None else np.uint8([ids])).save(path)


@pytest.fixture
def cityscapes(tmp_path):
    for split, city in (("train", "ulm"), ("train", "jena"), ("val", "lindau")):
        save(tmp_path / "city", f"leftImg8bit/{split}/{city}/{city}_0_19_leftImg8bit")
        save(
            tmp_path / "city", f"gtFine/{split}/{city}/{city}_0_19_gtFine_labelIds", [7, 23, 26, 1]
        )
        save(tmp_path / "city", f"gtFine/{split}/{city}/{city}_0_19_gtFine_color")
    return tmp_path / "city"


def mask_of(example):
    return example.cut_from(read_picture(example.path), 19)[1].tolist()


def night_set(root, name):
    picture, masks = NIGHT_SETS[name]
    save(root, picture)
    save(root, masks + "labelTrainIds", [ROAD, ROAD, CAR, 255])
    save(root, masks + "labelIds", [7, 7, 26, 0])
    return root


def test_cityscapes_label_ids_become_train_ids(cityscapes):
    data = read_with(SEGMENTATION, "cityscapes", cityscapes)
    assert (len(data.train), len(data.day), data.synthetic_night) == (2, 1, True)
    assert mask_of(data.day[0]) == [[ROAD, SKY, CAR, 255]]


@pytest.mark.parametrize("name", NIGHT_SETS)
def test_a_night_set_is_read_as_downloaded_and_only_tests(tmp_path, name):
    data = read_with(SEGMENTATION, name, night_set(tmp_path, name))
    assert [mask_of(e) for e in data.night] == [[[ROAD, ROAD, CAR, 255]]]
    with pytest.raises(DataError, match="test_dataset"):
        configure_run("segment", dataset=name, data_root=tmp_path)


def test_one_set_trains_and_another_tests(cityscapes, tmp_path):
    given = {"dataset": "cityscapes", "data_root": cityscapes, "method": "twins", "steps": 1}
    darkened = train("segment", **given).metrics
    acdc = night_set(tmp_path / "acdc", "acdc")
    real = train("segment", **given, test_dataset="acdc", test_root=acdc).metrics
    assert "synthetic" in darkened["protocol"]["night"]
    assert real["protocol"]["night"] == "1 real examples"
    assert np.sum(real["confusion"]["night"], 1)[[ROAD, SKY, CAR]].tolist() == [2, 0, 1]
    assert real["confusion"]["day"] == darkened["confusion"]["day"]


def test_miou_is_scikit_learns_over_the_classes_that_occur():
    truth, predicted = torch.randint(6, (3, 20, 30)), torch.randint(2, 8, (3, 20, 30))
    truth[truth == 5] = 255
    total = sum(
        sparse_confusion(*pair, 19).to_dense() for pair in zip(truth, predicted, strict=True)
    )
    kept = truth != 255
    expected = jaccard_score(truth[kept], predicted[kept], average="macro")
    assert mean_iou(total) == pytest.approx(100 * expected)


def test_the_answer_is_the_best_class_of_the_enlarged_logits():
    logits = torch.randn(19, 5, 7)
    answer = LightSegmenter([4], 19, 4).postprocess(logits, (33, 50))
    assert torch.equal(answer.long(), resize(logits[None], (33, 50))[0].argmax(0))


def test_the_light_loss_is_zero_when_right_and_blind_to_ignored_pixels():
    head, masks = LightSegmenter([4], 19, 4), torch.full((1, 32, 32), CAR)
    right = torch.zeros(1, 19, 16, 16).index_fill(1, torch.tensor(CAR), 50)
    masks[:, :8], right[:, :, :4] = 255, 20 * torch.randn(1, 19, 4, 16)
    assert head.loss(right, masks) < 0.01 < 40 < head.loss(right.roll(1, 1), masks)
    assert head.loss(right, torch.full_like(masks, 255)) == 0


def test_a_scene_twin_puts_out_the_sky_and_gives_cars_red_lamps(rng):
    day, masks = torch.full((64, 3, 32, 128), 0.3), torch.full((64, 32, 128), ROAD)
    day[:, :, :12], masks[:, :12], masks[:, 18:, :30] = 0.9, SKY, CAR
    twins = scene_twins(day, masks, rng)
    assert twins[..., :8, :].median() < 0.6 * twins[..., 18:, 60:].median()
    red = (twins[:, 0] > 0.8) & (twins[:, 1] < 0.5)
    assert red[:, 18:, :30].sum() > 100 > red[:, 18:, 60:].sum()


def test_the_command_writes_overlays_and_ids_at_the_inputs_size(street_set, tmp_path, capsys):
    given = {"dataset": "folder", "data_root": street_set, "steps": 15, "batch_size": 4}
    with pytest.raises(SystemExit, match="0"):
        cli.main(["train-segmenter", *as_options(given)])
    model = capsys.readouterr().out.strip()
    picture = Image.open(street_set / "test_day" / "images" / "a.png").resize((201, 99))
    picture.save(source := tmp_path / "a.png")
    with pytest.raises(SystemExit, match="0"):
        cli.main(["segment", str(source), "-o", str(tmp_path / "out"), "--model", model])
    ids = np.array(Image.open(tmp_path / "out" / "a.png.mask.png"))
    assert np.array_equal(ids, segment(picture, model))
    assert (ids[:35] == SKY).mean() > 0.95 < (ids[65:] == ROAD).mean()
    overlay = Image.open(tmp_path / "out" / "a.png")
    assert (overlay.size, overlay.getpixel((100, 90))) == ((201, 99), (74, 42, 74))

    picture.save(tmp_path / "a.png.mask.png")
    with pytest.raises(SettingsError, match="would both be written"):
        process_files(segmenter(model), [source, tmp_path / "a.png.mask.png"], tmp_path / "out")
