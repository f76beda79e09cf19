"""Tensors as other people's training code holds them, and models that have gone wrong."""

import math
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from n2d3_core import classify, cli, detect_faces, disentangle, enhance, segment, translate
from n2d3_core.augment import camera, dark_twins, night_twins, scene_twins
from n2d3_core.errors import ModelError, PictureError, SettingsError
from n2d3_core.media.model_files import frozen, load_tensors, save_tensors
from n2d3_core.media.paths import SHIPPED_MODEL
from n2d3_core.media.tensors import to_tensor, unpack
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.resnet_generator import ResnetGenerator
from n2d3_core.translation.translator_files import build_generator, save_translator
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import save_network
from n2d3_core.understanding.tasks import TASKS, find_task

SAMPLES = Path(__file__).parents[1] / "data" / "samples"
KINDS = {
    "translate": "night-to-day translator",
    "classify": "classifier",
    "segment": "segmenter",
    "detect-faces": "face detector",
}
PAPERS_ENHANCER = {"preset": "paper", "clip_weight": 0, "side": 32, "hidden": 8}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    for task in TASKS:
        config = UniPriorConfig(**find_task(task).presets["fast"] | {"backbone": "test_resnet"})
        save_network(folder / task.replace("_", "-"), TaskNetwork(task, config, "abc", False), {})
    config = TranslatorConfig(width=4, crop_height=64, crop_width=64)
    for weight in (generator := build_generator(config)).decoder[-1].parameters():
        torch.nn.init.normal_(weight, std=0.05)
    save_translator(folder / "resnet", generator, config, {})
    return {path.name: path for path in folder.iterdir()} | {"translate": SHIPPED_MODEL}


@pytest.fixture
def functions(models):
    """Each gives a tensor."""
    faces = partial(detect_faces, model=models["detect-faces"], least_score=0)
    return {
        "translate": translate,
        "resnet": partial(translate, model=models["resnet"]),
        "enhance": enhance,
        "paper's enhance": partial(enhance, **PAPERS_ENHANCER),
        "disentangle": disentangle,
        "classify": lambda picture: torch.tensor(classify(picture, models["classify"]).probability),
        "segment": partial(segment, model=models["segment"]),
        "detect_faces": lambda picture: torch.tensor(faces(picture)),
    }


@pytest.fixture
def picture(night):
    return to_tensor(np.asarray(night))[0]


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
def test_autocast_and_half_precision_change_no_answer(functions, picture, half):
    for name, function in functions.items():
        expected = function(picture.to(half).float())
        assert expected.numel(), name
        with torch.autocast("cuda" if torch.cuda.is_available() else "cpu", half):
            assert torch.equal(function(picture.to(half).float()), expected), name
            found = function(picture.to(half))
        is_picture = expected.shape == picture.shape
        assert torch.equal(found, expected.to(half) if is_picture else expected), name


def test_bicubic_overshoot_is_clipped(functions):
    resized = F.interpolate(torch.rand(1, 3, 20, 20).round(), (57, 57), mode="bicubic")[0]
    assert resized.min() < -0.25 < 1.25 < resized.max()
    for name, function in functions.items():
        assert torch.equal(function(resized), function(resized.clamp(0, 1))), name
    squares = (torch.arange(16)[:, None] // 2 + torch.arange(16) // 2) % 2
    unpack(F.interpolate(squares[None, None].float(), (57, 57), mode="bicubic"))  # The worst case.
    array = resized.permute(1, 2, 0).numpy()
    assert np.array_equal(translate(array), translate(array.clip(0, 1)))


def test_other_ranges_are_refused_for_every_sample():
    for path in sorted(SAMPLES.glob("*/*.jpg")):
        picture = to_tensor(np.asarray(Image.open(path).convert("RGB").reduce(4)))
        for wrong in (255 * picture, 2 * picture - 1, (picture - 0.45) / 0.225):
            with pytest.raises(PictureError, match=r"\[0, 1\]"):
                unpack(wrong)
    with pytest.raises(PictureError):  # A picture of little contrast, in [-1, 1].
        unpack(torch.rand(3, 16, 16) * 0.8 - 0.4)


@pytest.mark.parametrize("name", ["translate", "resnet", "enhance", "paper's enhance"])
def test_gradients_reach_the_picture_and_leave_the_result_as_it_is(functions, picture, name):
    function = functions[name]
    with torch.inference_mode():  # The model that is loaded now is kept for the next call.
        expected = function(picture)
    assert not function(picture).requires_grad
    with torch.autocast("cpu"):
        result = function(picture.requires_grad_())
    torch.testing.assert_close(result.detach(), expected, atol=1e-3, rtol=0)
    result.mean().backward()
    assert picture.grad.isfinite().all()
    assert (picture.grad != 0).float().mean() > 0.9
    with torch.no_grad():
        assert not function(picture).requires_grad


@pytest.mark.parametrize("function", [translate, partial(enhance, steps=0, denoise=0)])
def test_a_gradient_is_the_results_slope(function, night):
    picture = 0.02 + 0.9 * to_tensor(np.asarray(night.resize((256, 256))))[0]
    # The exposure estimate reads the other pixels, so these leave its curve as it is.
    change = torch.zeros_like(picture)
    change[:, 100:140:2, 100:140:2] = 2e-3
    weights = (change > 0).float()
    (function(picture.requires_grad_()) * weights).sum().backward()
    with torch.no_grad():
        slope = ((function(picture + change) - function(picture - change)) * weights).sum() / 2
    assert float((picture.grad * change).sum()) == pytest.approx(float(slope), rel=0.02)


TWINS = {
    "sensor": lambda day, masks, rng: dark_twins.sensor_twins(day, rng),
    "street": lambda day, masks, rng: dark_twins.street_twins(rng=rng, day=day),
    "mixed": lambda day, masks, rng: dark_twins.make_dark_twins(day, 1, rng, masks),
    "brightened": lambda day, masks, rng: dark_twins.brighten_some(day, 1, rng),
    "scene": scene_twins.scene_twins,
    "night": lambda day, masks, rng: night_twins.make_twins(day, day.flip(-1), rng)[0],
    "night's sky": lambda day, masks, rng: night_twins.make_twins(day, day, rng)[1],
    "borrowed": lambda day, masks, rng: night_twins.borrow_light(
        day, night_twins.find_sky(day), day.flip(-1), rng
    ),
    "dim": lambda day, masks, rng: camera.dim(day, torch.tensor(0.1), rng),
    "camera": lambda day, masks, rng: camera.vary_camera(day, 4, rng),
    "darken": lambda day, masks, rng: camera.darken(day, *torch.tensor([0.1, 1e-3]), rng),
}


@pytest.mark.parametrize("name", TWINS)
def test_one_pictures_twin_is_that_of_a_batch_of_one(name, picture, rng):
    masks = torch.randint(19, picture.shape[1:])

    def twin(day, masks=masks):
        return TWINS[name](day, masks, rng.manual_seed(0))

    expected = twin(picture[None], masks[None])[0]
    assert expected.shape[1:] == picture.shape[1:]
    with torch.autocast("cpu"):
        assert torch.equal(twin(picture), expected)
    levels = twin((255 * picture).round().byte(), masks.byte())
    assert levels.dtype == torch.uint8
    assert (levels / 255 - expected).abs().mean() < 0.002
    assert twin(picture.half()).dtype == torch.half
    assert twin(picture - 0.01).isfinite().all()
    for wrong in (picture.permute(1, 2, 0), 255 * picture):
        with pytest.raises(PictureError):
            twin(wrong)


@pytest.mark.parametrize("command", KINDS)
@pytest.mark.parametrize(
    ("value", "message"),
    [(math.nan, "weight holds NaN"), (-math.inf, "weight holds NaN"), (3e38, "result holds NaN")],
)
def test_a_spoilt_model_is_refused_and_writes_no_picture(
    models, command, value, message, night, tmp_path
):
    tensors, settings = load_tensors(models[command], KINDS[command])
    layers = [name for name, x in tensors.items() if x.ndim == 4 and name.endswith("weight")]
    for name in layers if math.isfinite(value) else layers[-1:]:
        tensors[name] = tensors[name].float()
        tensors[name][0] = value
    save_tensors(model := tmp_path / "model.safetensors", tensors, KINDS[command], settings)
    night.save(source := tmp_path / "night.png")
    output = [] if command == "classify" else ["-o", str(tmp_path / "out")]
    with pytest.raises(SystemExit, match=message):
        cli.main([command, str(source), f"--model={model}", *output])
    assert not list(tmp_path.glob("out/*.png"))


def test_a_generator_from_any_other_file_is_checked_too():
    generator = ResnetGenerator(2)
    torch.nn.init.constant_(generator.decoder[-1].bias, math.inf)
    with pytest.raises(ModelError, match="bias holds NaN or infinity"):
        frozen(generator, torch.device("cpu"))


def test_an_enhancer_that_diverges_says_so(picture):
    with pytest.raises(SettingsError, match="lower learning_rate"):
        enhance(picture, steps=5, learning_rate=1e37)


def test_a_command_that_loads_the_compiler_ends_quietly(tmp_path):
    command = ["train-classifier", "--method=day_only", "--steps=1", "--scored-pictures=2"]
    ended = subprocess.run(
        [sys.executable, "-m", "n2d3_core", *command, f"--run-dir={tmp_path}"],
        capture_output=True,
        text=True,
    )
    assert (ended.returncode, "leaked" in ended.stderr) == (0, False)


def test_a_hub_timeout_of_for_ever_is_one_that_the_system_can_wait_for():
    script = (
        "import select, huggingface_hub.constants as hub, n2d3_core.media.pretrained;"
        "ready = select.poll(); ready.register(1); ready.poll(1000 * hub.HF_HUB_ETAG_TIMEOUT)"
    )
    settings = os.environ | {"HF_HUB_ETAG_TIMEOUT": "1500000000"}
    subprocess.run([sys.executable, "-c", script], env=settings, capture_output=True, check=True)
