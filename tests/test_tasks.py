import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest
import timm
import torch

from n2d3_core.datasets.layout import Example, LabelledSet
from n2d3_core.errors import SettingsError
from n2d3_core.evaluation import engine
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import load_network, save_network
from n2d3_core.understanding.resnet import RESNETS, ResNet
from n2d3_core.understanding.scoring import score_network
from n2d3_core.understanding.tasks import TASKS, find_task


def untrained(task):
    config = UniPriorConfig(**find_task(task).presets["fast"])
    return TaskNetwork(task, config, ["a"], pretrained=False).eval()


def test_a_misspelt_task_and_another_tasks_setting_are_refused():
    assert [find_task(name).name for name in TASKS] == list(TASKS)
    with pytest.raises(SettingsError, match="Did you mean 'segment'"):
        find_task("segmnet")
    with pytest.raises(SettingsError, match="stages is only for classify and segment, not for det"):
        find_task("detect_faces").check(UniPriorConfig(stages=3))


@pytest.mark.parametrize(("name", "stages"), [*((name, 4) for name in RESNETS), ("resnet18", 3)])
def test_our_resnet_is_timms(name, stages):
    theirs = timm.create_model(name, features_only=True, out_indices=range(1, stages + 1)).eval()
    for layer in theirs.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):  # Each block's last one starts at zero.
            torch.nn.init.uniform_(layer.weight, 0.2, 0.8)
    ours, pictures = ResNet(name, stages).eval(), torch.randn(1, 3, 40, 64)
    ours.load_state_dict(theirs.state_dict())
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert ours.channels == theirs.feature_info.channels()
    torch.testing.assert_close(ours(pictures), theirs(pictures), atol=0, rtol=0)


def test_the_input_statistics_of_a_loaded_network_are_its_files(tmp_path):
    network, pictures = untrained("classify"), torch.rand(1, 3, 40, 40)
    network.statistics.fill_(0.5)  # As some of timm's weights for these ResNets have them.
    save_network(tmp_path / "model", network, {})
    loaded = load_network(tmp_path / "model", "classify", torch.device("cpu"))
    torch.testing.assert_close(loaded(pictures), network(pictures))


def test_a_model_predicts_without_importing_timm_or_torchvision(tmp_path):
    for task in TASKS:
        save_network(tmp_path / task, untrained(task), {})
    program = f"""
import sys, torch, n2d3_core
for task in {list(TASKS)}:
    getattr(n2d3_core, task)(torch.rand(3, 40, 40), task)
print([name for name in ("timm", "torchvision", "torch._dynamo") if name in sys.modules])
"""
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert ended.stdout.strip() == b"[]", ended.stderr.decode()


def test_a_picture_is_decoded_once_for_day_night_enhancer_and_other_lights(
    tmp_path, write_pictures, monkeypatch
):
    monkeypatch.setattr(engine, "read_picture", read := Mock(wraps=engine.read_picture))
    paths = [*write_pictures(tmp_path, ["a.png", "b.png"]), tmp_path / "gone.png"]
    examples = [Example(path, ((10, 10, 50, 60),)) for path in paths]
    data = LabelledSet(["face"], [], examples, examples, synthetic_night=True)
    network = untrained("detect_faces")
    metrics = score_network(network, data, enhancer=lambda night: night)
    assert [call.args[0] for call in read.call_args_list] == paths
    assert (metrics["enhancer_gain_ap50"], len(metrics["ap50_by_light"])) == (0, 5)
    assert ["gone.png" in message for message in metrics["unreadable"]] == [True]
    faceless = [Example(path, ()) for path in paths]
    assert score_network(network, replace(data, day=faceless, night=faceless))["margins"] == {}
