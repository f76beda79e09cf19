import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score, jaccard_score
from sklearn.preprocessing import normalize
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

from conftest import SAMPLES
from n2d3_core.datasets.layout import Box
from n2d3_core.errors import DataError
from n2d3_core.evaluation import confusion, objects
from n2d3_core.evaluation.distances import (
    frechet_distance,
    kernel_distance,
    kernel_distance_of_draws,
)
from n2d3_core.evaluation.estimates import bootstrap, bootstrap_mean
from n2d3_core.evaluation.matching import sift_matches
from n2d3_core.evaluation.similarity import structural_similarity
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.pictures import read_picture


class AlreadyFeatures(torch.nn.Identity):
    num_features = 16


def reference(metric, first, second):
    metric.update(first, real=True)
    metric.update(second, real=False)
    return metric.compute()


def test_fid_and_kid_match_torchmetrics():
    first, second = torch.rand(60, 16).double(), torch.rand(60, 16).double() ** 2
    fid = reference(FrechetInceptionDistance(AlreadyFeatures()), first, second)
    kid, _ = reference(KernelInceptionDistance(AlreadyFeatures(), 2, 60), first, second)
    assert frechet_distance(first, second) == pytest.approx(float(fid), rel=1e-6)
    assert kernel_distance(first, second) == pytest.approx(1000 * float(kid), rel=1e-6)


def test_fid_with_fewer_pictures_than_features():
    features = torch.rand(5, 64)
    assert frechet_distance(features, features + 0.5) == pytest.approx(64 * 0.25, abs=1e-5)


def test_kid_by_hand_on_sets_of_unequal_size():
    ones, zeros = torch.ones(2, 1), torch.zeros(3, 1)
    assert kernel_distance(ones, zeros) == 1000 * (8 + 1 - 2)


@pytest.mark.parametrize("distance", [frechet_distance, kernel_distance])
def test_one_picture_is_refused(distance):
    with pytest.raises(DataError, match="at least 2 pictures"):
        distance(torch.rand(1, 4), torch.rand(9, 4))


def test_objects_score_matches_scikit_learn():
    classes = torch.multinomial(torch.tensor([8.0, 1, 2, 1, 3]), 600, True)
    features = torch.randn(600, 12).double() + torch.eye(5, 12)[classes]
    day, night = classes[:400].numpy(), classes[400:].numpy()
    ridge = Ridge(alpha=10, fit_intercept=False)
    ridge.fit(normalize(features[:400]), np.eye(5)[day], 400 / np.bincount(day)[day])
    expected = balanced_accuracy_score(night, ridge.predict(normalize(features[400:])).argmax(1))

    weights = objects.fit_ridge(features[:400], classes[:400])
    np.testing.assert_allclose(weights.T, ridge.coef_, atol=1e-9)
    tally = confusion.sparse_confusion(classes[400:], (features[400:] @ weights).argmax(1), 5)
    assert confusion.balanced_accuracy(tally.to_dense()) == pytest.approx(100 * expected)


def test_only_large_boxes_of_the_five_classes_are_cut():
    picture = np.zeros((100, 200, 3), np.uint8)
    picture[10:40, 150:180] = 255
    boxes = [
        Box("bus", 150, 10, 180, 40),
        Box("car", 0, 0, 23, 90),
        Box("rider", 0, 0, 50, 50),
        Box("pedestrian", -5, -5, 30, 30),
        Box("car", 300, 0, 350, 50),
    ]
    crops, classes = objects.cut_boxes(picture, boxes)
    assert classes == [1, 2]
    assert [(crop.shape, crop.mean()) for crop in crops] == [((96, 96, 3), 255), ((96, 96, 3), 0)]


def test_the_interval_of_a_mean_is_the_textbooks():
    values = torch.randn(400).double()
    estimate = bootstrap_mean(values.tolist())
    assert estimate.value == pytest.approx(float(values.mean()))
    assert estimate.margin == pytest.approx(1.96 * float(values.std()) / 20, rel=0.1)


def test_kids_interval_is_as_wide_as_its_spread_over_fresh_sets():
    def sets():
        return torch.rand(50, 8), torch.rand(70, 8) + 0.3

    spread = np.std([kernel_distance(*sets()) for _ in range(200)])
    margin = np.mean(
        [bootstrap(kernel_distance_of_draws(*sets()), 50, 70).margin for _ in range(5)]
    )
    assert margin == pytest.approx(1.96 * spread, rel=0.2)


def test_a_repeated_picture_is_not_paired_with_itself():
    first, second = torch.rand(4, 8), torch.rand(5, 8)
    twice = kernel_distance_of_draws(first, second)(torch.arange(4).repeat(2), torch.arange(5))
    assert twice == pytest.approx(kernel_distance(first, second))


def test_miou_matches_scikit_learn_over_the_whole_set():
    masks, predicted = torch.randint(4, (6, 9, 9)), torch.randint(5, (6, 9, 9))
    masks[0], masks[:, :3] = 1, 255
    kept = masks != 255
    # Class 4 is only predicted and counts as 0; classes 5 and 6 never occur and do not count.
    expected = jaccard_score(masks[kept], predicted[kept], average="macro")
    tallies = [confusion.sparse_confusion(*pair, 7) for pair in zip(masks, predicted, strict=True)]
    metric = confusion.PredictedClasses({"miou": confusion.mean_iou})
    assert metric.estimate(tallies)["miou"].value == pytest.approx(100 * expected)


def test_class_255_of_a_classifier_is_not_ignored():
    tally = confusion.sparse_confusion(torch.tensor(255), torch.tensor(255), 300)
    assert confusion.accuracy(tally.to_dense()) == 100


def test_ssim_matches_wangs_formula():
    first = torch.rand(1, 3, 96, 96).double()
    second = 0.6 * first + 0.3 * torch.rand_like(first)

    def mean(values):
        return gaussian_filter(values.numpy(), 1.5, mode="mirror", radius=5, axes=(2, 3))

    a, b = mean(first), mean(second)
    spread, shared = mean(first**2 + second**2) - a**2 - b**2, mean(first * second) - a * b
    expected = (2 * a * b + 1e-4) * (2 * shared + 9e-4) / (a**2 + b**2 + 1e-4) / (spread + 9e-4)
    assert float(structural_similarity(first, second)) == pytest.approx(expected.mean(), abs=1e-3)


def test_sift_finds_the_same_place_and_not_another():
    place, other = (
        cv2.resize(read_picture(SAMPLES / "day" / name), (320, 240), interpolation=cv2.INTER_AREA)
        for name in ("gc_colosseum.jpg", "gc_mysorePalace.jpg")
    )
    turned = cv2.warpAffine(place, cv2.getRotationMatrix2D((160, 120), 10, 1.1), (320, 240))
    assert sift_matches(place, turned) > 100
    assert sift_matches(place, other) < 10
    assert sift_matches(np.zeros_like(place), place) == 0


def test_the_cache_tells_labels_pixels_and_shapes_apart():
    pixels, count = np.arange(6), iter(torch.arange(9))
    asked = [("a", pixels), ("b", pixels), ("a", pixels + 1), ("a", pixels.reshape(2, 3))] * 2
    answers = [int(disk_cached(label, [array], count.__next__)) for label, array in asked]
    assert answers == [0, 1, 2, 3] * 2
