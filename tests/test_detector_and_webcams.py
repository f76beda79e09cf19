"""The detector score, the webcam score and the CLIP distance."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch.nn import functional as F

from n2d3_core import evaluate
from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.layout import Box, Dataset, NightAndDay
from n2d3_core.errors import DataError, ModelError
from n2d3_core.evaluation import detection, realism, scoring, similarity
from n2d3_core.evaluation.precision import match_boxes
from n2d3_core.evaluation.scoring import Scorer, choose_metrics, untranslated
from n2d3_core.media.tensors import to_tensor

CPU = torch.device("cpu")
PERSON, CAR, BUS, TRUCK, LIGHT, NOTHING = 1, 3, 6, 8, 10, 91


class PretendDetr(torch.nn.Module):
    """Finds a car in the left half of a bright picture, and in the right half of a dark one."""

    def forward(self, pictures):
        assert pictures.shape == (1, 3, 540, 960)
        box = torch.tensor([[[0.25 if pictures.mean() > -1.5 else 0.75, 0.5, 0.5, 1]]])
        return SimpleNamespace(logits=9 * torch.eye(92)[CAR].view(1, 1, 92), pred_boxes=box)


@pytest.fixture
def pretend_detr(monkeypatch, tmp_path):
    monkeypatch.setenv("N2D3_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(detection, "load_detr", PretendDetr)


def test_clip_and_the_detector_are_only_run_on_request():
    assert set(scoring.METRICS) - set(choose_metrics("default")) == {"clip", "detector"}
    assert choose_metrics("detector, Default,clip") == choose_metrics("all") == [*scoring.METRICS]


def test_a_querys_score_is_the_sum_of_its_coco_classes():
    chances = torch.zeros(1, 92)
    chances[0, [CAR, BUS, TRUCK, PERSON, LIGHT, NOTHING]] = torch.tensor([1.0, 2, 3, 4, 2, 8]) / 20
    query = detection.read_queries(chances.log(), torch.tensor([[0.5, 0.4, 0.2, 0.6]]))
    assert query[0].tolist() == pytest.approx([0.4, 0.1, 0.6, 0.7, 0.3, 0.2, 0.1])


def test_small_boxes_are_neither_wanted_nor_false():
    truth = torch.tensor([[0.0, 0, 23, 23], [0, 0, 30, 30], [50, 0, 73, 23]])
    found = torch.tensor(
        [
            [0, 0, 23, 23, 0.9],  # Takes the large box, though it fits the small one better.
            [50, 0, 75, 25, 0.8],  # Takes a small box.
            [90, 0, 99, 9, 0.7],  # Is small, and takes none.
            [50, 0, 75, 25, 0.6],  # Is large, and comes too late.
        ]
    )
    scores, hits, wanted = match_boxes(truth, found, smallest=24**2)
    assert (scores.tolist(), hits.tolist(), wanted) == (pytest.approx([0.9, 0.6]), [True, False], 1)


def test_the_detectors_ap_matches_pycocotools(pretend_detr):
    kinds = {"car": 0, "truck": 0, "bus": 0, "pedestrian": 1, "rider": 1, "traffic light": 2}
    names, tallies, truths, results = [*kinds, "traffic sign"], [], [], []

    def record(picture, kind, corners):
        x1, y1, x2, y2 = corners
        box = [x1, y1, x2 - x1, y2 - y1]
        return {"image_id": picture, "category_id": kind, "bbox": box, "area": box[2] * box[3]}

    for picture in range(12):
        at = torch.rand(14, 2).double() * 60
        corners = torch.cat([at, at + 12 + 30 * torch.rand(14, 2)], 1).round()
        boxes = [Box(names[n % 7], *box) for n, box in enumerate(corners.tolist())]
        boxes = boxes[: 14 - picture]
        found = corners.repeat(2, 1) + 3 * torch.randn(28, 4).clamp(-1.9, 1.9)
        scores = torch.rand(28, 3).double()
        queries = torch.cat([found / torch.tensor([256, 128] * 2), scores], 1)
        tallies.append(detection.match_queries(queries, boxes, (128, 256, 3)))
        truths += [record(picture, kinds[box[0]], box[1:]) for box in boxes if box[0] in kinds]
        results += [
            record(picture, kind, box) | {"score": score}
            for box, row in zip(found.tolist(), scores.tolist(), strict=True)
            for kind, score in enumerate(row)
        ]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(12)],
        "categories": [{"id": n} for n in range(3)],
        "annotations": [box | {"id": n, "iscrowd": 0} for n, box in enumerate(truths, 1)],
    }
    coco.createIndex()
    reference = COCOeval(coco, coco.loadRes(results), "bbox")
    reference.params.areaRng, reference.params.areaRngLbl = [[24**2, 1e10]], ["all"]
    reference.evaluate()
    reference.accumulate()
    expected = 100 * reference.eval["precision"][0, :, :, 0, -1].mean(0)

    statistics = detection.Detector({}, CPU).statistics(tallies)
    assert list(statistics) == ["ap", "ap_vehicle", "ap_person", "ap_light"]
    assert expected.min() > 5
    assert [score(torch.arange(12)) for score in statistics.values()] == pytest.approx(
        [expected.mean(), *expected]
    )


def test_the_detector_sees_the_results_and_skips_classes_without_boxes(
    pretend_detr, tmp_path, write_pictures
):
    paths = write_pictures(tmp_path, ["a.png", "b.png"])
    boxes = {path: [Box("truck", 0, 0, 48, 72), Box("rider", 0, 0, 9, 9)] for path in paths}
    methods = {"same": untranslated, "erased": lambda _, night: np.zeros_like(night)}
    scores = Scorer(Dataset(None, NightAndDay(paths, []), boxes), ["detector"], CPU).compare(
        methods
    )
    assert scores.rows == {
        "same": {"ap": (100, 0), "ap_vehicle": (100, 0)},
        "erased": {"ap": (0, 0), "ap_vehicle": (0, 0)},
    }
    assert scores.protocol["ap"].startswith("2 boxes of at least 24² px in 2 pictures")

    signs = Dataset(None, NightAndDay(paths, []), {paths[0]: [Box("traffic sign", 0, 0, 48, 72)]})
    scores = Scorer(signs, ["detector"], CPU).compare(methods)
    assert "needs boxes of vehicles" in scores.not_scored["detector"]


@torch.inference_mode()
def test_detr_gets_what_its_own_processor_would_give_it(night, monkeypatch, tmp_path):
    import transformers as library

    monkeypatch.setattr(detection, "DETR", str(tmp_path))
    with pytest.raises(ModelError, match="To work offline"):
        detection.load_detr()

    backbone = library.ResNetConfig(embedding_size=4, hidden_sizes=[4] * 4, depths=[1] * 4)
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_labels": 91}
    config = library.DetrConfig(backbone_config=backbone, init_std=0.3, **sizes)
    (tiny := library.DetrForObjectDetection(config).eval()).save_pretrained(tmp_path)
    picture, processor = night.resize((960, 540)), library.DetrImageProcessor(do_resize=False)
    outputs = tiny(**processor(picture, return_tensors="pt"))
    (expected,) = processor.post_process_object_detection(outputs, 0)
    queries = detection.Detector({}, CPU).detect(np.array(picture))
    torch.testing.assert_close(queries[:, :4], expected["boxes"], atol=1e-4, rtol=0)


@pytest.fixture
def cameras(tmp_path, monkeypatch):
    """Flat pictures, with the same names in each camera, and their mean difference for LPIPS."""
    monkeypatch.setenv("N2D3_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(similarity, "load_lpips", lambda _: lambda a, b: 255 * F.l1_loss(a, b))
    levels = {
        "cameras/a/night": [0, 99, 10, 99, 20],
        "cameras/a/day": [100, 110, 250],
        "cameras/b/night": [50],
        "cameras/b/day": [200],
        "results/a/night": [110, 0, 100, 0, 90],
        "results/a/day": [0, 0, 0],
        "results/b/night": [170],
    }
    for folder, each in levels.items():
        (tmp_path / folder).mkdir(parents=True)
        for index, level in enumerate(each):
            Image.new("L", (12, 8), level).save(tmp_path / folder / f"{index}.png")
    (tmp_path / "cameras" / "notes").mkdir()
    return tmp_path / "cameras"


def webcam_scores(cameras):
    return evaluate(cameras.parent / "results", "webcams", cameras, "webcam")


def test_webcam_lpips_is_to_the_median_day_and_weighs_cameras_alike(cameras):
    scores = webcam_scores(cameras)
    assert scores.rows["night as it is"]["webcam_lpips"].value == pytest.approx((100 + 150) / 2)
    assert scores.rows["results"]["webcam_lpips"].value == pytest.approx((10 + 30) / 2, abs=1e-3)
    assert scores.protocol["webcam_lpips"].startswith("4 results against their camera's median")


def test_a_camera_without_a_readable_day_is_left_out(cameras):
    (cameras / "b" / "day" / "0.png").write_text("")
    scores = webcam_scores(cameras)
    assert scores.rows["results"]["webcam_lpips"].value == pytest.approx(10, abs=1e-3)
    assert [Path(line.split(": ")[0]) for line in scores.unreadable] == [cameras / "b/day/0.png"]


def test_webcams_are_never_trained_on_and_need_both_sides(cameras):
    assert read_dataset("webcams", cameras).train == NightAndDay([], [])
    with pytest.raises(DataError, match="holds no camera's folder"):
        read_dataset("webcams", cameras / "a")
    (cameras / "b" / "day" / "0.png").unlink()
    with pytest.raises(DataError, match="day holds no pictures"):
        read_dataset("webcams", cameras)


def test_scores_that_a_set_cannot_give_load_no_network(tmp_path, write_pictures, monkeypatch):
    monkeypatch.delattr(realism, "clip")
    monkeypatch.delattr(detection, "load_detr")
    monkeypatch.delattr(similarity, "load_lpips")
    paths = write_pictures(tmp_path, ["a.png"])
    scorer = Scorer(Dataset(None, NightAndDay(paths, paths)), ["clip", "detector", "webcam"], CPU)
    reasons = scorer.compare({"same": untranslated}).not_scored
    assert "need 20 held-out pictures" in reasons["clip"]
    assert "boxes" in reasons["detector"]
    assert "fixed cameras" in reasons["webcam"]


@torch.inference_mode()
def test_clips_features_are_open_clips_embeddings(night, monkeypatch):
    import open_clip

    metric, picture = realism.clip(CPU), np.array(night)
    reference = open_clip.create_model("ViT-B-32-quickgelu", "openai").eval()
    statistics = [open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD]
    mean, deviation = torch.tensor(statistics).view(2, 3, 1, 1)
    squeezed = (to_tensor(np.array(night.resize((224, 224)))) - mean) / deviation
    expected = reference.encode_image(squeezed, normalize=True) * 512**0.5
    torch.testing.assert_close(metric.features(picture), expected, atol=1e-3, rtol=1e-3)

    # With squared lengths of D, the kernel is 8 within a set and 1 between orthogonal ones.
    monkeypatch.setattr(realism, "FEWEST_PICTURES", 2)
    first, second = torch.eye(4)[:2, None] * 2
    metric.day += [second] * 2
    (name, distance), *others = metric.statistics([first] * 2).items()
    assert (name, distance(torch.arange(2), torch.arange(2)), others) == ("clip", 14000, [])
