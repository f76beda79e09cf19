"""Files that format 1's first release wrote. They must open whole for good: never remake them."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from test_training import StopAt

from n2d3_core import configure_run, train, translate
from n2d3_core.errors import SettingsError
from n2d3_core.inference.models import open_network
from n2d3_core.media.migrations import migrated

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


def test_a_stopped_run_resumes_and_keeps_its_default_folder(copied, caplog):
    settings = EXPECTED["translator_settings"]
    assert configure_run(**settings).folder.path.name == EXPECTED["translator_folder"]
    run = train(**settings, run_dir="translator", callbacks=[again := StopAt()])
    assert (again.seen, run.metrics["steps"]) == ([3, 4], 4)
    assert "has no digest of its code" in caplog.text
    assert run.folder.stored_settings()["format_version"] == 1


def test_a_segmenters_run_keeps_the_preset_that_it_began_with(copied):
    settings = EXPECTED["segmenter_settings"] | {"run_dir": "segmenter"}
    run = train("segment", **settings)
    assert (run.config.head, run.metrics["steps"]) == ("published", 2)
    with pytest.raises(SettingsError, match="head: 'published' there, 'light' now"):
        train("segment", **settings, head="light")
    run.folder.model.unlink()  # As after a start that failed.
    assert configure_run("segment", **settings).config.head == "light"


def test_a_setting_that_a_stored_run_lacks_has_a_migration():
    for task, folder in ((None, "translator"), ("segment", "segmenter")):
        stored = migrated(json.loads((STORED / folder / "config.json").read_text()))
        assert configure_run(task).record.keys() <= stored.keys()
