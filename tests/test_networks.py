import pytest
import torch
from torch.nn import functional as F

from n2d3_core.errors import ModelError
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.ops.devices import pick_device
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.translation.discriminators import PatchGAN
from n2d3_core.translation.layers import BlurDownsample, InstanceNorm
from n2d3_core.translation.relighting_generator import RelightingGenerator
from n2d3_core.translation.resnet_generator import ResnetGenerator
from n2d3_core.translation.step import TranslationStep
from n2d3_core.translation.translator_files import build_generator


def size_of(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_papers_networks_have_cuts_size_and_layers():
    generator = ResnetGenerator()
    assert (size_of(generator), size_of(PatchGAN())) == (11_378_179, 2_764_737)
    layers = [tuple(layer.shape[1:]) for layer in generator.encode(torch.rand(1, 3, 32, 32))]
    assert layers == [(3, 32, 32), (128, 32, 32), (256, 16, 16), (256, 8, 8), (256, 8, 8)]
    assert PatchGAN(2)([torch.rand(1, 3, 256, 256)])[0].shape == (1, 1, 30, 30)


def test_blur_downsampling_by_hand():
    row = torch.tensor([0.0, 4, 8, 0]).expand(1, 1, 2, 4)
    assert BlurDownsample(1)(row).flatten().tolist() == [2, 5]


def test_bilinear_doubling_is_the_1331_filter():
    maps, taps = torch.rand(1, 1, 5, 7), torch.tensor([1.0, 3, 3, 1]) / 4
    padded = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    filtered = F.conv_transpose2d(padded, taps.outer(taps)[None, None], stride=2, padding=3)
    torch.testing.assert_close(ResnetGenerator(2).decoder[4](maps), filtered)


@pytest.fixture(params=["resnet9", "relighting"])
def generator(request):
    network = ResnetGenerator(4) if request.param == "resnet9" else RelightingGenerator(4, 64 * 96)
    for weight in network.parameters():
        torch.nn.init.normal_(weight, std=0.1)
    return network.requires_grad_(False)


@pytest.mark.parametrize("size", [(1, 1), (8, 8), (17, 2000), (259, 641), (301, 3)])
def test_any_size_in_the_same_size_out(generator, size):
    pictures = torch.stack([torch.rand(3, *size), torch.zeros(3, *size), torch.ones(3, *size)])
    result = generator(pictures)
    assert result.shape == pictures.shape
    assert 0 <= result.min() <= result.max() <= 1


def test_inference_is_the_function_that_was_trained(generator):
    crops = 0.4 + 0.1 * torch.rand(2, 3, 64, 96)  # Bright enough, and without lamps.
    trained = generator.decode(crops, generator.encode(crops)).pictures.clamp(0, 1)
    torch.testing.assert_close(generator(crops), trained, atol=2e-3, rtol=0)
    torch.testing.assert_close(generator(crops[:1]), generator(crops)[:1], atol=1e-4, rtol=0)


def test_a_dark_result_is_brought_up_to_a_clearly_lit_mean():
    generator = RelightingGenerator(4, 64 * 96).requires_grad_(False)
    pictures = 0.02 * torch.rand(1, 3, 64, 96)
    assert generator.decode(pictures, generator.encode(pictures)).pictures.mean() < 0.33
    assert float(generator(pictures).mean()) == pytest.approx(0.36, abs=0.015)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_step_trains_every_network_on_the_best_device(preset):
    config = TranslatorConfig(
        **PRESETS[preset] | {"width": 4, "critic_width": 4, "weight_decay": 0}
    )
    side = round(64 * config.shrink)
    device = pick_device()
    gan, rng = TranslationStep(config, device, bfloat16=False), torch.Generator(device)
    before = {name: weight.clone() for name, weight in gan.networks.named_parameters()}
    for index in range(4):
        gan.step(tuple(torch.rand(2, 1, 3, side, side)), index, index / 4, rng)
    still = [
        name
        for name, weight in gan.networks.named_parameters()
        if torch.equal(weight, before[name])
    ]
    assert [name for name in still if "bias" not in name] == []


def test_the_ema_follows_the_generator_and_at_decay_0_is_not_kept(rng):
    with_ema, without = (
        TranslationStep(
            TranslatorConfig(width=2, critic_width=2, averaging=decay), torch.device("cpu"), False
        )
        for decay in (0.75, 0)
    )
    start = with_ema.generator.decoder[-1].weight.clone()
    with_ema.step(tuple(torch.rand(2, 1, 3, 64, 64)), 1000, 0, rng)
    ema, latest = (net.decoder[-1].weight for net in (with_ema.averaged, with_ema.generator))
    torch.testing.assert_close(ema, 0.75 * start + 0.25 * latest, atol=1e-7, rtol=0)

    assert without.averaged is without.generator
    assert not [name for name in without.networks.state_dict() if "averaged" in name]
    without.networks.load_state_dict(with_ema.networks.state_dict())  # As stored checkpoints are.
    assert torch.equal(without.averaged.decoder[-1].weight, latest)


def test_a_network_that_cannot_be_had_is_named():
    with pytest.raises(ModelError, match=r"(?s)resnet18.no_such_weights.*offline"):
        Pretrained("resnet18.no_such_weights")


@pytest.mark.parametrize("name", ["no_such_network", "hf-hub:some/one", "local-dir:/resnet18"])
def test_only_timms_own_networks_are_built(name):
    with pytest.raises(ModelError, match="not the name of a timm network"):
        Pretrained(name)


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("preset", PRESETS)
def test_the_layout_that_trains_gives_the_gradients_of_the_plain_one(preset, batch):
    config = TranslatorConfig(**PRESETS[preset] | {"width": 4})
    networks = torch.nn.ModuleList([build_generator(config), PatchGAN(4)])
    for weight in networks.parameters():  # Heads that start silent would pass no gradient.
        weight.data += 0.02 * torch.randn_like(weight)
    pictures = torch.rand(batch, 3, 64, 64)

    def gradients(layout):
        generator, discriminator = networks.to(memory_format=layout)
        crops = pictures.to(memory_format=layout)
        result = generator.decode(crops, generator.encode(crops)).pictures
        loss = discriminator([result])[0].square().mean() + (result * crops).mean()
        found = torch.autograd.grad(loss, [w for w in networks.parameters() if w.ndim > 1])
        return torch.cat([gradient.flatten() for gradient in found])

    ours = gradients(torch.channels_last)
    plain = gradients(torch.contiguous_format)
    assert (ours - plain).norm() < 0.02 * plain.norm()


@pytest.mark.parametrize("early", [True, False])
def test_the_day_gate_cannot_close_early_in_a_run(early):
    generator, crops = RelightingGenerator(4, 64 * 64), 0.1 * torch.rand(1, 3, 64, 64)
    F.mse_loss(generator.decode(crops, generator.encode(crops), early).pictures, crops).backward()
    learning = generator.coarse_head.weight.grad.flatten(1).any(1)
    assert learning[:11].tolist() == [True] * 10 + [not early]


@pytest.mark.parametrize("batch", [1, 3])
def test_instance_norm_and_its_gradient_follow_the_formula(batch):
    maps = (
        torch.randn(batch, 5, 6, 7).contiguous(memory_format=torch.channels_last).requires_grad_()
    )
    variance, mean = torch.var_mean(maps, (2, 3), correction=0, keepdim=True)
    ours, plain = InstanceNorm()(maps), (maps - mean) / (variance + 1e-5).sqrt()
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(InstanceNorm()(maps.detach()), plain)
    slope = torch.randn_like(maps)
    torch.testing.assert_close(*(torch.autograd.grad(x, maps, slope) for x in (ours, plain)))
