"""What `test_as_on_cuda` checks by pretence, on a real GPU. Nothing is downloaded."""

from functools import partial

import numpy as np
import pytest
import timm
import torch
from test_as_on_cuda import TARGETS, small_network

import n2d3_core
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.translation.step import TranslationStep
from n2d3_core.understanding.step import UniPriorStep
from n2d3_core.understanding.tasks import TASKS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = torch.device("cuda")


@pytest.fixture(autouse=True)
def random_weights(monkeypatch):
    create = partial(timm.create_model, pretrained=False)
    monkeypatch.setattr(timm, "create_model", lambda name, pretrained, **rest: create(name, **rest))


def assert_steps_without_waiting(method, batch):
    step = partial(method.step, batch, rng=torch.Generator(CUDA))
    step(0, 0.0)  # The first one sets up the libraries.
    torch.cuda.set_sync_debug_mode("error")
    try:
        terms = step(1, 0.9)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert all(term.is_cuda and term.isfinite() for term in terms.values())


@pytest.mark.parametrize("preset", PRESETS)
def test_no_translation_step_waits(preset):
    method = TranslationStep(TranslatorConfig(**PRESETS[preset]), CUDA, preset != "paper")
    assert_steps_without_waiting(method, tuple(torch.rand(2, 2, 3, 160, 160)))


@pytest.mark.parametrize("preset", ["paper", "fast"])
@pytest.mark.parametrize("task", TASKS)
def test_no_uniprior_step_waits(task, preset):
    method = UniPriorStep(small_network(task, preset), CUDA, preset != "paper")
    assert_steps_without_waiting(method, (torch.rand(4, 3, 64, 64), TARGETS[task], torch.ones(4)))


@pytest.mark.parametrize("name", ["translate", "enhance", "disentangle"])
def test_a_gpu_gives_the_pictures_of_a_cpu(name, night):
    here, there = (
        np.array(getattr(n2d3_core, name)(night, device=d), int) for d in ("cpu", "cuda")
    )
    assert np.abs(here - there).mean() < (0.01 if name == "disentangle" else 1)


def test_random_night_darkens_a_batch_where_it_is():
    days = torch.full((4, 3, 360, 480), 150, dtype=torch.uint8, device=CUDA)
    nights = n2d3_core.RandomNight(p=1)(days)
    assert (nights.device, nights.dtype) == (days.device, days.dtype)
    assert len({float(level) for level in nights.float().mean((1, 2, 3)) if level < 75}) == 4


def test_a_model_that_is_adapted_on_a_gpu_comes_back_where_it_was(tmp_path, write_pictures):
    write_pictures(tmp_path, [f"{number}.png" for number in range(12)])
    model = timm.create_model("resnet18", pretrained=False)
    adapted = n2d3_core.adapt(model, tmp_path, steps=60, size=(64, 64), device="cuda")
    assert adapted.conv1.weight.is_cpu
    assert not adapted.conv1.weight.equal(model.conv1.weight)
