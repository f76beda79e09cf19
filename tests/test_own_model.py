"""`evaluate_model`: its scores against references, its advice, and what it refuses."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from own_models import BRIGHTER, NAMES, classifier, detector, save, segmenter, write_set
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from n2d3_core import enhance, evaluate_model, translate
from n2d3_core.cli import main
from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.evaluation.advice import advise
from n2d3_core.evaluation.coco_precision import CocoPrecision, Detected
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.models.outputs import read_detections

HALF_OF_THE_RECALLS = 100 * 51 / 101


def score(model, folder, **options):
    return evaluate_model(model, folder, **{"front_ends": BRIGHTER} | options)


def values(scores, name):
    return [row[name].value for row in scores.rows.values()]


def random_detections(pictures):
    """Crowds, missed and doubled boxes, wrong classes, tied scores and pictures with nothing."""
    rng, cases = np.random.default_rng(0), []
    for index in range(pictures):
        count = index % 6
        corners, sides = rng.uniform(0, 20, (count, 2)), rng.uniform(8, 20, (count, 2))
        labels, crowds = rng.integers(3, size=count), rng.random(count) < 0.2
        truth = np.column_stack([corners, corners + sides, labels, crowds])
        found = truth[rng.integers(count, size=2 * count)] if count else truth.copy()
        found[:, :4] += rng.normal(0, 1, (len(found), 4))
        found[::4, 4], found[:, 5] = 1, rng.random(len(found)).round(6 if index % 2 else 1)
        cases.append(Detected(torch.tensor(truth), torch.tensor(found)))
    return cases


def as_coco(cases, side, last):
    return [
        {"image_id": place, "category_id": int(label) + 5, last: value}
        | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
        for place, case in enumerate(cases)
        for x1, y1, x2, y2, label, value in getattr(case, side).tolist()
    ]


def by_pycocotools(cases, file):
    boxes = enumerate(as_coco(cases, "truth", "iscrowd"), 1)
    content = {
        "images": [{"id": place, "file_name": f"{place}.png"} for place in range(len(cases))],
        "categories": [{"id": 5 + n, "name": name} for n, name in enumerate("abcd")],
        "annotations": [box | {"id": n, "iscrowd": int(box["iscrowd"])} for n, box in boxes],
    }
    file.write_text(json.dumps(content))
    truth = COCO(file)
    run = COCOeval(truth, truth.loadRes(as_coco(cases, "found", "score")), "bbox")
    run.evaluate(), run.accumulate(), run.summarize()
    return list(100 * run.stats[:2])


def test_ap_is_what_pycocotools_gives_for_the_same_files(tmp_path):
    cases = random_detections(14)
    expected = by_pycocotools(cases, tmp_path / "labels.json")
    for place in range(len(cases)):
        save(tmp_path / f"{place}.png", np.full((48, 48, 3), place, np.uint8))

    def model(picture):
        found = cases[picture[0, 0, 0]].found
        return [{"boxes": found[:, :4], "scores": found[:, 5], "labels": found[:, 4].long() + 5}]

    scores = score(model, tmp_path, takes="array", front_ends={"same": lambda night: night})
    assert 10 < expected[0] < expected[1] < 90
    assert [x.value for x in scores.rows["untouched"].values()] == pytest.approx(expected)
    assert scores.rows["same"]["ap"].margin > 1
    assert scores.gains["same"]["ap"] == (0, 0)  # Paired.


def test_a_redrawn_set_scores_as_pycocotools_scores_its_pictures(tmp_path):
    cases, chosen = random_detections(14), [1, 1, 2, 3, 5, 5, 5, 6, 8, 9, 9, 10, 11, 13]
    expected = by_pycocotools([cases[index] for index in chosen], tmp_path / "labels.json")
    statistics = CocoPrecision(4).statistics(cases).values()
    assert [each(torch.tensor(chosen)) for each in statistics] == pytest.approx(expected)


def test_small_boxes_can_be_left_out():
    truth = torch.tensor([[0.0, 0, 30, 30, 0, 0], [40, 0, 50, 10, 0, 0]])
    case = Detected(truth, torch.tensor([[0.0, 0, 30, 30, 0, 0.9]]))
    found = [CocoPrecision(1, side).by_class([case], "ap")[0] for side in (0, 24)]
    assert found == pytest.approx([HALF_OF_THE_RECALLS, 100])


@pytest.mark.parametrize("layout", ["coco", "yolo", "bdd"])
def test_a_detector_that_misses_the_dim_half_scores_so_in_every_format(tmp_path, layout):
    scores = score(detector, write_set(tmp_path, layout), classes=NAMES, size="128x120")
    assert values(scores, "ap50") == pytest.approx([HALF_OF_THE_RECALLS, 100])
    assert scores.by_class["red"]["brighter"] > 85


def test_a_classifier_by_hand_and_the_advice_that_follows(tmp_path):
    front_ends = BRIGHTER | {"black": torch.zeros_like}
    scores = score(classifier, write_set(tmp_path, "classes", 40), front_ends=front_ends)
    assert values(scores, "top1") == [75, 100, 50]
    assert scores.by_class["red"] == {"untouched": 50, "brighter": 100, "black": 0}
    # A quarter of 40 pictures change, so the paired error is that of a share of one in four.
    assert scores.gains["brighter"]["top1"] == pytest.approx((25, 196 * (3 / 640) ** 0.5), rel=0.1)
    assert scores.best == "brighter"
    assert "brighter, top1 rises by 25.0" in str(scores)
    assert "black, top1 falls by 25.0" in scores.advice


def test_a_segmenter_by_hand(tmp_path):
    scores = score(segmenter, write_set(tmp_path, "masks"))
    ground = 100 * (4 * 2048) / (4 * 2048 + 2 * 512)
    assert values(scores, "miou") == pytest.approx([(ground + 50 + 50) / 3, 100])
    ids = score(lambda x: segmenter(x).argmax(1)[:, ::2, ::2].numpy(), tmp_path, ignore="ground")
    assert values(ids, "miou") == values(ids, "pixel_accuracy") == [50, 100]


@pytest.mark.parametrize(
    ("gains", "pictures", "best"),
    [
        ([(3, 2), (9, 10)], 50, "enhanced"),
        ([(3, 2), (4, 3)], 50, "translated"),
        ([(1.9, 2), (-5, 1)], 50, "untouched"),
        ([(1e-14, 0), (0, 0)], 50, "untouched"),
        ([(30, 0), (0, 0)], 19, None),
    ],
)
def test_only_a_gain_whose_interval_is_above_zero_is_advised(gains, pictures, best):
    named = dict(zip(("enhanced", "translated"), (Estimate(*gain) for gain in gains), strict=True))
    assert advise("ap", {"untouched": 30}, named, pictures)[0] == best
    assert advise("ap", {"untouched": 0}, named, pictures)[0] is None


def test_classes_meet_by_name_and_can_be_merged(tmp_path):
    write_set(tmp_path, "classes")
    swapped = ["Red", "GREEN"]
    assert values(score(classifier, tmp_path, classes=swapped), "top1") == [25, 0]
    synonyms = score(classifier, tmp_path, classes=["lime, green", "ruby"], rename={"ruby": "red"})
    assert values(synonyms, "top1") == [75, 100]
    merged = score(classifier, tmp_path, classes=swapped, rename={"red": "lit", "green": "lit"})
    assert merged.by_class == {"lit": {"untouched": 100, "brighter": 100}}
    named = score(lambda x: ["blue", "Red"][classifier(x).argmax()], tmp_path)
    assert values(named, "top1") == [25, 50]
    assert "The labels lack: blue" in str(named)


def test_detections_are_read_in_every_usual_form():
    boxes, scores, labels = torch.tensor([[1.0, 2, 8, 9]]), torch.tensor([0.5]), torch.tensor([3])
    rows = torch.tensor([[1, 2, 8, 9, 0.5, 3]])
    forms = [rows, rows[None].numpy(), [rows], rows.tolist(), (boxes, scores, labels)]
    forms += [{"a": boxes, "b": labels, "c": scores}, ([[1, 2, 8, 9]], [0.5], [3])]
    for form in forms:
        found = read_detections(form)
        assert (found.boxes.tolist(), found.scores.tolist()) == ([[1, 2, 8, 9]], [0.5])
        assert found.labels == [3]
    assert read_detections((boxes, scores, ["car"])).labels == ["car"]
    for nothing in ([], ([], [], []), rows[:0]):
        assert read_detections(nothing).boxes.shape == (0, 4)


@pytest.mark.parametrize(
    ("layout", "output", "options", "message"),
    [
        ("coco", torch.zeros(1, 10), {}, r"for a detector, and the model returns float32 \(1, 10"),
        ("coco", None, {}, "returns None"),
        ("coco", [[30, 20, 5, 5, 0.9, 0]], {}, "width and height"),
        ("coco", [[0.1, 0.1, 0.5, 0.5, 0.9, 0]], {}, "must be in pixels"),
        ("coco", [[1, 1, 5, 5, 0.9, 2]], {}, "class 2, and the labels' classes go from 0 to 1"),
        ("coco", [[1, 1, 5, 5, 1, 0.9]], {}, "a box, its score and its class"),
        ("bdd", [[1, 1, 5, 5, 0.9, 0]], {}, "these labels have only names"),
        ("classes", torch.zeros(1, 3), {}, "scores for 3 classes, and the labels have 2"),
        ("classes", torch.zeros(1, 2), {"classes": [*NAMES, "x"]}, "its names are for 3"),
        ("classes", torch.zeros(1, 2, 4, 4), {}, "for a classifier"),
        ("classes", torch.full((1, 2), torch.nan), {}, "NaN"),
        ("masks", torch.zeros(1, 3), {}, "for a segmenter"),
        ("masks", torch.full((1, 1, 4, 4), 0.3), {}, "for a segmenter"),
    ],
)
def test_wrong_outputs_are_named_at_the_first_picture(tmp_path, layout, output, options, message):
    calls = []
    with pytest.raises(ModelError, match=message):
        score(lambda x: calls.append(x) or output, write_set(tmp_path, layout), **options)
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"classes": ["reds", "green"]}, ModelError, r"model lacks: 'red'.*\n.*reds; green"),
        ({"rename": {"gren": "x"}}, SettingsError, "rename or ignore 'gren'"),
        ({"ignore": NAMES}, SettingsError, "no class to score"),
        ({"decide_by": "miou"}, SettingsError, "A detector has no score 'miou'"),
        ({"size": "big"}, SettingsError, "960x540"),
        ({"takes": "imagnet"}, SettingsError, "Did you mean 'imagenet'"),
        ({"limit": 0}, SettingsError, "limit"),
    ],
)
def test_what_cannot_work_is_refused_before_the_model_runs(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        score(lambda _: pytest.fail("It ran."), write_set(tmp_path, "coco"), **options)


def test_one_stray_box_does_not_end_the_job(tmp_path):
    answers = iter([[[8, 8, 40, 24, 0.9, 0]], [[1, 1, 1, 1, 0.9, 0], [30, 20, 5, 5, 0.9, 0]]])
    scores = score(lambda _: next(answers), write_set(tmp_path, "coco", 1))
    assert values(scores, "ap") == pytest.approx([100, 0])


def test_a_module_is_scored_in_evaluation_mode_and_left_as_it_was(tmp_path):
    layers = torch.nn.BatchNorm2d(3), torch.nn.BatchNorm2d(3).eval(), torch.nn.Conv2d(3, 3, 1)
    model = torch.nn.Sequential(*layers).double()
    score(model, write_set(tmp_path, "masks"), limit=1)
    assert [layer.training for layer in model] == [True, False, True]
    assert model[0].num_batches_tracked == 0


def test_by_default_the_model_sees_what_enhance_and_translate_give(tmp_path, night):
    for name in NAMES:
        save(tmp_path / name / "a.png", picture := np.array(night))
    seen = []
    scores = evaluate_model(lambda x: seen.append(x) or 0, tmp_path, takes="array", limit=1)
    assert list(scores.rows) == ["untouched", "enhanced", "translated"]
    np.testing.assert_array_equal(seen, [picture, enhance(picture), translate(picture)])


def test_the_command_prints_json_and_names_what_it_left_out(tmp_path, capsys):
    write_set(tmp_path, "coco")
    (tmp_path / "images" / "02.png").write_bytes(b"half a picture")
    save(tmp_path / "images" / "03.png", np.zeros((64, 40, 3), np.uint8))
    model = f"{Path(__file__).with_name('own_models.py')}:detector"
    with pytest.raises(SystemExit, match=r"(?s)02\.png.*03\.png.*labels are for 64x40"):
        main(["evaluate", str(tmp_path), "--model", model, "--rename", "red=a, green=b", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["rows"]["untouched"]["ap"] == pytest.approx({"value": 100, "margin": 0})
    assert (list(printed["by_class"]), printed["best"]) == (["a", "b"], None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "Give --model"),
        ("--dataset lol --limit 3", "Give --model"),
        ("--model a --dataset lol", "--dataset is for scoring results"),
        ("--model a --rename b", "OLD=NEW"),
    ],
)
def test_the_commands_two_uses_do_not_mix(options, message):
    with pytest.raises(SystemExit, match=message):
        main(["evaluate", "nights", *options.split()])
