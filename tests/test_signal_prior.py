import math

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torchvision
from scipy.ndimage import gaussian_filter
from timm.models._hub import save_for_hf

from n2d3_core import add_prior
from n2d3_core.augment.dark_twins import make_dark_twins, sensor_twins, street_twins
from n2d3_core.errors import ModelError
from n2d3_core.ops.gaussian_filters import GaussianFilters
from n2d3_core.physics.colour_model import RGB_TO_SPECTRAL
from n2d3_core.physics.signal_prior import SignalPrior, colour_order, prior_maps

MATRIX = torch.tensor(RGB_TO_SPECTRAL)


def maps(pictures, sigma=1.0):
    return prior_maps(pictures, MATRIX, torch.full((len(pictures),), sigma))


def test_the_maps_match_the_formulas_on_scipys_derivatives():
    picture = torch.rand(1, 3, 90, 150) * torch.tensor([1, 0.3, 0.5]).view(3, 1, 1)
    spectral = np.einsum("ec,chw->ehw", RGB_TO_SPECTRAL, picture[0].double().numpy())
    E, El, Ell = gaussian_filter(spectral, 1.5, truncate=6, axes=(1, 2))
    Ey, Ex = (gaussian_filter(spectral[0], 1.5, order, truncate=6) for order in ((1, 0), (0, 1)))
    expected = [
        np.arctan(El / (Ell + 1e-4)),
        np.log((El**2 + Ell**2) / (E**2 + 1e-4) + 1e-4),
        np.arctan((Ex**2 + Ey**2) / (E**2 + 1e-4)),
    ]
    inside = np.s_[:, 10:-10, 10:-10]
    actual = maps(picture, 1.5)[0, [0, 1, 5]]
    np.testing.assert_allclose(actual[inside], np.stack(expected)[inside], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("axis", [2, 3])
@pytest.mark.parametrize("length", [12, 201])
def test_slopes_are_exact_on_a_ramp_up_to_the_border(axis, length):
    filters = GaussianFilters(length, torch.tensor([0.5, 4.0]))
    ramp = (3 * torch.arange(length) / length + 5).expand(2, 1, 4, length).transpose(axis, 3)
    ones = torch.ones_like(ramp)
    torch.testing.assert_close(filters.smooth(ones, axis), ones)
    torch.testing.assert_close(filters.slope(ramp, axis), ones * 3 / length)


def test_colour_order_shares_ties():
    pixels = torch.tensor([[0.9, 0.5, 0.1], [0.7, 0.7, 0.2], [0.4, 0.4, 0.4]])
    expected = [[1, 0, -1], [0.5, 0.5, -1], [0, 0, 0]]
    assert colour_order(pixels[..., None, None]).flatten(1).tolist() == expected


@pytest.fixture
def colourful():
    patches = 0.2 + 0.8 * torch.rand(2, 3, 4, 4)
    return patches.repeat_interleave(8, 2).repeat_interleave(8, 3)


def test_no_map_changes_with_the_amount_of_light(colourful):
    change = (maps(colourful) - maps(0.3 * colourful)).abs()
    assert change[:, 2:5].mean() < 1e-3
    assert change.flatten(2).median(2).values.max() < 0.01


def test_a_soft_shadow_leaves_the_colour_maps(colourful):
    change = (maps(colourful) - maps(colourful * torch.linspace(0.4, 1, 32))).abs()
    assert change[:, :5].flatten(2).median(2).values.max() < 0.01


def test_the_maps_do_change_with_the_lights_colour(colourful):
    tinted = colourful * torch.tensor([1, 0.6, 0.2]).view(3, 1, 1)
    assert (maps(colourful) - maps(tinted))[:, :5].abs().mean() > 0.3


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("size", [(1, 1), (16, 24)])
def test_flat_pictures_give_a_flat_prior_and_finite_gradients(level, size):
    prior, pictures = SignalPrior(), torch.full((2, 3, *size), level, requires_grad=True)
    values = prior(pictures)
    (values * torch.randn_like(values)).sum().backward()
    assert values.abs().max() < 0.01
    assert all(part.grad.isfinite().all() for part in (pictures, *prior.parameters()))


def test_sigma_starts_at_one_is_bounded_and_is_each_pictures_own(colourful):
    prior = SignalPrior()
    assert prior.sigma(colourful).tolist() == [1, 1]
    torch.nn.init.normal_(prior.log_scale.weight, std=3)
    pictures = colourful * torch.tensor([1, 0.1]).view(2, 1, 1, 1)
    assert len(prior.sigma(pictures).unique()) == 2
    torch.testing.assert_close(prior(pictures)[1:], prior(pictures[1:]), atol=1e-3, rtol=1e-3)
    torch.nn.init.constant_(prior.log_scale.bias, 99)
    assert prior.sigma(pictures).tolist() == pytest.approx([2**2.5] * 2)


@pytest.mark.parametrize("stem", ["wide", "front"])
@pytest.mark.parametrize(
    "build",
    [
        lambda: timm.create_model("resnet18.tv_in1k", pretrained=True),
        lambda: timm.create_model("vit_tiny_patch16_224", img_size=64),
        lambda: timm.create_model("test_nfnet"),
        lambda: torchvision.models.vgg11().features,
    ],
    ids=["timm resnet", "timm vit", "standardised weights", "torchvision vgg"],
)
def test_a_network_with_the_prior_starts_as_it_was(build, stem):
    network, inputs = build().eval(), torch.rand(2, 3, 64, 64)
    before = network(inputs)
    after = add_prior(network, stem)(inputs)
    torch.testing.assert_close(after, before, atol=1e-4, rtol=1e-4)
    after.square().sum().backward()
    merging = next(w for w in network.parameters() if w.ndim == 4 and w.shape[1] == 9)
    assert merging.grad[:, 3:].abs().sum((0, 2, 3)).min() > 0
    with pytest.raises(ModelError, match="already"):
        add_prior(network)


def small_resnet(**options):
    return timm.create_model("test_resnet", **options).eval()


@pytest.mark.parametrize("stem", ["wide", "front"])
def test_a_network_with_the_prior_reloads_however_it_was_saved(stem, tmp_path):
    # Weights with other input statistics than those of the network that they are loaded into.
    network = add_prior(small_resnet(pretrained_cfg_overlay={"mean": (0.2, 0.3, 0.4)}), stem)
    for weight in network.conv1.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    torch.save(network.state_dict(), tmp_path / "weights.pt")
    torch.save(network, tmp_path / "whole.pt")
    safetensors.torch.save_model(network, tmp_path / "weights.safetensors")
    save_for_hf(network, tmp_path / "hub", safe_serialization=True)

    fresh = [add_prior(small_resnet(), stem) for _ in range(3)]
    fresh[0].load_state_dict(torch.load(tmp_path / "weights.pt"))
    safetensors.torch.load_model(fresh[1], tmp_path / "weights.safetensors")
    timm.models.load_checkpoint(fresh[2], str(tmp_path / "hub" / "model.safetensors"))
    inputs = torch.randn(1, 3, 32, 32)
    for loaded in (*fresh, torch.load(tmp_path / "whole.pt", weights_only=False)):
        assert torch.equal(loaded(inputs), network(inputs))

    for load in (
        lambda: small_resnet().load_state_dict(network.state_dict()),
        lambda: small_resnet(checkpoint_path=tmp_path / "weights.pt"),
        lambda: timm.create_model(f"local-dir:{tmp_path / 'hub'}", pretrained=True),
    ):
        with pytest.raises(RuntimeError, match="call_add_prior_before_loading"):
            load()
    other = add_prior(small_resnet(), "front" if stem == "wide" else "wide")
    with pytest.raises(ModelError, match=f"stem='{stem}'"):
        other.load_state_dict(network.state_dict(), strict=False)
    with pytest.raises(ModelError, match="Load them first"):
        other.load_state_dict(small_resnet().state_dict(), strict=False)


def test_the_stems_add_the_parameters_of_table_5():
    def size(network):
        return sum(weight.numel() for weight in network.parameters())

    plain = size(torchvision.models.resnet18()) + size(SignalPrior())
    added = [size(add_prior(torchvision.models.resnet18(), s)) - plain for s in ("wide", "front")]
    assert added == [6 * 64 * 7 * 7, 243]


def test_sensor_twins_have_a_hundredth_to_a_tenth_of_the_light(rng):
    twins = sensor_twins(torch.full((300, 3, 16, 16), 0.9), rng)
    light = (twins**2.2).mean((1, 2, 3)) / 0.9**2.2
    assert float(light.mean()) == pytest.approx(0.055, abs=0.006)
    assert 0.008 < light.min() < light.max() < 0.12
    assert twins.std((2, 3)).min() > 0


def test_in_a_street_twin_a_bright_red_spot_glows_and_the_rest_darkens(rng):
    day = torch.full((200, 3, 64, 64), 0.4)
    day[..., 28:36, 28:36] = torch.tensor([0.75, 0.1, 0.1]).view(3, 1, 1)
    typical = street_twins(day, rng).median(0).values
    assert typical[0, 30:34, 30:34].mean() > 0.8 > 0.3 > typical[0, :16].mean()


@pytest.mark.parametrize("share", [0, 0.5, 1])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_twins_are_pictures_that_follow_from_the_seed(rng, share, level):
    day = torch.full((4, 3, 32, 64), level)
    first, second = (make_dark_twins(day, share, rng.manual_seed(1)) for _ in range(2))
    assert torch.equal(first, second)
    assert first.shape == day.shape
    assert 0 <= first.min() <= first.max() <= 1
    assert math.isfinite(first.sum())
