import contextlib
import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torchvision import ops

from n2d3_core import cli, detect_faces
from n2d3_core.datasets import read_with
from n2d3_core.datasets.face_windows import FaceStream
from n2d3_core.datasets.layout import Example
from n2d3_core.errors import DataError, SettingsError
from n2d3_core.evaluation.engine import Prediction
from n2d3_core.evaluation.precision import AveragePrecision, match_boxes
from n2d3_core.experiments.training import configure_run
from n2d3_core.inference.cores import Cores
from n2d3_core.ops.boxes import box_iou, giou_loss, has_area
from n2d3_core.understanding import dsfd
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.detection import ignored_boxes
from n2d3_core.understanding.tasks.face_detection import TASK, DualShotDetector, LightDetector

FACE_DETECTION = TASK.datasets
WIDER = """0--Parade/a.jpg
3
10 20 30 40 0 0 0 0 0 0 
1 1 5 5 2 0 0 1 0 0 
7 7 0 9 0 0 0 0 0 0 
0--Parade/none.jpg
0
0 0 0 0 0 0 0 0 0 0 
1--Talk/b.jpg
1
1 2 3 4 0 0 0 0 0 0 
"""  # noqa: W291 (the release ends its lines with a space)
LABEL_FILES = {
    "wider-face": ("wider_face_split/wider_face_val_bbx_gt.txt", WIDER),
    "dark-face": ("label/1.txt", "2\n1 2 30 40\n5 5 9 9\n"),
    "fddb": ("ground-truth.json", '[{"iname": "2.png", "bbox": [1, 2, 3, 4]}]'),
}


@pytest.fixture
def sets(tmp_path, write_pictures):
    write_pictures(tmp_path, [f"WIDER_{s}/images/0--Parade/a.jpg" for s in ("train", "val")])
    write_pictures(tmp_path, ["image/1.png", "image/2.png", *(f"images/{n}.png" for n in range(4))])
    others = [("wider_face_split/wider_face_train_bbx_gt.txt", WIDER), ("label/2.txt", "0\n")]
    for name, text in [*LABEL_FILES.values(), *others]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_three_layouts(sets):
    wider, dark, fddb = (read_with(FACE_DETECTION, name, sets) for name in LABEL_FILES)
    assert [e.label for e in wider.day] == [((10, 20, 40, 60),), (), ((1, 2, 4, 6),)]
    assert [e.ignored for e in wider.day] == [((1, 1, 6, 6),), (), ()]
    assert wider.train[0].path == sets / "WIDER_train/images/0--Parade/a.jpg"
    assert [e.label for e in dark.night] == [((1, 2, 30, 40), (5, 5, 9, 9)), ()]
    assert [(e.path.name, e.label) for e in fddb.day] == [("2.png", ((1, 2, 4, 6),))]
    assert [e.label for e in fddb.train] == [()] * 3
    assert [data.synthetic_night for data in (wider, dark, fddb)] == [True, False, True]


def test_boxes_to_ignore_change_a_runs_scores_and_not_the_digest_that_it_resumes_by(sets):
    labels, text = sets / LABEL_FILES["wider-face"][0], WIDER.partition("0--Parade/none")[0]
    labels.write_text(text)
    given = {"dataset": "wider-face", "data_root": sets, "method": "day_only", "steps": 1}
    run = configure_run("detect_faces", device="cpu", height=32, width=32, **given)
    assert run.record["examples"].endswith("labels 5a9b3ce0ce09")  # As format 1 has it.
    assert run.train()["held_out"].endswith("2 boxes ignored")


@pytest.mark.parametrize("name", LABEL_FILES)
def test_labels_as_people_save_them_read_as_clean_ones(sets, name):
    clean, (file, text) = read_with(FACE_DETECTION, name, sets), LABEL_FILES[name]
    (sets / file).unlink()
    shouted = (sets / file).with_name((sets / file).name.upper())
    shouted.write_bytes(("\ufeff\n" + text.replace("\n", "\r\n\r\n")).encode())
    assert read_with(FACE_DETECTION, name, sets) == clean


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("wider-face", "10 20 30", "10 x 30", r"val_bbx_gt\.txt, line 3: expected x y w h"),
        ("wider-face", "b.jpg\n1", "b.jpg\n2", "line 10: the file ends"),
        ("dark-face", "5 5 9 9", "5 5 9", r"1\.txt, line 3: expected x1 y1 x2 y2"),
        ("dark-face", "5 5 9 9", "5 5 nan 9", "line 3"),
        ("dark-face", "5 5 9 9", "5 5 2 2", r"1\.txt: the box .* ends before it starts"),
        ("dark-face", "2\n1", "3\n1", "3 faces, but 2 lines"),
        ("fddb", "1, 2, ", "1, ", r"ground-truth\.json: Expected `array` of length 4"),
        ("fddb", "2.png", "9.png", "such as 9.png"),
    ],
)
def test_a_malformed_box_is_named_with_its_file(sets, name, old, new, message):
    file, text = LABEL_FILES[name]
    (sets / file).write_text(text.replace(old, new))
    with pytest.raises(DataError, match=message):
        read_with(FACE_DETECTION, name, sets)


@pytest.mark.parametrize("name", LABEL_FILES)
def test_damaged_labels_end_in_usable_boxes_or_a_clear_error(sets, name):
    (file, text), chance, read = LABEL_FILES[name], random.Random(0), 0
    for _ in range(300):
        damaged = bytearray(text.encode())
        place = chance.randrange(len(damaged))
        damaged[place : place + chance.randrange(3)] = chance.choice(
            [b"", b"-", b"9e999", b"\n", b"\xff", b"\0", b" ", b"7", b"null", b"99999999999"]
        )
        (sets / file).write_bytes(damaged)
        with contextlib.suppress(DataError):
            boxes = [b for e in read_with(FACE_DETECTION, name, sets).night for b in e.label]
            assert has_area(torch.tensor(boxes, dtype=torch.float64).view(-1, 4)).all()
            read += 1
    assert 0 < read < 300


@pytest.mark.parametrize("crowds", [0, 2])
def test_ap_is_cocos_and_pictures_without_faces_count(crowds):
    chance, matches, faces, results = np.random.default_rng(0), [], [], []
    for picture in range(30):
        truth = chance.uniform((0, 0, 10, 10), (40, 40, 30, 30), (picture % 4, 4))
        strays = chance.uniform((0, 0, 10, 10), (40, 40, 30, 30), (picture % 3, 4))
        found = np.vstack([truth.repeat(2, 0) + chance.normal(0, 2.5, (2 * len(truth), 4)), strays])
        ignored = chance.uniform((0, 0, 10, 10), (40, 40, 30, 30), (crowds, 4))
        scores = np.sort(chance.random(len(found)))[::-1]
        common = {"image_id": picture, "category_id": 1}
        faces += [common | {"bbox": list(box), "area": 1, "iscrowd": 0} for box in truth]
        faces += [common | {"bbox": list(box), "area": 1, "iscrowd": 1} for box in ignored]
        results += [
            common | {"bbox": list(b), "score": s} for b, s in zip(found, scores, strict=True)
        ]
        truth, found, ignored = (
            np.c_[b[:, :2], b[:, :2] + b[:, 2:]] for b in (truth, found, ignored)
        )
        found = torch.tensor(np.c_[found, scores])
        matches.append(match_boxes(torch.tensor(truth), found, ignored.tolist()))
    assert (sum(len(match.hits) for match in matches) < len(results) - 10) == bool(crowds)
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": picture} for picture in range(30)],
        "categories": [{"id": 1}],
        "annotations": [face | {"id": n} for n, face in enumerate(faces, 1)],
    }
    coco.createIndex()
    reference = COCOeval(coco, coco.loadRes(results), "bbox")
    for stage in (reference.evaluate, reference.accumulate, reference.summarize):
        stage()
    score, everything = AveragePrecision().statistics(matches)["ap50"], torch.arange(30)
    assert 20 < score(everything) == pytest.approx(100 * reference.stats[1])
    assert score(everything[everything % 4 > 0]) > score(everything)
    twice = AveragePrecision().estimate([matches[1], matches[1], matches[2]])["ap50"].value
    assert score(torch.tensor([1, 1, 2])) == pytest.approx(twice)


@pytest.mark.parametrize("ignored", [False, True])
def test_windows_move_faces_and_boxes_together(tmp_path, ignored):
    picture = np.zeros((300, 400, 3), np.uint8)
    picture[60:160, 250:330] = 255
    Image.fromarray(picture).save(tmp_path / "a.png")
    path, box = tmp_path / "a.png", (250, 60, 330, 160)
    example = Example(path, (), ignored=(box,)) if ignored else Example(path, (box,))
    windows, boxes, _ = FaceStream([example], (96, 128), 128, 2, 0).batch(0, 60)
    if ignored:
        assert not has_area(boxes).any()
        # What the window's edge cuts is kept too, but may be only a corner beside the tilted face.
        boxes = ignored_boxes(boxes)
        boxes = boxes * ((boxes > 0) & (boxes < 1)).all(2, keepdim=True)
    overlaps = []
    for window, faces in zip(windows, boxes * torch.tensor([128, 96, 128, 96]), strict=True):
        for left, top, right, bottom in faces[has_area(faces)].round().int().tolist():
            overlaps.append(float((window[1, top:bottom, left:right] > 0.35).float().mean()))
    assert len(overlaps) > (30 if ignored else 50)
    assert min(overlaps) > 0.8


def test_overlaps_and_suppression_are_torchvisions():
    first, second = (
        torch.cat([at := torch.rand(400, 2) / 2, at + 0.01 + torch.rand(400, 2) / 4], 1)
        for _ in range(2)
    )
    torch.testing.assert_close(box_iou(first, second), ops.box_iou(first, second))
    torch.testing.assert_close(
        giou_loss(first, second), ops.generalized_box_iou_loss(first, second)
    )
    logits = torch.rand(400)
    faces = LightDetector([8] * 4, 6).postprocess(
        torch.cat([logits[:, None], first], 1), (100, 100)
    )
    torch.testing.assert_close(faces[:, 4], logits[ops.nms(first, logits, 0.3)].sigmoid())


def test_matching_a_crowd_in_parts_is_matching_it_at_once(monkeypatch):
    anchors, faces = (torch.cat([at := torch.rand(n, 2), at + 0.1], 1) for n in (2000, 300))
    in_parts = dsfd.match(anchors, faces)
    monkeypatch.setattr(dsfd, "AT_ONCE", len(faces))
    assert torch.equal(in_parts, dsfd.match(anchors, faces))
    assert in_parts.max() > 256


def stages(height, width):
    return [torch.randn(1, 8, height // stride, width // stride) for stride in (4, 8, 16, 32)]


def test_dsfd_has_34125_anchors_a_shot_and_the_first_shots_are_half_as_large():
    head = dsfd.DualShot([8] * 4, 6)
    second, first = head(stages(640, 640))[0, :, 9:].chunk(2)
    sides = [640 * (anchors[:, 2:] - anchors[:, :2]) for anchors in (second, first)]
    assert sides[0].round().unique(dim=0).tolist() == [
        [w, 1.5 * w] for w in (16, 32, 64, 128, 256, 512)
    ]
    torch.testing.assert_close(sides[0], 2 * sides[1], atol=1e-3, rtol=0)
    assert len(second) == head.eval()(stages(640, 640)).shape[1] == 34125


def test_a_shots_loss_by_hand():
    rows = torch.zeros(1, 6, 13)
    rows[0, :, 9:] = torch.tensor([0, 0, 0.1, 0.1]) + 0.15 * torch.arange(6.0)[:, None]
    rows[0, :, 0] = torch.tensor([0.0, 1, -1, 2, -9, -9])
    face = torch.tensor([[[0.02, 0, 0.12, 0.1], [0, 0, 0, 0]]])  # Two tenths to the right: 2 units.
    softplus = [np.log1p(np.exp(logit)) for logit in (0, 1, -1, 2)]
    assert float(dsfd.shot_loss(rows, face)) == pytest.approx(sum(softplus) + 1.5)
    assert dsfd.match(rows[0, :, 9:], torch.tensor([[0.16, 0.16, 0.17, 0.17]])).tolist()[:3] == [
        -1,
        0,
        -1,
    ]


@pytest.mark.parametrize("kind", [DualShotDetector, LightDetector])
def test_a_head_learns_where_a_face_is_and_bears_a_picture_without_one(kind):
    head, maps = kind([8] * 4, 16), stages(96, 128)
    face = torch.tensor([[[0.5, 0.2, 0.8, 0.7]]])
    optimiser = torch.optim.Adam(head.parameters(), 1e-2)
    for _ in range(80):
        optimiser.zero_grad()
        head.loss(head(maps), face).backward()
        optimiser.step()
    assert 0 < head.loss(head(maps), torch.zeros(1, 1, 4)) < 100
    best = head.postprocess(head.eval()(maps)[0].detach(), (100, 200))[0]
    assert best[:4].tolist() == pytest.approx([100, 20, 160, 70], abs=6)
    assert head.contrast_anchors(torch.rand(1, 12, 12), face, (3, 4)).tolist() == [1 * 4 + 2]


@pytest.mark.parametrize("kind", [DualShotDetector, LightDetector])
@pytest.mark.parametrize("box", [[0.1, 0.1, 0.4, 0.6], [0.2, 0.2, 0.22, 0.23]], ids=str)
def test_a_box_to_ignore_is_neither_a_face_nor_background(kind, box):
    head, face = kind([8] * 4, 6), [0.6, 0.3, 0.9, 0.8]
    outputs = head(stages(96, 128)).detach()

    def pushes(*boxes):
        rows = outputs.clone().requires_grad_()
        return -torch.autograd.grad(head.loss(rows, torch.tensor([boxes])), rows)[0][0, :, 0]

    outputs[..., 0] = -9
    finders, of_face = pushes(box) > 1e-6, pushes(face) > 1e-6
    outputs[0, finders, 0] = 3  # It is sure of a face there, which makes those the hardest.
    assert finders.any()
    assert (pushes(face)[finders] < 0).any()
    for targets in ([face, box[2:] + box[:2]], [box[2:] + box[:2], face]):
        spared = pushes(*targets)
        assert not spared[finders].any()
        assert torch.equal(spared > 1e-6, of_face)
        assert (spared < 0).any()
    assert (pushes(face, face[2:] + face[:2])[of_face] > 0).all()
    larger = torch.tensor([[[0.5, 1, 0, 0], face]])
    assert head.contrast_anchors(torch.rand(1, 12, 12), larger, (3, 4)).tolist() == [1 * 4 + 3]


def test_a_detection_in_a_box_to_ignore_costs_no_precision():
    face, invalid = (0.0, 0.0, 10.0, 10.0), (20.0, 20.0, 30.0, 30.0)
    found = torch.tensor([[*invalid, 0.9], [*face, 0.8]])

    def score(ignored):
        example = Example(Path("a.png"), (face,), ignored=ignored)
        seen = [Prediction(example, torch.zeros(0), (40, 40), 1, torch.tensor([face]), found)]
        return TASK.score.estimate([TASK.score.observe(seen)])["ap50"].value

    assert [score(()), score((invalid,))] == [50, 100]


def test_the_demonstrations_settings_stay_with_the_samples(sets):
    real = configure_run("detect_faces", dataset="fddb", data_root=sets, preset="fast")
    preset = UniPriorConfig(**TASK.presets["fast"])
    for name in preset.preset_settings():
        assert getattr(real.config, name) == getattr(preset, name)
    assert real.data.light == 0.01
    shown = configure_run("detect_faces")
    assert shown.config.least_light <= shown.data.light == 0.0007


def test_a_trained_detector_finds_faces_by_command_and_in_python(tmp_path):
    run = configure_run("detect_faces", method="twins", device="cpu")
    metrics = run.train()
    assert min(metrics["day_ap50"], metrics["night_ap50"]) > 60
    assert metrics["ap50_by_light"]["0.0007"] == pytest.approx(metrics["night_ap50"])
    assert list(metrics["ap50_by_light"]) == ["0.0007", "0.001", "0.003", "0.01", "0.03", "0.1"]
    assert "synthetic" in metrics["protocol"]["night"]

    example = next(example for example in run.data.day if len(example.label) == 1)
    Image.open(example.path).resize((768, 576)).save(source := tmp_path / "a.png")
    with pytest.raises(SystemExit, match="0"):
        cli.main(
            [
                "detect-faces",
                str(source),
                "-o",
                str(tmp_path / "out"),
                f"--model={run.folder.path}",
                "--least-score=0.2",
            ]
        )
    record = json.loads((tmp_path / "out" / "a.png.json").read_text())
    with Cores() as cores, cores.taken(768 * 576):  # Convolutions round by the number of threads.
        faces = detect_faces(source, run.folder.model, least_score=0.2)
    assert record == {"width": 768, "height": 576, "faces": [face._asdict() for face in faces]}
    assert match_boxes(3 * torch.tensor(example.label), torch.tensor(faces)).hits[0]
    assert Image.open(tmp_path / "out" / "a.png").size == (768, 576)
    assert detect_faces(torch.zeros(2, 3, 1, 1), run.folder.model, least_score=0.99) == [[], []]
    with pytest.raises(SettingsError, match="least_score cannot be 30"):
        detect_faces(source, run.folder.model, least_score=30)
