"""The default enhancer: its camera model, its curve, and what only its trained weights can do."""

import copy
import io
from functools import partial

import cv2
import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image, ImageDraw

from conftest import SAMPLES
from n2d3_core import cli, enhance, export, translate
from n2d3_core.augment.underexposure import draw_cameras
from n2d3_core.enhancement import enhancer
from n2d3_core.enhancement.letterbox import Letterbox
from n2d3_core.enhancement.model import EnhancerModel
from n2d3_core.enhancement.steps import DenoiserStep, MeterStep
from n2d3_core.enhancement.tone_curve import PARAMETERS, apply_curve, with_more_stops
from n2d3_core.errors import SettingsError
from n2d3_core.evaluation.fidelity import mean_matched_psnr
from n2d3_core.media.pictures import read_picture, resize_picture
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.ops.srgb import to_encoded, to_linear

CPU = torch.device("cpu")
NO_CURVE = torch.zeros(1, PARAMETERS, 1, 1)


def photo(name, height=240, width=320):
    return resize_picture(read_picture(SAMPLES / "day" / f"{name}.jpg"), height, width)


def underexposed(day, stops=5, noise=1.2, coarseness=1, seed=0):
    """By another recipe than training's: a plain gamma, and noise in levels of 255."""
    height, width = day.shape[:2]
    grain = np.random.default_rng(seed).normal(
        0, noise, (height // coarseness, width // coarseness, 3)
    )
    grain = resize_picture(grain.astype(np.float32), height, width)
    return (day * 2 ** (-stops / 2.2) + grain).round().clip(0, 255).astype(np.uint8)


def as_jpeg(picture, quality):
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        cli.main(list(map(str, arguments)))
    assert not ended.value.code


def decibels(result, truth):
    return mean_matched_psnr(to_tensor(result), to_tensor(truth))


def test_srgb_by_hand_and_back():
    assert to_linear(torch.tensor([0.02, 0.5, 1])).tolist() == pytest.approx(
        [0.001548, 0.21404, 1], abs=1e-5
    )
    values = torch.linspace(-0.1, 1, 100)
    torch.testing.assert_close(to_encoded(to_linear(values)), values)


def test_a_camera_in_full_light_gives_its_picture_back_and_one_in_the_dark_has_a_toe(rng):
    pictures = torch.rand(64, 3, 8, 8).mean(1, keepdim=True).expand(-1, 3, -1, -1)
    lit, dark = (draw_cameras(pictures, torch.full((64, 1, 1, 1), x), rng) for x in (0.0, 0.8))
    torch.testing.assert_close(lit.noiseless(lit.scene(pictures)), pictures, atol=1e-5, rtol=0)
    levels = 255 * dark.expose(dark.scene(pictures), rng)
    torch.testing.assert_close(levels, levels.round(), atol=1e-4, rtol=0)
    assert levels.min() == 0 > dark.noiseless(torch.zeros_like(pictures)).median()
    assert 2 < levels.mean() < 12


def test_a_curve_of_zeros_changes_nothing_and_a_stop_doubles_the_light_of_shadows():
    pictures = torch.rand(1, 3, 9, 9)
    torch.testing.assert_close(apply_curve(pictures, NO_CURVE), pictures)
    shadow = torch.full((1, 3, 1, 1), 0.15)
    doubled = apply_curve(shadow, with_more_stops(NO_CURVE, 1))
    assert float((to_linear(doubled) / to_linear(shadow)).mean()) == pytest.approx(2, abs=0.06)


def test_each_step_lowers_its_own_loss_and_moves_only_its_own_network(rng):
    names = "street_e1", "gc_colosseum", "street_b1", "es_nasa3"
    scenes = torch.from_numpy(np.stack([photo(name, 32, 32) for name in names])).permute(0, 3, 1, 2)
    model = EnhancerModel()
    steps = MeterStep(model.meter, CPU), DenoiserStep(model.denoiser, model.meter, CPU)
    for step, other in zip(steps, (model.denoiser, model.meter), strict=True):
        before = copy.deepcopy(other.state_dict())
        losses = [step.step((scenes, scenes // 4), 0, 0, rng.manual_seed(0)) for _ in range(60)]
        assert sum(losses[-1].values()) < 0.85 * sum(losses[0].values())
        torch.testing.assert_close(other.state_dict(), before)


def grain_left(spoil):
    """How much of the difference between two noisy takes is left. It must not cost accuracy."""
    day = photo("street_e1")
    cleaned, plain = (
        [enhance(spoil(day, seed=seed), denoise=x).astype(np.float32) for seed in (0, 1)]
        for x in (1, 0)
    )
    fine = [x - cv2.GaussianBlur(x, (0, 0), 3) for x in (cleaned[0] - day, plain[0] - day)]
    assert fine[0].std() < fine[1].std()
    return np.subtract(*cleaned).std() / np.subtract(*plain).std()


def strong_grain_goes():
    return grain_left(partial(underexposed, noise=5)) < 0.35


def coarse_grain_goes():
    return grain_left(partial(underexposed, noise=6, coarseness=2)) < 0.45


def compressed_grain_goes():
    return grain_left(lambda day, seed: as_jpeg(underexposed(day, noise=6, seed=seed), 70)) < 0.6


def a_bright_grainy_picture_is_cleaned_and_a_clean_one_left():
    day = photo("gc_colosseum")
    grainy = underexposed(day, stops=0, noise=12)
    return (
        decibels(enhance(grainy), day) > decibels(grainy, day) + 2 and (enhance(day) == day).all()
    )


def a_night_street_stays_a_night_with_its_lamps_colours():
    night = resize_picture(read_picture(SAMPLES / "night" / "yokohama_negx.jpg"), 256, 256)
    night[100:106, 100:106] = 230, 40, 25
    result = enhance(night)
    red, green, _ = result[102, 102]
    return 1.2 * night.mean() < result.mean() < 90 and red > 200 and green < 90


LEARNT = [
    strong_grain_goes,
    coarse_grain_goes,
    compressed_grain_goes,
    a_bright_grainy_picture_is_cleaned_and_a_clean_one_left,
    a_night_street_stays_a_night_with_its_lamps_colours,
]


@pytest.mark.parametrize("check", LEARNT)
def test_the_shipped_weights_pass_and_untrained_ones_fail(check, monkeypatch):
    assert check()
    untrained = EnhancerModel().requires_grad_(False)
    monkeypatch.setattr(enhancer, "shipped_enhancer", lambda _: untrained)
    assert not check()


@pytest.mark.parametrize("name", ["street_pano3_yaw115", "gc_arlesAmphitheater"])
def test_a_caption_or_a_lamp_does_not_set_the_exposure(name):
    dark = underexposed(photo(name), stops=7)
    stamped, lamplit = Image.fromarray(dark), Image.fromarray(dark)
    ImageDraw.Draw(stamped).text((5, 3), "2026-11-03 02:14:55 CAM 01", fill="white", font_size=14)
    ImageDraw.Draw(lamplit).circle((200, 20), 7, "white")
    for marked in (stamped, lamplit):
        assert enhance(np.array(marked))[60:].mean() == pytest.approx(
            enhance(dark)[60:].mean(), abs=6
        )


@pytest.mark.parametrize("bars", [((48, 48), (0, 0)), ((0, 0), (64, 65))])
def test_bars_stay_black_and_do_not_set_the_exposure(bars):
    dark = underexposed(photo("street_e1"))
    result = enhance(np.pad(dark, (*bars, (0, 0))))
    inside = tuple(slice(first, -last or None) for first, last in bars)
    assert np.abs(result[inside] - enhance(dark).astype(int)).mean() < 1
    result[inside] = 0
    assert not result.any()


@pytest.mark.parametrize("bars", [((48, 48), (0, 0)), ((48, 30), (0, 0)), ((0, 0), (90, 90))])
def test_uneven_bars_or_a_caption_in_them_do_not_set_the_exposure_either(bars):
    dark = underexposed(photo("street_e1"))
    boxed = Image.fromarray(np.pad(dark, (*bars, (0, 0))))
    ImageDraw.Draw(boxed).text((5, 10), "02:14 CAM 1", fill="white", font_size=14)
    result = enhance(np.array(boxed))
    inside = tuple(slice(first, -last or None) for first, last in bars)
    assert result[inside].mean() == pytest.approx(enhance(dark).mean(), abs=10)
    assert result[-10:, -10:].mean() < 10


def test_a_lit_subject_against_black_is_not_burnt_out_and_the_black_stays():
    picture = np.zeros((160, 240, 3), np.uint8)
    picture[70:120, 115:165] = moon = photo("gc_colosseum", 50, 50)
    result = enhance(picture)
    assert result[:50].mean() < 3
    assert result[70:120, 115:165].mean() == pytest.approx(moon.mean(), abs=15)


def test_fine_texture_by_day_is_no_grain():
    day = read_picture(SAMPLES / "day" / "es_mfield4.jpg")
    assert np.array_equal(enhance(day), day)


def test_a_black_sky_is_no_bar():
    night = torch.full((1, 3, 40, 40), 0.1)
    night[:, :, :15] = 0
    assert all(map(torch.all, Letterbox.of(night)))


@pytest.mark.parametrize("size", [(2700, 50), (50, 2700)])
def test_tiles_give_the_whole_pictures_result(size, monkeypatch):
    dark = to_tensor(underexposed(photo("street_e1", *size)))
    in_tiles = enhance(dark)
    monkeypatch.setattr("n2d3_core.enhancement.model.in_tiles", lambda work, x, _: work(x))
    torch.testing.assert_close(in_tiles, enhance(dark), atol=1e-4, rtol=0)


@pytest.mark.parametrize("preset", ["learnt", "fast"])
def test_stops_move_the_exposure_by_about_that_much_light(preset):
    dark = to_tensor(underexposed(photo("street_e1")))
    darker, plain, brighter = (enhance(dark, preset, stops=x).median() for x in (-1, 0, 1))
    assert 1.5 < to_linear(plain) / to_linear(darker) < 2.5
    assert 1.5 < to_linear(brighter) / to_linear(plain) < 2.5


@pytest.mark.parametrize("method", [enhance, translate])
def test_strength_blends_the_result_in_from_python_and_from_the_command(method, night, tmp_path):
    picture = to_tensor(np.array(night))
    half = method(picture, strength="0.5")
    torch.testing.assert_close(half, (picture + method(picture)) / 2)
    night.save(source := tmp_path / "a.png")
    run(method.__name__, source, "-o", tmp_path / "b.png", "--strength", "0.5")
    assert np.array_equal(read_picture(tmp_path / "b.png"), to_array(half)[0])
    for wrong in (-0.1, 50, float("nan")):
        with pytest.raises(SettingsError, match="strength"):
            method(picture, strength=wrong)


def test_the_summary_counts_the_pictures_that_needed_no_change(tmp_path, capsys):
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(day := photo("gc_colosseum")).save(folder / "day.png")
    Image.fromarray(underexposed(day)).save(folder / "dark.png")
    run("enhance", folder, "-o", tmp_path / "out")
    assert capsys.readouterr().out == f"2 written to {tmp_path / 'out'}; 1 left as they were\n"


def test_onnx_equals_pytorch_at_any_size_with_bars_and_by_day(tmp_path):
    run("export", "--method", "enhance", "-o", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert "SICE" in session.get_modelmeta().custom_metadata_map["notice"]
    darks = [underexposed(photo("street_e1", *size)) for size in ((1, 1), (97, 161), (720, 1280))]
    for array in (*darks, np.pad(darks[1], ((20, 20), (0, 0), (0, 0))), photo("gc_colosseum")):
        picture = to_tensor(array).contiguous()
        (result,) = session.run(["day"], {"night": picture.numpy()})
        np.testing.assert_allclose(result, enhance(picture, device="cpu"), atol=1e-3)
    with pytest.raises(SettingsError, match="model names a translator"):
        export(tmp_path / "other.onnx", "runs/mine", method="enhance")
