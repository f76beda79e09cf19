"""Models that come from CUT, and models that go to ONNX."""

import os

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from n2d3_core import export, translate
from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.media.tensors import to_tensor
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.translator_files import build_generator, save_translator


class Sampling(nn.Module):
    """CUT's antialiased halving and doubling, from their description."""

    def __init__(self, channels, taps):
        super().__init__()
        kernel = torch.outer(*[torch.tensor(taps)] * 2)
        gain = 4 if len(taps) == 4 else 1
        self.register_buffer("filt", (gain * kernel / kernel.sum()).repeat(channels, 1, 1, 1))

    def forward(self, x):
        if self.filt.shape[2] == 3:
            return F.conv2d(F.pad(x, [1] * 4, "reflect"), self.filt, stride=2, groups=x.shape[1])
        padded = F.pad(x, [1] * 4, "replicate")
        return F.conv_transpose2d(padded, self.filt, stride=2, padding=3, groups=x.shape[1])


class Block(nn.Module):
    def __init__(self, n):
        super().__init__()
        first, second = (
            [nn.ReflectionPad2d(1), nn.Conv2d(n, n, 3), nn.InstanceNorm2d(n)] for _ in range(2)
        )
        self.conv_block = nn.Sequential(*first, nn.ReLU(), *second)

    def forward(self, x):
        return x + self.conv_block(x)


def cuts_generator(n=4):
    def stage(inputs, outputs, size=3, padding=1):
        return [nn.Conv2d(inputs, outputs, size, 1, padding), nn.InstanceNorm2d(outputs), nn.ReLU()]

    layers = [nn.ReflectionPad2d(3), *stage(3, n, 7, 0)]
    for width in (n, 2 * n):
        layers += [*stage(width, 2 * width), Sampling(2 * width, [1.0, 2, 1])]
    layers += [Block(4 * n) for _ in range(9)]
    for width in (4 * n, 2 * n):
        layers += [Sampling(width, [1.0, 3, 3, 1]), *stage(width, width // 2)]
    layers += [nn.ReflectionPad2d(3), nn.Conv2d(n, 3, 7), nn.Tanh()]
    return nn.ModuleDict({"model": nn.Sequential(*layers)})


@pytest.mark.parametrize(("prefix", "zipped"), [("", True), ("module.", True), ("", False)])
def test_a_cut_generator_gives_its_own_output(tmp_path, prefix, zipped):
    original, picture = cuts_generator(), torch.rand(1, 3, 36, 52)
    file = tmp_path / "latest_net_G.pth"
    torch.save(original.state_dict(prefix=prefix), file, _use_new_zipfile_serialization=zipped)
    expected = (original["model"](2 * picture - 1) + 1) / 2
    torch.testing.assert_close(translate(picture, file, "cpu"), expected, atol=1e-4, rtol=0)
    assert expected.std() > 0.05


def test_a_pth_file_runs_no_code_and_a_foreign_one_is_named(tmp_path, night):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model.1.weight": MakesAFolder()}, tmp_path / "more than plain tensors.pth")
    torch.save(nn.Linear(1, 1).state_dict(), tmp_path / "not a CUT generator.pth")
    torch.save(cuts_generator().state_dict(), cut := tmp_path / "cut short.pth")
    cut.write_bytes(cut.read_bytes()[:5000])
    for path in [*tmp_path.iterdir(), tmp_path / "no such model.pth"]:
        with pytest.raises(ModelError, match=f"{path.name}: .*{path.stem}"):
            translate(night, path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", [None, "net_G.pth", "paper.safetensors"])
def test_onnx_equals_pytorch_at_any_size(tmp_path, night, name):
    shipped, model = not name, name and tmp_path / name
    if name == "net_G.pth":
        torch.save(cuts_generator().state_dict(), model)
    elif name:
        save_translator(
            model, build_generator(TranslatorConfig(width=4)), TranslatorConfig(width=4), {}
        )
    export(tmp_path / "model.onnx", model)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.get_inputs()[0].shape == [1, 3, "height", "width"]
    assert ("notice" in session.get_modelmeta().custom_metadata_map) == shipped
    sizes = [(161, 97), (360, 640), (2000, 17), (1280, 720), (2100, 1100)]
    for size in sizes + [(1, 1)] * shipped:
        picture = to_tensor(np.array(night.resize(size))).contiguous()
        (day,) = session.run(["day"], {"night": picture.numpy()})
        np.testing.assert_allclose(day, translate(picture, model, "cpu"), atol=1e-3, err_msg=size)


def test_export_cannot_replace_a_model_file(tmp_path):
    with pytest.raises(SettingsError, match=r"must end in \.onnx"):
        export(tmp_path / "model.safetensors")
