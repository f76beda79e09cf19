import pytest
import torch

from n2d3_core.augment.camera import brighten, darken, dim, gain_for_mean, vary_camera
from n2d3_core.augment.lamps import find_signals
from n2d3_core.augment.night_twins import borrow_light, find_sky, make_twins
from n2d3_core.translation.losses import guidance
from n2d3_core.translation.losses.moments import MeanMatching


def painted(colour, size=(64, 96)):
    return torch.tensor(colour).view(1, 3, 1, 1).repeat(1, 1, *size)


@pytest.fixture
def street():
    """Blue sky above a brown street, with a sky-blue car in it."""
    day = painted((0.4, 0.3, 0.2))
    day[..., :16, :] = day[..., 32:40, 40:56] = torch.tensor([0.6, 0.75, 0.95]).view(3, 1, 1)
    return (day * 255).round() / 255


def test_sky_must_be_open_to_the_top(street):
    sky = find_sky(street)
    assert sky[..., :16, :].min() > 0.95
    assert sky[..., 16:, :].max() < 0.05


def test_a_twin_has_the_nights_light_and_the_days_surfaces(street, rng):
    night = painted((0.05, 0.05, 0.05))
    night[..., 48:] = 0.3
    twin = borrow_light(street, find_sky(street), night, rng)
    assert twin[..., 64:].mean() > 3 * twin[..., :32].mean()
    assert twin[..., 32:40, 50:56].mean() > 1.3 * twin[..., 48:56, 50:56].mean()
    assert twin[..., :12, :32].mean() < 0.1


def test_a_sixth_of_the_twins_are_unchanged_and_have_no_sky_to_find(street, rng):
    days = street.expand(300, -1, -1, -1)
    twins, sky = make_twins(days, torch.full_like(days, 0.1), rng)
    unchanged = (twins == days).flatten(1).all(1)
    assert float(unchanged.float().mean()) == pytest.approx(1 / 6, abs=0.06)
    assert sky[unchanged].max() == 0


def test_darkening_scales_linear_light(rng):
    dark = dim(torch.full((200, 3, 8, 8), 0.8), torch.tensor(0.1), rng)
    assert float((dark**2.2).mean()) == pytest.approx(0.1 * 0.8**2.2, rel=0.03)


def test_other_cameras_brighten_without_clipping(rng):
    ramps = torch.linspace(0, 0.99, 50).expand(100, 3, 1, 50)
    varied = vary_camera(ramps, 4.0, rng)
    assert (varied.diff(dim=3) > 0).all()
    assert ramps.mean() < varied.mean() < varied.max() < 1


def test_twin_loss_weighs_edges_above_a_shift(street):
    assert float(guidance.twin_loss(street + 0.2, street)) == pytest.approx(0.1, abs=1e-5)
    stripes = 0.2 * (-1) ** torch.arange(96)
    assert float(guidance.twin_loss(street + stripes, street)) == pytest.approx(0.5, abs=1e-5)


@pytest.mark.parametrize(("lamp", "protected"), [((0.1, 0.9, 0.6), True), ((0.9, 0.9, 0.8), False)])
def test_signal_loss_guards_coloured_lamps_alone(lamp, protected):
    night = painted((0.05, 0.05, 0.05))
    night[..., 20:24, 20:24] = torch.tensor(lamp).view(3, 1, 1)
    erased, kept = painted((0.6, 0.6, 0.6)), painted((0.6, 0.6, 0.6))
    kept[..., 16:28, 16:28] = night[..., 16:28, 16:28]
    assert guidance.signal_loss(kept, night) == 0
    assert (guidance.signal_loss(erased, night) > 0.3) == protected


def test_tone_loss_by_hand():
    assert float(
        guidance.tone_loss(painted((0.1, 0.5, 0.5)), painted((0.3, 0.4, 0.5)))
    ) == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("lamp", "protected"),
    [
        ((0.1, 0.9, 0.6), True),
        ((0.9, 0.2, 0.1), True),
        ((0.9, 0.9, 0.8), False),
        ((0.9, 0.6, 0.2), False),
    ],
)
def test_high_coloured_lamps_alone_are_signals(lamp, protected):
    night = painted((0.05, 0.05, 0.05))
    night[..., 8:12, 20:24] = night[..., 48:52, 20:24] = torch.tensor(lamp).view(3, 1, 1)
    signals = find_signals(night)
    assert signals[..., 7:13, 19:25].flatten().tolist() == pytest.approx(
        [float(protected)] * 36, abs=0.02
    )
    assert signals[..., 30:, :].max() < 0.02


def test_shot_noise_has_its_variance(rng):
    grey = torch.full((50, 3, 32, 32), 0.5 ** (1 / 2.2))
    spreads = [
        (darken(grey, torch.tensor(0.5), torch.tensor(shot), rng.manual_seed(0)) ** 2.2).var()
        for shot in (2e-4, 8e-4)
    ]
    assert float(spreads[1] / spreads[0]) == pytest.approx(4, rel=0.05)


def test_brightening_reaches_a_mean_keeps_black_and_white_and_never_darkens():
    ramps = torch.linspace(0, 1, 128).expand(2, 3, 4, -1) ** torch.tensor([8, 0.5]).view(2, 1, 1, 1)
    gains = gain_for_mean(ramps, 0.36, most=100)
    result = brighten(ramps, gains)
    assert float(result[0].mean()) == pytest.approx(0.36, abs=0.01)
    assert result[0, 0, 0, [0, -1]].tolist() == [0, 1]
    assert gains[1] == 1


def test_mean_matching_closes_the_gap_between_means_from_single_pictures():
    matching, shift = MeanMatching(3), torch.zeros(1, 3, 1, 1, requires_grad=True)
    wanted, optimiser = torch.tensor([2.0, -1, 0]).view(1, 3, 1, 1), torch.optim.SGD([shift], 0.01)
    for _ in range(1500):
        matching(wanted + torch.randn(1, 3, 2, 2), shift + torch.randn(1, 3, 2, 2)).backward()
        optimiser.step()
        optimiser.zero_grad()
    torch.testing.assert_close(shift, wanted, atol=0.3, rtol=0)
