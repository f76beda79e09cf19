import math
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from test_commands import n2d3

from benchmarks.plain_network import plain_forward
from conftest import SAMPLES
from n2d3_book.restoration import plain_control, psnr
from n2d3_core import enhance
from n2d3_core.enhancement.adaptation import Adaptation
from n2d3_core.enhancement.config import EnhancerConfig, choose_config
from n2d3_core.enhancement.denoising import noise_level
from n2d3_core.enhancement.losses import clip, visual
from n2d3_core.enhancement.network import ImplicitNetwork
from n2d3_core.enhancement.prompts import LOW_LIGHT, NORMAL_LIGHT
from n2d3_core.enhancement.tone_curve import PARAMETERS, with_more_stops
from n2d3_core.enhancement.upsampling import fit_to_guide, follow_guide
from n2d3_core.errors import SettingsError
from n2d3_core.media.pictures import list_pictures, read_picture, resize_picture
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.resizing import resize

# The published presets, on a small square and without the download.
PRESETS = {
    "learnt": {"preset": "learnt", "steps": 2},
    "fast": {"preset": "fast"},
    "paper": {"preset": "paper", "side": 32, "clip_weight": 0},
    "colie": {"preset": "colie", "side": 32, "steps": 5},
}


@pytest.fixture(params=PRESETS)
def settings(request):
    return PRESETS[request.param]


@pytest.fixture(params=["learnt", "fast"], name="enhance")
def one_of_ours(request):
    return partial(enhance, preset=request.param)


@pytest.fixture(scope="module")
def day():
    return to_tensor(resize_picture(read_picture(SAMPLES / "day" / "street_e1.jpg"), 120, 160))


@pytest.fixture
def dark(day):
    return (255 * (0.1 * day + 0.004 * torch.randn_like(day)).clamp(0, 1)).round() / 255


def test_the_structured_network_is_the_plain_one_in_values_and_gradients():
    value = torch.rand(70, 48).double()
    network = ImplicitNetwork(32).double()
    outputs = [network(value), plain_forward(network, value)]
    torch.testing.assert_close(*outputs, atol=1e-6, rtol=0)
    gradients = [
        torch.autograd.grad((output * value).sum(), list(network.parameters()))
        for output in outputs
    ]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-4)
    assert outputs[0].std() > 0.005


def test_the_exposure_curve_is_eq_5():
    level, a, b = torch.linspace(0, 1, 11), 0.5, 0.3
    printed = b / a * level**2 + (1 - b - b / a) * level + b
    torch.testing.assert_close(visual.exposure_curve(level, a, b), printed)
    assert (printed.diff() > 0).all()


def test_the_visual_losses_by_hand():
    ramp = (0.01 * torch.arange(32.0)[:, None] + 0.02 * torch.arange(32.0)).double()
    assert float(visual.smoothness_loss(ramp)) == pytest.approx(0.03**2)
    assert float(visual.colie_smoothness_loss(ramp)) == pytest.approx(2 * 0.0005)
    assert float(visual.spatial_loss(ramp + 0.2, ramp)) == pytest.approx(0.04)
    assert float(visual.light_effect_loss(torch.full((4, 4), 0.9))) == 0.5
    assert float(visual.colie_exposure_loss(torch.full((32, 32), 0.49))) == pytest.approx(0.04)
    black = torch.zeros(32, 32, requires_grad=True)
    loss = visual.exposure_loss(black, 0.5, 0.3)
    loss.backward()
    assert (loss.item(), float(black.grad.sum())) == pytest.approx((0.09, -0.6))


def test_the_clip_losses_by_hand():
    assert float(clip.intermediate_loss(torch.full((1000,), 0.2), 100)) == pytest.approx(
        -math.log(1000)
    )
    assert float(clip.intermediate_loss(torch.eye(1000)[0], 100)) == pytest.approx(0, abs=1e-6)
    assert float(clip.push_pull_loss(torch.tensor([0.3, 0.5, 0.1, 0.1]))) == pytest.approx(-0.3)


def test_the_prompts_are_500_a_side_and_distinct():
    assert (len(NORMAL_LIGHT), len(LOW_LIGHT), len({*NORMAL_LIGHT, *LOW_LIGHT})) == (500, 500, 1000)


def test_clip_tells_day_from_night_and_steers_the_network(day, dark):
    scorer = clip.load_scorer(torch.device("cpu"))
    by_day, by_night = (clip.push_pull_loss(scorer.cosines(x)) for x in (day, dark))
    assert by_day < 0 < by_night
    assert scorer.logit_scale == pytest.approx(100, abs=0.1)
    results = [
        enhance(dark, "paper", side=32, steps=1, learning_rate=1e-4, **changes)
        for changes in ({"clip_weight": 0}, {}, {"clip_loss": "push_pull", "clip_weight": 100})
    ]
    assert len(torch.cat(results).unique(dim=0)) == 3


def test_shortened_prompts_embed_as_whole_ones():
    import open_clip

    model = open_clip.CLIP(
        8, {"layers": 1, "width": 64}, {"layers": 2, "width": 16, "heads": 2}
    ).eval()
    tokens = open_clip.tokenize(NORMAL_LIGHT[::100])
    whole = model.encode_text(tokens, normalize=True)
    torch.testing.assert_close(clip._embed(model, tokens), whole)


def test_paper_is_the_supplements_config_and_without_steps_a_fixed_curve(dark):
    config = choose_config("paper", {})
    assert config == EnhancerConfig(steps=5, learning_rate=1e-5, side=256, hidden=256, denoise=0)
    weights = [loss.weight for loss in Adaptation(dark, config).losses]
    assert weights == [1, 20, 10, 1, 0.01, 1, 0.1]
    expected = dark / (dark.amax(1, keepdim=True) + 0.5)
    torch.testing.assert_close(
        enhance(dark, "paper", steps=0, side=64), expected, atol=0.02, rtol=0
    )


def test_steps_lower_the_objective(dark, settings):
    changes = {name: value for name, value in settings.items() if name != "preset"}
    curve = torch.zeros(1, PARAMETERS, 1, 1) if settings["preset"] == "learnt" else None
    curve = curve if curve is None else with_more_stops(curve, 4)
    adaptation = Adaptation(dark, choose_config(settings["preset"], changes), curve)
    before = adaptation.objective()
    assert adaptation.fit().objective() < before


def test_a_picture_gives_one_result_in_any_batch_order_or_gradient_mode(day, dark, settings):
    alone, state = enhance(dark, **settings), torch.get_rng_state()
    with torch.inference_mode():
        batch = enhance(torch.cat([day, dark, day.flip(3)]), **settings)
    assert torch.equal(batch[1:2], alone)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (17, 900), (301, 5)])
def test_any_size_and_black_and_white_stay_finite(size, settings):
    pictures = torch.stack(
        [0.1 * torch.rand(3, *size), torch.zeros(3, *size), torch.ones(3, *size)]
    )
    result = enhance(pictures, **settings)
    assert result.shape == pictures.shape
    assert 0 <= result.min() <= result.max() <= 1


def test_ours_bring_back_the_scene_and_remove_noise(day, dark, enhance):
    result = enhance(dark)
    assert 0.38 < result.mean() < 0.5
    assert torch.stack([result.flatten(), day.flatten()]).corrcoef()[0, 1] > 0.95
    assert psnr(day + 0.1, day) == pytest.approx(20, abs=1e-3)
    flat = (0.04 + 0.006 * torch.randn(1, 3, 96, 96)).clamp(0, 1)
    assert enhance(flat).std() < 0.7 * min(
        enhance(flat, denoise=0).std(), 1.5 * plain_control(flat).std()
    )


def test_well_lit_pictures_come_back_nearly_unchanged(enhance):
    pictures = [
        resize_picture(read_picture(path), 96, 128) for path in list_pictures(SAMPLES / "day")
    ]
    assert np.mean([np.abs(enhance(p).astype(float) - p).mean() for p in pictures]) < 2


@pytest.mark.parametrize("colour", [(200, 20, 20), (0, 0, 0)])
def test_a_vivid_picture_is_not_taken_for_dark_and_black_stays_black(colour, enhance):
    picture = np.full((8, 8, 3), colour, np.uint8)
    assert np.array_equal(enhance(picture), picture)


def test_one_hot_pixel_hardly_moves_the_mean(dark, settings):
    hot = dark.clone()
    hot[..., 0, 0] = 1
    assert abs(enhance(hot, **settings).mean() - enhance(dark, **settings).mean()) < 0.5 / 255


@pytest.mark.parametrize(("preset", "lift"), [("fast", 2.5), ("learnt", 2)])
def test_a_lamp_does_not_swell(preset, lift):
    rows = torch.arange(-64.0, 64)
    lamp = (
        (0.06 + 1.5 / (1 + (rows[:, None] ** 2 + rows**2) / 60)).clamp(max=1).expand(1, 3, -1, -1)
    )
    result = enhance(lamp, preset)
    assert result.median() > lift * lamp.median()
    assert (result > 0.95).sum() < 1.5 * (lamp > 0.95).sum()


def test_fast_leaves_what_lamps_light_at_its_level_and_colour():
    scene = torch.full((1, 3, 128, 192), 0.03)
    scene[..., 20:60, 20:60] = torch.tensor([0.6, 0.15, 0.1]).view(3, 1, 1)
    scene[..., 36:44, 36:44] = 1
    result = enhance(scene, "fast")
    assert result[..., 100, 150].mean() > 0.2
    assert result[0, :, 30, 30].tolist() == pytest.approx([0.6, 0.15, 0.1], abs=0.13)


def test_sixteen_bits_keep_their_shadows(tmp_path):
    ramp = (
        np.linspace(0, 250, 200).astype(np.uint16)[None].repeat(20, 0)
    )  # All below one level of 255.
    cv2.imwrite(str(tmp_path / "deep.png"), ramp)
    assert n2d3("enhance", tmp_path / "deep.png", "-o", tmp_path / "out").returncode == 0
    result = read_picture(tmp_path / "out" / "deep.png")
    assert len(np.unique(result[10, :, 0])) > 190
    assert int(result[10, -1, 0]) - int(result[10, 0, 0]) > 65535 / 4


def test_the_command_and_python_agree_and_a_bad_file_is_named(tmp_path, night):
    night.save(tmp_path / "a.png")
    (tmp_path / "b.png").touch()
    ended = n2d3("enhance", tmp_path, "-o", tmp_path / "out", "--steps", "2")
    assert (ended.returncode, "b.png: the file is empty" in ended.stderr) == (1, True)
    assert np.array_equal(Image.open(tmp_path / "out" / "a.png"), enhance(night, steps=2))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"step": 1}, "Did you mean 'steps'"),
        ({"side": 20}, "multiple of 16"),
    ],
)
def test_settings_that_cannot_work_are_refused(dark, given, message):
    with pytest.raises(SettingsError, match=message):
        enhance(dark, **given)


def test_noise_is_measured_past_a_scenes_own_edges():
    scene = np.zeros((200, 200), np.float32)
    scene[51:, 75:] = 1
    noise = np.random.default_rng(0).normal(0, 0.03, scene.shape)
    assert (noise_level(scene), noise_level(scene + noise)) == pytest.approx((0, 0.03), abs=0.002)


def test_guided_upsampling_takes_the_guides_edge():
    guide = torch.zeros(1, 1, 64, 64)
    guide[..., 29:] = 1
    small = torch.nn.functional.avg_pool2d(guide, 8)
    torch.testing.assert_close(
        follow_guide(resize(fit_to_guide(3 * small, small, 1e-6), (64, 64)), guide),
        3 * guide,
        atol=0.01,
        rtol=0,
    )


@pytest.mark.parametrize(("preset", "decay"), [("fast", 0), ("colie", 3e-4)])
def test_the_steps_are_those_of_pytorchs_adam(preset, decay):
    picture, config = torch.rand(1, 3, 32, 32) / 8, choose_config(preset, {"steps": 5, "side": 64})
    ours, reference = Adaptation(picture, config).fit(), Adaptation(picture, config)
    optimiser = torch.optim.Adam(
        reference.network.parameters(), config.learning_rate, weight_decay=decay
    )
    for _ in range(config.steps):
        optimiser.zero_grad()
        reference.objective().backward()
        optimiser.step()
    assert ours.network.last.weight.abs().max() > 4 * config.learning_rate
    torch.testing.assert_close(
        ours.network.state_dict(), reference.network.state_dict(), atol=1e-6, rtol=1.3e-6
    )
