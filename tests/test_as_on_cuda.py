"""Every step and predictor keeps to one device, and no step waits for it."""

import json

import pytest
import torch
from live_kernel import code_cells
from pretend_gpu import GPU, GpuGenerator, pretend_gpu

import n2d3_core
from n2d3_book.page.explorer import Explorer
from n2d3_core.enhancement import config as enhancer
from n2d3_core.enhancement.adaptation import Adaptation
from n2d3_core.enhancement.losses.clip import load_scorer
from n2d3_core.training.losses import Loss
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.translation.step import TranslationStep
from n2d3_core.translation.translator_files import build_generator, save_translator
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import save_network
from n2d3_core.understanding.step import UniPriorStep
from n2d3_core.understanding.tasks import FAST, TASKS, find_task

CLASSES = [str(number) for number in range(19)]
TARGETS = {
    "classify": torch.zeros(4).long(),
    "segment": torch.zeros(4, 64, 64).long(),
    "detect_faces": torch.tensor([0.2, 0.2, 0.6, 0.7]).repeat(4, 3, 1),
}


def syncs_in_steps(build, batch, moments=((0, 0.0),)):
    with pretend_gpu() as watch:
        method = build()
        watch.syncs.clear()
        for index, spent in moments:
            terms = method.step(batch, index, spent, GpuGenerator())
            assert {term.device for term in terms.values()} == {GPU}
    return watch.syncs


def syncs_in_translation(settings, *losses, moments=((0, 0.0),)):
    config, batch = TranslatorConfig(**settings), tuple(torch.rand(2, 1, 3, 64, 64))
    return syncs_in_steps(lambda: TranslationStep(config, GPU, False, losses), batch, moments)


def small_network(task, preset):
    small = {"backbone": "resnet18.tv_in1k", "teacher": FAST["teacher"], "height": 64, "width": 64}
    config = UniPriorConfig(**{**find_task(task).presets[preset], **small})
    return TaskNetwork(task, config, CLASSES, pretrained=False)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_translation_step_waits(preset):
    scene, close_up, late = (0, 0.0), (1, 0.0), (200, 0.9)
    settings = PRESETS[preset] | {"identity_weight": 1.0}
    assert syncs_in_translation(settings, moments=(scene, close_up, late)) == []


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("task", TASKS)
def test_no_uniprior_step_waits(task, preset):
    batch = torch.rand(4, 3, 64, 64), TARGETS[task], torch.ones(4)
    assert (
        syncs_in_steps(lambda: UniPriorStep(small_network(task, preset), GPU, False), batch) == []
    )


@pytest.mark.parametrize("preset", enhancer.PRESETS)
def test_no_step_of_test_time_adaptation_waits(preset):
    config = enhancer.EnhancerConfig(**enhancer.PRESETS[preset] | {"steps": 1})
    if config.clip_weight:
        load_scorer(GPU)
    with pretend_gpu() as watch:
        adaptation = Adaptation(torch.rand(1, 3, 40, 60, device=GPU), config)
        watch.syncs.clear()
        adaptation.fit()
    assert watch.syncs == []


@pytest.mark.parametrize("name", ["translate", "resnet", "enhance", "disentangle", *TASKS])
def test_each_predictor_keeps_to_the_gpu(name, tmp_path, night):
    settings = {}
    if name == "resnet":
        name, settings["model"], config = "translate", tmp_path / "model", TranslatorConfig(width=2)
        save_translator(settings["model"], build_generator(config), config, {})
    elif name in TASKS:
        settings["model"] = tmp_path / "model"
        save_network(settings["model"], small_network(name, "fast"), {})
    with pretend_gpu() as watch:
        getattr(n2d3_core, name)(night, **settings)
    assert watch.operations > 50


@pytest.mark.parametrize(("chapter", "count"), [("translate", None), ("enhance", 4)])
def test_a_chapter_shows_and_saves_a_picture_from_the_gpu(
    chapter, count, tmp_path, night, monkeypatch
):
    # The pretence reaches neither other threads nor inference mode.
    monkeypatch.setattr(torch, "inference_mode", lambda on=True: torch.set_grad_enabled(not on))
    monkeypatch.setattr("n2d3_core.inference.runner.map_ahead", lambda f, items, _: map(f, items))
    monkeypatch.setattr(Explorer, "show", lambda explorer: explorer.save.click())
    night.save(photo := tmp_path / "a.png")
    cells = code_cells(chapter, inputs=str(photo), output=str(tmp_path / "out"))[:count]
    with pretend_gpu() as watch:
        exec("\n".join(cells), {})
    assert watch.operations > 50
    assert sorted(path.name for path in tmp_path.glob("out/*.png")) == ["a-1.png", "a.png"]


def test_the_training_chapter_runs_on_the_gpu(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("n2d3_core.training.loading.count_workers", lambda _: 0)
    generator = torch.Generator
    monkeypatch.setattr(
        torch, "Generator", lambda d="cpu": GpuGenerator() if d == GPU else generator(d)
    )
    cells = code_cells("train", **tiny | {"device": "auto", "steps": 1})
    with pretend_gpu():
        exec("\n".join(cells), {})
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["device"] == GPU.type


@pytest.mark.parametrize(
    "waits",
    [
        lambda x: x * float(x.detach().max()),
        lambda x: x[x > 0.5],
        lambda x: x[:, [0, 2]],
        lambda x: x[torch.arange(1)],
        lambda x: x * x.new_tensor([2.0]),
        lambda x: x * torch.ones(1).to(x),
        lambda x: x * x.detach().cpu().max(),
    ],
    ids=["item", "mask", "list", "CPU indices", "numbers", "upload", "download"],
)
def test_a_loss_that_waits_is_caught(waits):
    loss = Loss("waits", 1.0, lambda outputs: waits(outputs.night).mean())
    assert syncs_in_translation(PRESETS["fast"] | {"critic": "patchgan", "late_share": 0}, loss)


def test_a_loss_on_two_devices_is_caught():
    loss = Loss("mixed", 1.0, lambda outputs: (outputs.translated * torch.ones(3, 1, 1)).mean())
    with pytest.raises(RuntimeError, match="on the CPU and on the GPU"):
        syncs_in_translation({}, loss)
