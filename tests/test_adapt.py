"""`adapt`, on small networks of each family."""

from functools import partial

import pytest
import timm
import torch
import transformers
from PIL import Image
from torch import nn
from torchvision.models import segmentation

from conftest import SAMPLES
from n2d3_book import page
from n2d3_core import adapt, darken
from n2d3_core.datasets.day_and_twin import with_twin
from n2d3_core.errors import DataError, ModelError, SettingsError
from n2d3_core.media.pretrained import create_network
from n2d3_core.understanding import adaptation
from n2d3_core.understanding.feature_taps import Responses, find_taps
from n2d3_core.understanding.model_inputs import stated_size, usual_normalisation

SMALL = {"size": (48, 64), "normalise": nn.Identity(), "device": "cpu"}


@pytest.fixture
def days(tmp_path, write_pictures):
    write_pictures(tmp_path / "day", [f"{index}.png" for index in range(12)])
    return tmp_path / "day"


@pytest.fixture
def network():
    stages = (
        nn.Sequential(nn.Conv2d(inputs, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.ReLU())
        for inputs in (3, 8, 8)
    )
    return nn.Sequential(*stages, nn.Conv2d(8, 5, 1))


def changed(before, after):
    old, new = before.state_dict(), after.state_dict()
    assert old.keys() == new.keys()
    return {name for name in old if not torch.equal(old[name], new[name])}


def test_the_gap_by_hand():
    teacher, off = torch.tensor([[0.0, 2.0], [0.0, 2.0]]), torch.tensor([[2.0], [0.0]])
    gap = adaptation.response_gap(
        Responses([teacher + 2 * off], [teacher + off]), Responses([teacher], [teacher])
    )
    assert gap.tolist() == pytest.approx([(4 + 16 / 4) / (4 / 3), 0])


def test_the_copy_answers_unseen_nights_more_as_the_model_does_by_day(tmp_path):
    photos = sorted((SAMPLES / "day").glob("*.jpg"))
    for photo in photos[::2]:
        Image.open(photo).resize((64, 64)).save(tmp_path / photo.name)
    model = create_network("resnet18.tv_in1k").eval().requires_grad_(False)
    adapted = adapt(model, tmp_path, steps=12, size=(64, 64), device="cpu")
    day, prepare = (
        torch.cat([page.load_picture(p, 64, 64) for p in photos[1::2]]),
        usual_normalisation(model),
    )
    dark, wanted = prepare(darken(day)), model(prepare(day))
    before, after = ((net(dark) - wanted).square().mean() for net in (model, adapted))
    assert after < 0.9 * before


def test_only_early_weights_of_a_copy_change_and_a_seed_repeats_them(network, days):
    network[0].requires_grad_(False)
    with torch.inference_mode():
        first, again, other = (adapt(network, days, steps=3, seed=s, **SMALL) for s in (0, 0, 1))
    weights = {
        f"{stage}.{layer}.{kind}" for stage in "01" for layer in "01" for kind in ("weight", "bias")
    }
    assert changed(network, first) == changed(first, other) == weights
    assert not changed(first, again)
    assert first.training
    assert [w.requires_grad for w in first.parameters()] == [
        w.requires_grad for w in network.parameters()
    ]


def test_training_that_does_harm_is_thrown_away(network, days, monkeypatch, caplog):
    monkeypatch.setattr(adaptation, "_RATE", 1e3)
    assert not changed(network, adapt(network, days, steps=3, **SMALL))
    assert "the model is unchanged" in caplog.text


def test_a_transformers_detector_saves_and_loads_as_before(days, tmp_path):
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5}
    config = transformers.DetrConfig(
        backbone_config=backbone, encoder_ffn_dim=8, decoder_ffn_dim=8, **sizes
    )
    model = transformers.DetrForObjectDetection(config)
    adapted = adapt(model, days, SAMPLES / "night", steps=4, **SMALL)
    adapted.save_pretrained(tmp_path / "saved")
    loaded = transformers.DetrForObjectDetection.from_pretrained(tmp_path / "saved")
    assert not changed(adapted, loaded)
    assert (names := changed(model, loaded))
    assert all("backbone" in name for name in names)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("resnet10t", ["layer3", "layer4"]),
        ("test_convnext", ["stages.2", "stages.3"]),
        ("test_vit", ["blocks.3", "blocks.5"]),
    ],
)
def test_the_late_parts_of_a_timm_backbone_are_found(name, parts):
    model = timm.create_model(name).eval()
    assert find_taps(model, torch.rand(1, 3, *stated_size(model))).parts == parts


@pytest.mark.parametrize(
    ("build", "last"),
    [
        (partial(segmentation.fcn_resnet50, weights_backbone=None), "backbone.layer4"),
        (partial(segmentation.lraspp_mobilenet_v3_large, weights_backbone=None), "backbone.16"),
        (partial(timm.create_model, "xcit_nano_12_p16_224"), "blocks.11"),
    ],
)
def test_a_backbone_that_stops_halving_early_is_read_at_its_end(build, last):
    assert find_taps(build().eval(), torch.rand(1, 3, 96, 96)).parts[-1] == last


class OneSize(nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network, self.classify = network, nn.Linear(5 * 36 * 36, 2)

    def forward(self, pictures):
        return self.classify(self.network(pictures).view(len(pictures), -1))


def test_a_model_that_views_its_maps_and_takes_one_size_is_adapted(network, days):
    model = OneSize(network)
    assert changed(model, adapt(model, days, steps=4, **SMALL | {"size": (288, 288)}))


def test_a_vit_states_the_size_that_it_was_built_for():
    assert stated_size(timm.create_model("test_vit", img_size=32)) == (32, 32)


def test_a_segformer_has_its_processors_size_and_not_its_backbones(tmp_path):
    sizes = {"hidden_sizes": [8] * 4, "depths": [1] * 4, "num_attention_heads": [1] * 4}
    config = transformers.SegformerConfig(**sizes, image_size=224, name_or_path=str(tmp_path))
    model = transformers.SegformerForSemanticSegmentation(config)
    assert stated_size(model) == (224, 224)
    transformers.SegformerImageProcessor().save_pretrained(tmp_path)
    assert stated_size(model) == (512, 512)


def test_a_processor_that_swaps_channels_is_followed(tmp_path):
    transformers.MobileViTImageProcessor().save_pretrained(tmp_path)
    model, colour = nn.Module(), torch.tensor([0.1, 0.2, 0.7]).view(1, 3, 1, 1)
    model.name_or_path = str(tmp_path)
    assert usual_normalisation(model)(colour).flatten().tolist() == pytest.approx([0.7, 0.2, 0.1])


def test_a_model_is_fed_as_its_library_says():
    white = torch.ones(1, 3, 1, 1)
    assert usual_normalisation(timm.create_model("test_vit"))(white).flatten().tolist() == [1] * 3
    detr = nn.Module()
    detr.name_or_path = "facebook/detr-resnet-50"
    assert float(usual_normalisation(detr)(white)[0, 0]) == pytest.approx((1 - 0.485) / 0.229)


def test_a_twin_takes_the_colour_of_the_nights_and_shares_its_days_window(rng):
    day = torch.rand(1, 1, 60, 80).repeat(1, 3, 1, 1)
    amber = torch.tensor([0.2, 0.1, 0.02]).view(1, 3, 1, 1)
    assert with_twin(day, None, amber, rng)[1].mean((1, 2)).tolist() == pytest.approx(
        [0.2, 0.1, 0.02], abs=0.05
    )
    window, twin = with_twin(day, 32, None, rng)
    assert torch.corrcoef(torch.stack([window[1].flatten(), twin[1].flatten()]))[0, 1] > 0.4


def test_a_broken_picture_is_named_and_passed_over(network, days, caplog):
    (days / "0.png").write_bytes(b"not a picture")
    assert changed(network, adapt(network, days, steps=2, **SMALL))
    assert "0.png" in caplog.text


def test_what_does_not_fit_is_named_before_training(network, days, write_pictures, tmp_path):
    write_pictures(tmp_path / "few", ["a.png", *(f"masks/{index}.png" for index in range(9))])
    cases = [
        (ModelError, "torch.nn.Module", {"model": "resnet18"}),
        (ModelError, "normalise=", {"normalise": None}),
        (ModelError, "cannot take pictures", {"model": nn.Conv2d(1, 1, 1)}),
        (ModelError, "no backbone", {"model": nn.Conv2d(3, 1, 1)}),
        (DataError, "holds 1", {"day": tmp_path / "few"}),
        (DataError, "night must be a folder", {"night": tmp_path / "missing"}),
        (SettingsError, "minutes", {"minutes": 0}),
        (SettingsError, "size", {"size": 640}),
    ]
    for error, message, change in cases:
        with pytest.raises(error, match=message):
            adapt(**{"model": network, "day": days, "steps": 1, **SMALL, **change})
