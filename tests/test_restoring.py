"""The parts of the `long` preset: its generator, night pairs, views and losses."""

import hashlib
import io
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.fft import dctn
from torch.nn import functional as F

from conftest import SAMPLES
from n2d3_core import configure_run, train, translate
from n2d3_core.augment.jpeg import compress
from n2d3_core.augment.lamps import glaring_lamps
from n2d3_core.augment.night_pairs import make_pairs, sky_matte
from n2d3_core.errors import SettingsError
from n2d3_core.media.model_files import load_tensors
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.dct import dct_basis
from n2d3_core.ops.muon import Muon
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.translation.detail_filter import DetailFilter
from n2d3_core.translation.losses import features, guidance
from n2d3_core.translation.restoring_generator import RestoringGenerator
from n2d3_core.translation.sources import make_sources
from n2d3_core.translation.views import RandomViews


@pytest.fixture(scope="module")
def street():
    return Image.open(SAMPLES / "day" / "street_e1.jpg").resize((203, 117))


@pytest.fixture
def tiny_long(tiny):
    """`long`, without the parts that download a network."""
    frozen = {"content_weight": 0, "perceptual_weight": 0, "shrink": 2, "batch_size": 2}
    return tiny | frozen | {"preset": "long", "warm_up": 0.5, "steps": 20}


@pytest.mark.parametrize("side", [4, 8])
def test_the_basis_is_scipys(side):
    block = torch.rand(side, side)
    expected = dctn(block.numpy(), norm="ortho").ravel()
    np.testing.assert_allclose(dct_basis(side) @ block.flatten(), expected, atol=1e-5)


@pytest.mark.parametrize("quality", [20, 50, 80])
def test_compression_loses_what_libjpeg_loses(street, quality):
    street.save(file := io.BytesIO(), "JPEG", quality=quality)
    original, saved = (to_tensor(np.array(picture)) for picture in (street, Image.open(file)))
    ours = compress(original, torch.full((1, 1, 1, 1), float(quality)))
    assert (ours - saved).abs().mean() < 0.35 * (original - saved).abs().mean()


def test_open_gates_pass_all_detail_in_brightness_and_closed_ones_none():
    detail, context = torch.rand(2, 1, 8, 12).expand(-1, 3, -1, -1), torch.rand(2, 16, 2, 3)
    gain = torch.ones(2, 1, 2, 3)
    gain[..., 2] = 0
    passed = DetailFilter()(detail, context, gain)
    torch.testing.assert_close(passed[..., :8], detail[..., :8])
    assert not passed[..., 8:].any()


@pytest.mark.parametrize("size", [(1, 1), (37, 51), (117, 203), (700, 90)])
def test_an_untrained_generator_changes_no_grey_picture(size):
    grey = torch.rand(1, 1, *size).expand(-1, 3, -1, -1)
    torch.testing.assert_close(RestoringGenerator(4, 64 * 96, 2)(grey), grey, atol=3e-3, rtol=0)


def test_a_translation_is_what_training_saw():
    generator, crops = RestoringGenerator(4, 64 * 96, 8), torch.rand(2, 3, 512, 768)
    for weight in generator.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    trained = generator.decode(crops, generator.encode(crops)).pictures.clamp(0, 1)
    with torch.no_grad():
        torch.testing.assert_close(generator(crops), trained, atol=1e-4, rtol=0)
    assert (trained - crops).abs().mean() > 0.02


def test_the_matte_leaves_no_fringe_where_sky_meets_a_wall():
    day = torch.tensor([0.6, 0.75, 0.95]).view(1, 3, 1, 1).repeat(1, 1, 256, 256)
    day[..., 128:] = day[..., 100:, :] = 0.15
    day = F.avg_pool2d(day, 5, 1, 2, count_include_pad=False)  # A lens blurs the edge.
    left = day * (1 - sky_matte(day))
    assert left[..., :90, :120].max() < 0.01
    assert left[..., :90, :].max() < 0.3
    assert left[..., 140:].min() == pytest.approx(0.15)


def test_a_lamps_glare_reaches_further_than_the_core_that_stays(rng):
    glare, cores, cover = glaring_lamps(torch.zeros(16, 3, 180, 320), rng)
    assert (glare.amax(1) > 0.01).sum() > 10 * (cover > 0).sum() > 0
    assert glare.amax(1, keepdim=True)[cover == 1].min() > 0.3
    assert 0 <= cores.min() <= cores.max() <= 1


def test_most_pairs_are_dark_and_some_are_unchanged(street, rng):
    days = to_tensor(np.array(street))[..., :96, :128].expand(200, -1, -1, -1)
    twins, truth, _ = make_pairs(days, torch.full_like(days, 0.1), rng)
    unchanged = (twins == truth).flatten(1).all(1)
    assert float(unchanged.float().mean()) == pytest.approx(0.15, abs=0.06)
    assert twins[~unchanged].mean() < 0.5 * days.mean()
    assert (truth - days).abs().mean((1, 2, 3)).max() < 0.03


def test_bars_are_the_same_in_every_crop_and_scenes_never_count_as_days(rng):
    night, day, scene = (torch.full((200, 3, 64, 64), level) for level in (0.2, 0.5, 0.8))
    sources = make_sources(TranslatorConfig(**PRESETS["long"]), [night, day, scene], rng)
    bars = sources.bars.expand_as(day)
    assert 5 < bars.flatten(1).any(1).sum() < 35
    for part in (sources.night, sources.twin, sources.truth):
        assert torch.equal(part[bars], sources.day[bars])
    assert sources.day[bars].max() <= 16 / 255
    assert (sources.day[~bars] == 0.5).all()
    assert 60 < (sources.truth[..., 32, 32].mean(1) > 0.7).sum() < 100


def test_views_of_pictures_and_of_their_maps_show_the_same_places(rng):
    ramps = torch.stack(torch.meshgrid(*[torch.linspace(0, 1, 256)] * 2, indexing="ij"))
    pictures = torch.cat([ramps, ramps[:1]]).expand(40, -1, -1, -1)
    views = RandomViews(pictures, 2, rng)
    seen, maps = views(pictures), views.of_maps(F.avg_pool2d(pictures, 8), 16)
    inner = np.s_[..., 1:-1, 1:-1]
    torch.testing.assert_close(maps[inner], F.avg_pool2d(seen, 16)[inner], atol=0.01, rtol=0)
    zooms = 2 * (seen[:, 1, 64, 96] - seen[:, 1, 64, 32])
    assert 12 < (zooms > 0.99).sum() < 28
    assert 0.44 < zooms.min() < 0.6


def test_content_ignores_a_shift_that_all_tokens_share_and_not_a_move():
    tokens, weights = torch.randn(2, 64, 4, 6), torch.ones(2, 1, 4, 6)
    shifted = 2 * tokens + torch.randn(64, 1, 1)
    assert features.content_loss([shifted], [tokens], weights) == pytest.approx(0, abs=1e-6)
    assert features.content_loss([tokens.flip(3)], [tokens], weights) == pytest.approx(1, abs=0.1)
    assert features.content_loss([-tokens], [tokens], weights / 4) == pytest.approx(0.5)


def test_a_blank_place_has_no_say():
    picture = torch.zeros(1, 3, 16, 32)
    picture[..., 24:] = 0.6
    assert features.visibility(picture, 16).flatten().tolist() == pytest.approx([0, 0.99], abs=0.01)


def test_a_greyed_line_costs_more_than_as_many_pixels_of_a_greyed_field():
    yellow, line = torch.tensor([0.9, 0.7, 0.2]).view(1, 3, 1, 1), torch.full((1, 3, 64, 64), 0.6)
    line[..., 30:32] = yellow
    grey, field = torch.full_like(line, 0.6), yellow.expand_as(line)
    assert guidance.colour_loss(grey, field) == pytest.approx(0.8 / 3, abs=1e-4)
    assert guidance.colour_loss(grey, line) > 5 * 0.8 / 3 / 32


def test_bands_tell_a_dark_sky_over_a_bright_road_from_a_day():
    day = torch.linspace(1, 0, 8).view(8, 1).expand(1, 3, 8, 8)
    assert guidance.tone_loss(day.flip(2), day) == pytest.approx(0, abs=1e-6)
    assert guidance.tone_loss(day.flip(2), day, bands=2) == pytest.approx(4 / 7)


def test_a_long_run_warms_up_and_records_its_scenes(tiny_long, tmp_path, write_pictures, night):
    write_pictures(tmp_path / "rooms", ["a.png", "b.png"], brightness=200)
    run = train(**tiny_long, scenes=tmp_path / "rooms")
    warming, judged = run.folder.read_log()
    assert judged.keys() - warming.keys() == {"discriminator", "adversarial", "degnce", "identity"}
    assert np.mean(translate(night, run.folder.model)) > np.mean(night) + 5
    with pytest.raises(SettingsError, match="scene_pictures: '2 files"):
        train(**tiny_long)


def test_the_script_that_makes_the_shipped_model_runs_to_its_end(
    tiny_long, tmp_path, monkeypatch, night
):
    monkeypatch.syspath_prepend(SAMPLES.parents[1] / "benchmarks")
    import train_translator as script

    small = {name: x for name, x in tiny_long.items() if name not in ("run_dir", "warm_up")}
    for name, stage in script.STAGES.items():
        monkeypatch.setitem(script.STAGES, name, stage | small | {"steps": 2})
    script.main(SAMPLES / "day", tmp_path / "data", made := tmp_path / "made")
    settings = load_tensors(made / "model.safetensors", "night-to-day translator")[1]
    first = hashlib.sha256((made / "first" / "model.safetensors").read_bytes()).hexdigest()
    assert settings["start_from"] == f"SHA-256 {first[:12]}"
    assert "SICE" in settings["notice"]
    assert translate(night, made / "model.safetensors").size == night.size


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"twin_weight": 0}, "A warm_up learns from twins"),
        ({"scenes": "no such rooms"}, "scenes .*no such rooms"),
        ({"late_critic": "resnet50.tv_in1k, resnet18.tv_in1k"}, "scores the results"),
        ({"critic": "vit_base_patch32_clip_224.openai"}, "scores the results"),
    ],
)
def test_settings_that_cannot_work_are_refused(tiny_long, settings, message):
    with pytest.raises(SettingsError, match=message):
        configure_run(**tiny_long | settings)


@pytest.mark.parametrize("shape", [(8, 5, 3, 3), (24, 6), (6, 24)])
def test_muon_steps_as_pytorchs_does_on_matrices(shape):
    torch.manual_seed(0)
    kernels = [torch.zeros(shape) for _ in range(2)]
    matrices = [kernel.flatten(1).clone() for kernel in kernels]
    theirs = torch.optim.Muon(matrices, 0.1, 0, 0.7, False, adjust_lr_fn="match_rms_adamw")
    ours = Muon(kernels, 0.1)
    for _ in range(3):
        for kernel, matrix in zip(kernels, matrices, strict=True):
            kernel.grad = torch.randn(shape)
            matrix.grad = kernel.grad.flatten(1)
        ours.step()
        theirs.step()
    for kernel, matrix in zip(kernels, matrices, strict=True):
        assert (kernel.flatten(1) - matrix).norm() < 0.05 * matrix.norm()


def test_a_step_of_any_preset_leaves_the_codes_digest_as_it_was():
    """In a fresh process, since PyTorch changes a class only when it is first used."""
    script = """
import timm, torch
from n2d3_core.training.code_digests import digest
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.translation.step import TranslationStep
create, before = timm.create_model, digest(TranslationStep)
timm.create_model = lambda name, pretrained, **rest: create(name, **rest)
for settings in PRESETS.values():
    config = TranslatorConfig(**settings | {"width": 4})
    step = TranslationStep(config, torch.device("cpu"), False)
    step.step(tuple(torch.rand(2, 1, 3, 96, 96)), 0, 0.9, torch.Generator())
    assert digest(TranslationStep) == before, settings
"""
    subprocess.run([sys.executable, "-c", script], check=True)
