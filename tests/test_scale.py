"""A ResNet translates at the scale that it was trained at."""

from dataclasses import asdict

import pytest
import torch
from PIL import Image

from n2d3_core import configure_run, translate
from n2d3_core.datasets.crops import CropStream
from n2d3_core.experiments.ablations import CUT_RECIPE
from n2d3_core.media.model_files import save_tensors
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.resnet_generator import ResnetGenerator
from n2d3_core.translation.translator_files import save_translator


@pytest.fixture
def encoded(monkeypatch):
    """The sizes that the network meets."""
    sizes, encode = [], ResnetGenerator.encode

    def spy(self, crops):
        sizes.append(crops.shape[2:])
        return encode(self, crops)

    monkeypatch.setattr(ResnetGenerator, "encode", spy)
    return sizes


def test_paper_trains_at_the_size_that_the_paper_scores_and_cut_at_its_own():
    paper, cut = (configure_run(**given).config for given in ({"preset": "paper"}, CUT_RECIPE))
    assert (paper.crop_height, paper.crop_width, paper.zoom) == (256, 512, 1)
    assert (cut.crop_height, cut.crop_width, cut.zoom) == (256, 256, 286 / 256)


@pytest.mark.parametrize(
    ("size", "zoom", "scaled"),
    [((720, 1280), 1, (288, 512)), ((64, 160), 1, (256, 640)), ((720, 1280), 2, (576, 1024))],
)
def test_a_picture_is_translated_at_the_scale_of_training(tmp_path, encoded, size, zoom, scaled):
    config = TranslatorConfig(width=2, zoom=zoom)
    save_translator(model := tmp_path / "model.safetensors", ResnetGenerator(2), config, {})
    Image.new("RGB", size[::-1]).save(picture := tmp_path / "night.png")
    assert translate(picture, model, "cpu").size == size[::-1]
    stream = CropStream([picture], (config.crop_height, config.crop_width), zoom, [0])
    (((trained_on,), _),) = stream.draw(0, 1)
    assert encoded == [scaled] == [trained_on.shape[:2]]


def test_a_model_of_format_1_still_translates_at_full_size(tmp_path, encoded):
    settings = asdict(TranslatorConfig(width=2, crop_width=256, zoom=286 / 256))
    del settings["inference_size"]
    model = tmp_path / "model.safetensors"
    save_tensors(model, ResnetGenerator(2).state_dict(), "night-to-day translator", settings)
    translate(torch.rand(3, 400, 600), model, "cpu")
    assert encoded == [(400, 600)]
