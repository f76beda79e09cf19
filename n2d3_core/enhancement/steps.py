"""How the meter and the denoiser learn, from well-lit pictures alone and with no real pairs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.camera import in_eight_bits, vary_camera
from n2d3_core.augment.draws import uniform
from n2d3_core.augment.jpeg import compress
from n2d3_core.augment.underexposure import Camera, draw_cameras
from n2d3_core.enhancement.denoiser import Denoiser
from n2d3_core.enhancement.meter import Meter
from n2d3_core.enhancement.tone_curve import BLACK_LEVELS, apply_curve, with_more_stops
from n2d3_core.ops.devices import move_to, send
from n2d3_core.ops.muon import Muon
from n2d3_core.ops.resizing import mean_level
from n2d3_core.ops.srgb import to_encoded, to_linear

_LEARNING_RATE = 2e-3
_LIT_SHARE = 0.15
_WELL_METERED = 0.5
_BRIGHT_NIGHT, _MOST_NIGHT_STOPS = 0.3, 3.5


class _Step:
    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.device, self.networks = device, move_to(nn.ModuleDict({"own": network}), device)
        weights = list(network.parameters())
        hidden = [w for w in weights if w.ndim > 1 and min(w.shape[:2]) >= 16]
        others = [w for w in weights if not any(w is h for h in hidden)]
        self.optimisers: dict[str, torch.optim.Optimizer] = {
            "hidden": Muon(hidden, _LEARNING_RATE),
            "others": torch.optim.Adam(others, _LEARNING_RATE, fused=True),
        }

    def _descend(self, **terms: Tensor) -> dict[str, Tensor]:
        torch.stack(list(terms.values())).sum().backward()
        for optimiser in self.optimisers.values():
            optimiser.step()
            optimiser.zero_grad()
        return {name: term.detach() for name, term in terms.items()}


class MeterStep(_Step):
    def __init__(self, meter: Meter, device: torch.device) -> None:
        super().__init__(meter, device)
        self.meter = meter

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """`batch` holds samples of well-lit scenes and of night streets, in uint8."""
        scenes, nights = (send(part, self.device).contiguous() / 255 for part in batch)
        darkened = _darkened(scenes, rng)
        streets = _streets(nights[: len(nights) // 4], rng)
        seen, clean, truth, needed = map(torch.cat, zip(darkened, streets, strict=True))
        curve, need = self.meter(_with_distractions(seen, rng))
        return self._descend(
            tone=F.l1_loss(apply_curve(clean, curve), truth),
            need=0.02 * F.binary_cross_entropy_with_logits(need, needed.float()),
        )


class DenoiserStep(_Step):
    """The answer is the noiseless picture under the same curve: tone is the meter's job."""

    def __init__(self, denoiser: Denoiser, meter: Meter, device: torch.device) -> None:
        super().__init__(denoiser, device)
        self.denoiser, self.meter = denoiser, move_to(meter, device)

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """`batch` holds square crops of well-lit scenes, in uint8."""
        crops = send(batch[0], self.device).contiguous() / 255
        darkness, kind, saved, quality, shadow = uniform(crops, 5, rng).split(1, 1)
        camera = draw_cameras(crops, darkness**0.6 * (kind > 0.2), rng)
        scene = camera.scene(crops)
        noisy, clean = camera.expose(scene, rng), camera.without_tint().noiseless(scene)
        noisy = torch.where(saved < 0.45, compress(noisy, 100 - 65 * quality**1.5), noisy)
        noisy, clean = (torch.where(kind < 0.1, crops, x) for x in (in_eight_bits(noisy), clean))
        with torch.no_grad():
            # A crop may be a shadow, which the whole picture's curve would leave darker.
            curve = self.meter(noisy[..., ::2, ::2])[0] * (kind > 0.2)
            curve = with_more_stops(curve, -curve[:, :1].clamp(0, 3) * shadow**2)
            shown = apply_curve(noisy, curve).clamp(0, 1)
            curve[:, BLACK_LEVELS] = curve[:, BLACK_LEVELS].mean(1, keepdim=True)
            truth = apply_curve(clean, curve).clamp(0, 1)
        result = self.denoiser(shown, curve[:, :1])
        return self._descend(
            pixels=F.l1_loss(result, truth), structure=0.1 * _unlike(result, truth)
        )


def _darkened(scenes: Tensor, rng: torch.Generator) -> tuple[Tensor, ...]:
    """As seen, without noise, and well exposed; and whether it needs a curve."""
    darkness, kind, saturation, contrast, bright = uniform(scenes, 5, rng).split(1, 1)
    lit = kind < _LIT_SHARE
    scenes = scenes.mean(1, keepdim=True).lerp(scenes, 0.6 + 0.6 * saturation).clamp(0, 1)
    # A picture of one deep colour is dark in two channels, and still well lit.
    dye = uniform(scenes, 3, rng) ** 2
    scenes = torch.where(kind < 0.03, scenes**0.6 * dye / dye.amax(1, keepdim=True), scenes)
    camera = draw_cameras(scenes, (0.08 + 0.92 * darkness**0.75) * ~lit, rng)
    # What burnt out in the photograph may have been far brighter than white.
    burnt = ((scenes.amin(1, keepdim=True) - 0.88) / 0.12).clamp(min=0)
    scene = camera.scene(scenes) * (1 + 12 * bright**3 * burnt)
    scene = scene * torch.where(lit, 1, _good_exposure(scene, camera))
    truth = camera.develop(scene[..., ::2, ::2])
    truth = truth + 0.4 * contrast * ~lit * truth * (1 - truth) * (2 * truth - 1)
    truth = truth.mean(1, keepdim=True).lerp(truth, camera.colourful)
    thinned = scene[..., ::2, ::2]
    return camera.expose(scene, rng), camera.noiseless(thinned), truth, ~lit


def _good_exposure(scene: Tensor, camera: Camera) -> Tensor:
    """The gain that a camera would choose: mostly by the mean, and a little by the highlights."""
    gain = torch.ones_like(camera.shoulder)
    for _ in range(3):
        grey = camera.develop(scene[..., ::3, ::3] * gain).mean(1).flatten(1)
        metered = 0.8 * grey.mean(1) + 0.2 * grey.quantile(0.98, 1)
        gain = gain * (_WELL_METERED / (metered.view_as(gain) + 1e-3)) ** 2.4
    return gain


def _streets(nights: Tensor, rng: torch.Generator) -> tuple[Tensor, ...]:
    """A night street is not underexposed: its sky is black. It gets a lift that keeps each hue."""
    nights = in_eight_bits(vary_camera(nights, 5, rng))
    stops = (1.7 * torch.log2(_BRIGHT_NIGHT / (mean_level(nights) + 1e-3))).clamp(
        0, _MOST_NIGHT_STOPS
    )
    linear, gain = to_linear(nights), 2**stops
    truth = to_encoded(gain * linear / (1 + (gain - 1) * linear.amax(1, keepdim=True)))
    return nights, nights[..., ::2, ::2], truth[..., ::2, ::2], stops > 0.2


def _with_distractions(samples: Tensor, rng: torch.Generator) -> Tensor:
    """Some get a burnt-in caption, and some a lamp. Neither changes the right curve."""
    side = torch.linspace(0, 1, samples.shape[2], device=samples.device)
    kind, x, y, width, height, ink = uniform(samples, 6, rng).split(1, 1)
    across, down = (side - x).abs(), (side[:, None] - y).abs()
    at_an_edge = (side[:, None] - (0.2 * y - 0.1) % 1).abs()
    box = (across < 0.1 + 0.4 * width) & (at_an_edge < 0.01 + 0.04 * height)
    strokes = torch.rand(box.shape, generator=rng, device=samples.device) / (0.2 + 0.6 * ink)
    caption = box * (2 - 2 * strokes).clamp(0, 1)
    lamp = (2 / (1 + (across**2 + down**2) / (0.008 + 0.03 * width) ** 2) ** 2).clamp(max=1)
    return samples.lerp(samples.new_ones(()), (kind < 0.25) * caption + (kind > 0.88) * lamp)


def _unlike(result: Tensor, truth: Tensor) -> Tensor:
    """SSIM's term for structure, which keeps faint textures that L1 would smooth away."""
    maps = torch.cat([result, truth, result**2 + truth**2, result * truth], 1)
    own, true, squares, product = F.avg_pool2d(maps, 6, 3).chunk(4, 1)
    likeness = (2 * (product - own * true) + 9e-4) / (squares - own**2 - true**2 + 9e-4)
    return 1 - likeness.mean()
