"""Ours beside the plain form of the same work, in one process. Each gives a table's rows."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import onnxruntime
import torch
from measuring import best_seconds
from plain_network import plain_forward
from torch import Tensor

from n2d3_book.cost import resnets
from n2d3_book.page import load_picture, sample_path
from n2d3_core import enhance, export, translate
from n2d3_core.enhancement.adaptation import Adaptation
from n2d3_core.enhancement.config import choose_config
from n2d3_core.ops.devices import has_fast_bfloat16, move_to, pick_device
from n2d3_core.physics.regions import disentangle_regions
from n2d3_core.translation import degnce, transport
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.discriminators import PatchGAN
from n2d3_core.translation.layers import InstanceNorm
from n2d3_core.translation.losses import adversarial
from n2d3_core.translation.resnet_generator import ResnetGenerator
from n2d3_core.translation.step import TranslationStep

Rows = dict[str, dict[str, Any]]
PHOTO = sample_path("night/yokohama_negx.jpg")


@torch.inference_mode()
def papers_generator() -> float:
    """Seconds for a frame at its full 1280 × 720 on the CPU, in eager float32."""
    generator = ResnetGenerator().eval()
    generator(torch.rand(1, 3, 64, 64))
    return best_seconds(partial(generator, torch.rand(1, 3, 720, 1280)), 1)


def runtimes() -> Rows:
    """The shipped translator on a frame in memory."""
    frame = load_picture(PHOTO, 720, 1280).contiguous()
    with tempfile.TemporaryDirectory() as folder:
        export(path := Path(folder) / "model.onnx")
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    runs = {
        "exported, in ONNX Runtime": partial(session.run, None, {"night": frame.numpy()}),
        "`translate`": partial(translate, frame, device="cpu"),
    }
    return _beside_the_first({name: best_seconds(run, 20) for name, run in runs.items()})


def enhancers() -> Rows:
    dark = load_picture(PHOTO, 400, 600) / 3
    plain = Adaptation(dark, choose_config("colie", {}))
    plain.network.forward = partial(plain_forward, plain.network)  # type: ignore[method-assign]
    times = {"CoLIE, 100 steps, plain form": best_seconds(lambda: plain.fit().result(), 1)}
    for preset in ("paper", "fast", "learnt"):
        times[f"`{preset}`"] = best_seconds(partial(enhance, dark, preset, "cpu"), 4)
    return _beside_the_first(times)


@torch.inference_mode()
def stems() -> Rows:
    """Medians of 30 passes in float32."""
    networks, rows = {n: move_to(net, torch.device("cpu")) for n, net in resnets().items()}, {}
    for batch, side in ((1, 224), (8, 224), (32, 96)):
        pictures = torch.rand(batch, 3, side, side).contiguous(memory_format=torch.channels_last)
        plain, *others = _medians_in_turns([partial(n, pictures) for n in networks.values()], 30)
        rows[f"{batch} at {side} px"] = {"ResNet-18, ms": round(1000 * plain, 1)} | {
            f"{name}, % more": round(100 * (seconds / plain - 1))
            for name, seconds in zip(list(networks)[1:], others, strict=True)
        }
    return rows


def training_step() -> Rows:
    """A step of `paper` on a crop of 256 × 256, on the best device."""
    device, rng = pick_device(), torch.Generator(pick_device())
    night, day = (
        load_picture(p, 256, 256).to(device) for p in (PHOTO, sample_path("day/street_e1.jpg"))
    )

    def finish(step: Callable[[], object]) -> None:
        step()
        if device.type != "cpu":
            torch.accelerator.synchronize()

    def ours(bfloat16: bool, compiled: bool = False) -> Callable[[], object]:
        gan = TranslationStep(TranslatorConfig(crop_width=256), device, bfloat16)
        if compiled:
            gan.compile()
        return partial(gan.step, (night, day), 0, 0, rng)

    def regions_and_transport() -> None:
        regions = disentangle_regions(night)
        for _ in range(5):
            negatives = degnce.negative_mask(
                degnce.sample_patches(regions, (256, 256), 256, rng)[1]
            )
            transport.transport_log_weights(torch.rand(negatives.shape, device=device), negatives)

    steps = {"plain eager float32": _plain_step(night, day, rng), "ours, float32": ours(False)}
    if has_fast_bfloat16(device):
        steps["ours, bfloat16"] = ours(True)
    if device.type == "cuda":
        steps["ours, bfloat16, compiled"] = ours(has_fast_bfloat16(device), True)
    works = [partial(finish, step) for step in (*steps.values(), regions_and_transport)]
    *times, part = _medians_in_turns(works, 9 if device.type == "cpu" else 41)
    alone = {"ms": round(1000 * part), "times as fast": ""}
    rows = _beside_the_first(dict(zip(steps, times, strict=True)))
    return rows | {"regions and transport alone": alone}


def _plain_step(night: Tensor, day: Tensor, rng: torch.Generator) -> Callable[[], None]:
    """The same networks and losses as one would first write them, and as CUT does."""
    night, day = night.contiguous(), day.contiguous()
    generator, discriminator = ResnetGenerator().to(night.device), PatchGAN().to(night.device)
    heads = [degnce.ProjectionHead(n).to(night.device) for n in generator.contrasted_channels]
    for network in (generator, discriminator):
        for layer in network.modules():
            if isinstance(layer, InstanceNorm):
                layer.forward = torch.nn.functional.instance_norm  # type: ignore[assignment]
    of_generator = torch.optim.Adam([w for net in (generator, *heads) for w in net.parameters()])
    of_discriminator = torch.optim.Adam(discriminator.parameters())

    def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    def step() -> None:
        fake = generator.decode(night, generator.encode(night)).pictures
        discriminator.requires_grad_(True)
        descend(
            of_discriminator,
            adversarial.discriminator_loss(discriminator([day]), discriminator([fake.detach()])),
        )
        discriminator.requires_grad_(False)
        features = generator.encode(fake), generator.encode(night)
        contrast = degnce.degnce_loss(*features, heads, disentangle_regions(night), rng)
        descend(of_generator, adversarial.generator_loss(discriminator([fake])) + contrast)

    return step


def _medians_in_turns(works: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    """Seconds for each. In turns, so that a busy moment hits all alike."""
    seconds = [[best_seconds(work, 1) for work in works] for _ in range(rounds)]
    return [statistics.median(one) for one in zip(*seconds, strict=True)]


def _beside_the_first(times: dict[str, float]) -> Rows:
    baseline = next(iter(times.values()))
    return {
        name: {"ms": round(1000 * seconds), "times as fast": round(baseline / seconds, 2)}
        for name, seconds in times.items()
    }
