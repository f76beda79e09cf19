import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import normalize
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

from n2d3_core.datasets.layout import Box
from n2d3_core.errors import DataError
from n2d3_core.evaluation import objects
from n2d3_core.evaluation.distances import frechet_distance, kernel_distance
from n2d3_core.evaluation.scoring import INCEPTION, Scorer, untranslated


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
    assert objects.balanced_accuracy(weights, features[400:], classes[400:]) == pytest.approx(
        100 * expected
    )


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


def test_scorer_tells_a_faithful_method_from_one_that_erases(tmp_path, write_pictures, caplog):
    paths = write_pictures(tmp_path, ["a.png", "b.png", "c.png"])
    boxes = {path: [Box("car", 0, 0, 24, 24), Box("bus", 0, 0, 96, 72)] for path in paths}
    scorer, night = Scorer(paths, boxes, torch.device("cpu")), [*paths, tmp_path / "gone.png"]
    methods = {"same": untranslated, "erased": torch.zeros_like}
    scores = scorer.score(
        {name: scorer.observe(night, method, name) for name, method in methods.items()}
    )
    same, erased = scores.rows.values()
    assert same["fid"] == pytest.approx(0, abs=1e-6)
    assert erased["fid"] > 100
    assert (same["objects"], erased["objects"]) == (100, 50)
    assert scores.protocol["extractors"][0] == INCEPTION
    assert (scores.protocol["night_pictures"], scores.protocol["night_boxes"]) == (3, 6)
    assert "gone.png" in caplog.text
