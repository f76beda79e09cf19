import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from n2d3_core import Region, disentangle, translate
from n2d3_core.errors import ModelError, PictureError
from n2d3_core.inference.models import find_model
from n2d3_core.media import model_files
from n2d3_core.media.paths import BDD100K_NOTICE, SHIPPED_MODEL
from n2d3_core.media.tensors import unpack
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.translator_files import build_generator, save_translator


def test_every_kind_of_picture_gives_the_same_answer_in_its_own_kind(night, tmp_path):
    night.save(tmp_path / "night.png")
    array = np.asarray(night)
    tensor = torch.tensor(array).permute(2, 0, 1)
    expected, regions = translate(array), disentangle(array)
    assert (expected.shape, expected.dtype, regions.shape) == (
        array.shape,
        np.uint8,
        array.shape[:2],
    )
    assert set(np.unique(regions)) == set(Region)

    kinds = [
        (tmp_path / "night.png", np.asarray),
        (str(tmp_path / "night.png"), np.asarray),
        (night.convert("RGBA"), np.asarray),
        (np.asarray(night.convert("RGBA")), np.asarray),
        (array[..., ::-1].copy()[..., ::-1], np.asarray),
        (array.astype(np.uint16) * 257, lambda out: out / 257),
        (array / 255, lambda out: out * 255),
        (tensor, lambda out: out.permute(1, 2, 0).numpy()),
        (tensor[None] / 255, lambda out: out[0].permute(1, 2, 0).numpy() * 255),
    ]
    for picture, as_levels in kinds:
        result = translate(picture)
        if isinstance(picture, np.ndarray | torch.Tensor):
            assert (type(result), result.dtype) == (type(picture), picture.dtype)
        else:
            assert isinstance(result, Image.Image)
        np.testing.assert_allclose(as_levels(result).astype(float), expected, atol=1)
        assert (np.asarray(disentangle(picture)).squeeze() == regions).mean() > 0.999


def test_pil_pictures_are_turned_upright_and_deep_grey_is_not_clipped(night):
    turned = night.transpose(Image.Transpose.ROTATE_90)
    turned.getexif()[0x0112] = 6
    assert np.array_equal(translate(turned), translate(night))
    grey = night.convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert np.array_equal(translate(deep), translate(grey))


def test_a_pil_pictures_colour_profile_is_applied(night):
    profile = imagecodecs.cms_profile("adobergb")
    wide = imagecodecs.cms_transform(np.asarray(night), imagecodecs.cms_profile("srgb"), profile)
    (tagged := Image.fromarray(wide)).info["icc_profile"] = profile
    clean, *others = (unpack(picture)[0] for picture in (night, tagged, wide))
    applied, dropped = ((other - clean).abs().mean() for other in others)
    assert applied < 1 / 255 < dropped


def test_the_input_is_not_changed():
    picture = torch.rand(1, 3, 20, 20)
    copy = picture.clone()
    translate(picture)
    assert torch.equal(picture, copy)


@pytest.mark.parametrize(
    ("picture", "message"),
    [
        (np.full((8, 8, 3), 200.0), r"\[0, 1\]"),
        (np.full((8, 8, 3), np.nan), r"\[0, 1\]"),
        (np.zeros((8, 8, 3), np.int64), "ambiguous"),
        (np.zeros((3, 8, 8), np.uint8), r"\(H, W, 3\)"),
        (np.zeros((0, 8, 3), np.uint8), r"\(H, W, 3\)"),
        (torch.zeros(8, 8, 3), r"\(3, H, W\)"),
        ("nowhere.jpg", "nowhere.jpg: No such file"),
        ([1, 2], "expected a path"),
    ],
)
def test_an_ambiguous_picture_is_refused(picture, message):
    with pytest.raises(PictureError, match=message):
        translate(picture)


def test_the_shipped_model_is_small_credited_and_makes_daylight(night):
    _, settings = model_files.load_tensors(SHIPPED_MODEL, "night-to-day translator")
    assert SHIPPED_MODEL.stat().st_size <= 10**7
    assert settings["notice"].endswith(BDD100K_NOTICE.read_text(encoding="utf-8"))
    assert "SICE" in settings["notice"]
    before, after = np.asarray(night), np.asarray(translate(night))
    assert before.mean() < 60 < 85 < after.mean()
    assert (after.min(2) > 250).mean() < 0.05


def test_a_short_name_is_a_shipped_model_unless_a_path_has_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert find_model("long") == find_model(None) != find_model("fast")
    assert find_model("fast").name == "night_to_day.safetensors"
    (tmp_path / "fast").mkdir()
    assert find_model("fast") == tmp_path / "fast" / "model.safetensors"


def test_a_model_loads_by_its_path_alone_and_again_when_it_is_replaced(tmp_path):
    recipe, picture = TranslatorConfig(width=2), torch.rand(1, 3, 16, 16)
    for _ in range(2):
        generator = build_generator(recipe)
        save_translator(tmp_path / "model.safetensors", generator, recipe, {})
        for path in (tmp_path, tmp_path / "model.safetensors"):
            torch.testing.assert_close(
                translate(picture, path, "cpu"), generator(picture), atol=1e-4, rtol=0
            )


def test_a_wrong_model_file_gets_its_reason(tmp_path, night, monkeypatch):
    tensors = {"weight": torch.zeros(1)}
    (tmp_path / "cut short").write_bytes(SHIPPED_MODEL.read_bytes()[:-100])
    torch.save(tensors, tmp_path / "not a safetensors file")
    save_file(tensors, tmp_path / "not one that N2D3 wrote")
    model_files.save_tensors(tmp_path / "holds a classifier", tensors, "classifier", {})
    model_files.save_tensors(
        tmp_path / "do not fit", tensors, "night-to-day translator", {"width": 2}
    )
    with monkeypatch.context() as patch:
        patch.setattr(model_files, "FORMAT_VERSION", model_files.FORMAT_VERSION + 1)
        model_files.save_tensors(tmp_path / "Upgrade", tensors, "night-to-day translator", {})
    for path in [*tmp_path.iterdir(), tmp_path / "no such model"]:
        with pytest.raises(ModelError, match=f"{path.name}: .*{path.name}"):
            translate(night, path)


def test_help_does_not_import_torch():
    check = "import sys, n2d3_core.cli; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
