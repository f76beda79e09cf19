import json
import os
from pathlib import Path
from unittest.mock import Mock

import lpips
import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from torch.nn import functional as F
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from conftest import SAMPLES
from n2d3_core import cli, evaluate
from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.layout import Box, Dataset, NightAndDay
from n2d3_core.errors import DataError, ModelError, SettingsError
from n2d3_core.evaluation import engine, realism, similarity
from n2d3_core.evaluation.engine import Translated
from n2d3_core.evaluation.scoring import CONTROLS, Scorer, untranslated
from n2d3_core.experiments.evaluating import find_results
from n2d3_core.experiments.training import configure_run, train
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.media.tensors import to_tensor

CPU = torch.device("cpu")


def test_the_scorer_tells_a_faithful_method_from_one_that_erases(
    tmp_path, write_pictures, monkeypatch
):
    monkeypatch.setattr(realism, "FEWEST_PICTURES", 3)
    paths = write_pictures(tmp_path, ["a.png", "b.png", "c.png"])
    boxes = {path: [Box("car", 0, 0, 24, 24), Box("bus", 0, 0, 96, 72)] for path in paths}
    data = Dataset(None, NightAndDay([*paths, tmp_path / "gone.png"], paths), boxes)
    scores = Scorer(data, ["inception", "dinov2", "objects", "lpips", "ssim"], CPU).compare(
        {"same": untranslated, "erased": lambda _, night: np.zeros_like(night)}
    )
    same, erased = ({name: e.value for name, e in row.items()} for row in scores.rows.values())
    assert [
        same[name] for name in ("fid", "fd_dinov2", "lpips", "ssim", "objects")
    ] == pytest.approx([0, 0, 0, 1, 100], abs=1e-3)
    assert min(erased["fid"], erased["fd_dinov2"]) > 100
    assert (erased["objects"], erased["lpips"] > 0.5, erased["ssim"] < 0.01) == (50, True, True)
    assert "3 results against 3 day" in scores.protocol["kid"]
    assert realism.INCEPTION in scores.protocol["kid"]
    assert scores.protocol["objects"].startswith("6 boxes")
    assert "gone.png" in scores.unreadable[0]


def test_each_picture_is_decoded_once_for_all_methods_and_metrics(
    tmp_path, write_pictures, monkeypatch
):
    monkeypatch.setattr(realism, "FEWEST_PICTURES", 2)
    monkeypatch.setattr(engine, "read_picture", read := Mock(wraps=engine.read_picture))
    paths = write_pictures(tmp_path, ["a.png", "b.png", "c.png", "d.png"])
    boxes = {path: [Box("car", 0, 0, 24, 24)] for path in paths}
    data = Dataset(None, NightAndDay(paths[:2], paths[2:]), boxes)
    assert list(Scorer(data, ["dinov2", "objects", "ssim"], CPU).compare(CONTROLS).protocol) == [
        *("fd_dinov2", "objects", "ssim")
    ]
    assert sorted(call.args[0] for call in read.call_args_list) == paths


@pytest.fixture
def walk(tmp_path):
    """Gardens Point in small: two places, their nights black, and perfect results at half size."""
    for index, name in enumerate(("gc_colosseum.jpg", "gc_mysorePalace.jpg")):
        day = Image.open(SAMPLES / "day" / name)
        versions = {
            f"walk/day_right/Image{index}.jpg": day.resize((480, 270)),
            f"walk/night_right/Image{index}.jpg": Image.new("L", (320, 180)),
            f"results/Image{index}_fake_B.png": day.resize((160, 90)),
        }
        for file, picture in versions.items():
            (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
            picture.save(tmp_path / file)
    return [str(tmp_path / "results"), "gardens-point", str(tmp_path / "walk"), "inception,sift"]


def run_command(results, dataset, root, scores, *more):
    with pytest.raises(SystemExit) as ending:
        cli.main(
            [
                "evaluate",
                results,
                f"--dataset={dataset}",
                f"--data-root={root}",
                f"--scores={scores}",
                *more,
            ]
        )
    return ending.value.code


def test_the_command_shows_both_controls_and_says_what_it_cannot_score(walk, capsys):
    assert run_command(*walk) == 0
    text = capsys.readouterr().out
    assert "need 20 held-out pictures on each side; there are 2 night and 2 day" in text
    assert "mean of 2 same-place pairs" in text
    run_command(*walk, "--json")
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert list(rows) == ["night as it is", "gamma 0.45", "results"]
    assert rows["night as it is"] == {"sift": {"value": 0, "margin": 0}}
    assert rows["results"]["sift"]["value"] > 30


def test_nothing_scored_is_a_failure(walk):
    assert "nothing could be scored" in run_command(*walk[:3], "objects")


def test_missing_results_are_refused_unless_partial(walk):
    (Path(walk[0]) / "Image1_fake_B.png").unlink()
    with pytest.raises(DataError, match=r"no result for 1 of the 2 .*Image1\.jpg"):
        evaluate(*walk)
    assert evaluate(*walk, partial=True).protocol["sift"].startswith("mean of 1 ")


def test_a_broken_result_is_left_out_of_every_row(walk, capsys):
    (Path(walk[0]) / "Image1_fake_B.png").write_text("")
    assert "Image1_fake_B.png: the file is empty" in run_command(*walk)
    assert "mean of 1 " in capsys.readouterr().out


def test_a_misspelt_score_is_refused(walk):
    with pytest.raises(SettingsError, match="Did you mean 'sift'"):
        evaluate(*walk[:3], "sfit")


def test_results_are_found_by_name_and_ambiguity_is_refused(tmp_path, write_pictures):
    nights = [
        Path("n/x/a.jpg"),
        Path("n/y/a.jpg"),
        Path("n/b.heic"),
        Path("n/c.jpg"),
        Path("n/c.png"),
    ]
    results = write_pictures(
        tmp_path / "ok", ["x/a.png", "y/A.JPG", "b.heic.jpg", "c.jpg", "c.png"]
    )
    assert list(find_results(tmp_path / "ok", nights).values()) == results
    write_pictures(tmp_path / "cut", ["fake_B/b.png", "real_A/b.jpg"])
    with pytest.raises(DataError, match="holds only the results"):
        find_results(tmp_path / "cut", [Path("n/b.jpg")])
    with pytest.raises(DataError, match="could be the result for"):
        find_results(tmp_path / "ok" / "x", nights)


def test_alderleys_held_out_frames_know_their_place(tmp_path, write_pictures):
    for side in "AB":
        write_pictures(tmp_path / f"FRAMES{side}", [f"Image{n:05d}.jpg" for n in range(1, 21)])
    (tmp_path / "framematches.csv").write_text("18,15\n19,17\n20,18\n")
    pairs = read_dataset("alderley", tmp_path).same_place
    assert [(a.stem[-2:], b.stem[-2:]) for a, b in pairs.items()] == [("19", "17"), ("20", "18")]


def brightness_segmenter(path, classes):
    """Class 10 where the normalised picture is bright, and class 0 where it is not."""
    weight = np.zeros((classes, 3, 1, 1), np.float32)
    weight[0], weight[10] = -1, 1
    shapes = {"x": [1, 3, 512, 1024], "y": [1, classes, 512, 1024]}
    x, y = ([onnx.helper.make_tensor_value_info(n, 1, shape)] for n, shape in shapes.items())
    node = onnx.helper.make_node("Conv", ["x", "w"], ["y"])
    graph = onnx.helper.make_graph([node], "g", x, y, [onnx.numpy_helper.from_array(weight, "w")])
    opset = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opset, ir_version=9), path)
    return path


def test_miou_with_the_users_cityscapes_model(tmp_path, street_set):
    results = street_set / "test_day" / "images"
    model = brightness_segmenter(tmp_path / "mine.onnx", 19)
    scores = evaluate(results, "folder", street_set, "miou", model)
    # By night all is called road: IoU 1/2 for road and 0 for sky.
    assert scores.rows["night as it is"]["miou"].value == pytest.approx(25)
    assert scores.rows["results"]["miou"].value == 100
    assert "mine.onnx at 1024x512" in scores.protocol["miou"]
    with pytest.raises(ModelError, match=r"must give logits \(1, 19"):
        evaluate(results, "folder", street_set, "miou", brightness_segmenter(model, 21))


@pytest.fixture(scope="module")
def standard(tmp_path_factory):
    """Random weights, in the published file's layout and format, and their network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "load", lambda *_, **__: {})
        patch.setattr(FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        network = FeatureExtractorInceptionV3("fid", ["2048"], "unused")
    for weight in network.parameters():
        if weight.ndim == 4:
            torch.nn.init.kaiming_normal_(weight)
    file = tmp_path_factory.mktemp("weights") / "pt_inception.pth"
    torch.save(network.state_dict(), file, _use_new_zipfile_serialization=False)
    return file, network


def test_the_standard_fid_weights_are_used_and_named(standard, night):
    file, reference = standard
    extractor, picture = realism.inception(CPU, file), np.array(night.resize((512, 256)))
    (expected,) = reference(torch.from_numpy(picture).permute(2, 0, 1)[None])
    torch.testing.assert_close(extractor.features(picture), expected, atol=1e-3, rtol=1e-3)
    assert extractor.name.startswith("FID Inception from pt_inception.pth")


def test_a_finished_run_is_scored_again_with_the_standard_weights(
    standard, tiny, tmp_path, write_pictures, monkeypatch
):
    monkeypatch.setattr(realism, "FEWEST_PICTURES", 2)
    parts = ("trainA", "trainB", "testA", "testB")
    write_pictures(tmp_path / "cut", [f"{part}/{n}.png" for part in parts for n in "ab"])
    given = tiny | {"data_root": tmp_path / "cut", "steps": 1, "scores": "inception"}
    assert realism.INCEPTION in train(**given).metrics["protocol"]["fid"]
    monkeypatch.delattr("n2d3_core.experiments.runs.fit")
    run = configure_run(**given, inception_weights=standard[0])
    assert "from pt_inception.pth" in run.train()["protocol"]["fid"]

    other = standard[1].state_dict() | {"fc.bias": torch.ones(1008)}
    torch.save(other, same_name := tmp_path / "pt_inception.pth")
    assert configure_run(**given, inception_weights=same_name).held_out != run.held_out


@pytest.mark.parametrize("name", ["no such model file", "not the FID Inception weights"])
def test_wrong_inception_weights_are_refused_before_training(tiny, tmp_path, name):
    torch.save({"weight": torch.ones(1)}, tmp_path / "not the FID Inception weights.pth")
    with pytest.raises(ModelError, match=f"pth: {name}"):
        configure_run(**tiny, inception_weights=tmp_path / f"{name}.pth")


def test_lpips_is_its_definition_at_the_papers_size(night):
    first = np.array(night.resize((512, 256)))
    second = (255 * (first / 255) ** 0.45).astype(np.uint8)
    file = Path(lpips.__file__).parent / "weights" / "v0.1" / "vgg.pth"
    heads = torch.load(file, "cpu", weights_only=False).values()
    vgg = Pretrained("vgg16.tv_in1k", features_only=True, out_indices=range(5))
    with torch.no_grad():
        layers = map(F.normalize, vgg(to_tensor(np.stack([first, second]))))
        expected = sum(
            (head * (a - b) ** 2).sum(1).mean() for head, (a, b) in zip(heads, layers, strict=True)
        )
        found = similarity.lpips(CPU).observe(Translated(Path(), first, second))
    assert found == pytest.approx(float(expected), abs=1e-4)


def test_a_weights_file_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(Trap(), tmp_path / "trap.pth")
    with pytest.raises(ModelError, match="more than plain tensors"):
        realism.inception(CPU, tmp_path / "trap.pth")
    assert not (tmp_path / "ran").exists()
