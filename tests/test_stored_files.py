"""Files that format 1's first release wrote. They must open whole for good: never remake them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from test_training import StopAt

from n2d3_core import translate
from n2d3_core.errors import SettingsError
from n2d3_core.experiments.prior_plan import plan_prior_training
from n2d3_core.experiments.prior_training import train_with_prior
from n2d3_core.experiments.translator_plan import plan_training
from n2d3_core.experiments.translator_training import train_translator
from n2d3_core.inference.models import open_network

STORED = Path(__file__).parent / "format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
PICTURE = torch.linspace(0, 1, 3 * 32 * 48).view(1, 3, 32, 48) ** 3
CPU = torch.device("cpu")


@pytest.fixture
def copied(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path / "stored")
    monkeypatch.chdir(tmp_path / "stored")


def test_each_kind_of_model_gives_what_it_gave():
    found = {
        "translator": translate(PICTURE, STORED / "translator", "cpu")[0, :, 9, 9],
        "segment": open_network("segment", STORED / "segmenter", CPU)(PICTURE)[0, :3, 4, 4],
        "classify": open_network("classify", STORED / "classifier.safetensors", CPU)(PICTURE)[0],
    }
    for name, values in found.items():
        assert values.tolist() == pytest.approx(EXPECTED[name], abs=1e-4), name


def test_a_stopped_run_resumes_and_keeps_its_default_folder(copied):
    settings = EXPECTED["translator_settings"]
    assert plan_training(**settings).run.path.name == EXPECTED["translator_folder"]
    metrics = train_translator(plan_training(**settings, run_dir="translator"), again := StopAt())
    assert (again.seen, metrics["steps"]) == ([3, 4], 4)


def test_a_segmenters_run_keeps_the_preset_that_it_began_with(copied):
    settings = EXPECTED["segmenter_settings"] | {"run_dir": "segmenter"}
    plan = plan_prior_training("segment", **settings)
    assert (plan.recipe.head, train_with_prior(plan)["steps"]) == ("published", 2)
    with pytest.raises(SettingsError, match="head: 'published' there, 'light' now"):
        train_with_prior(plan_prior_training("segment", **settings, head="light"))
