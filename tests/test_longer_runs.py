"""A finished run goes on in its folder when it is given a larger budget."""

import json

import pytest
import test_stored_files
from test_stored_files import EXPECTED, PICTURE
from test_training import StopAt, as_options, assert_same_run, checkpoint_position, train

from n2d3_core import cli, configure_run, translate
from n2d3_core.errors import SettingsError
from n2d3_core.experiments.translator_run import TranslatorRun
from n2d3_core.media import atomic
from n2d3_core.media.model_files import load_tensors
from n2d3_core.training import loop
from n2d3_core.training.budget import hold_then_decay

copied = test_stored_files.copied


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def test_at_a_constant_rate_an_extended_run_ends_as_an_unbroken_one(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(TranslatorRun, "schedule", lambda *_: 1.0)
    train(tiny, steps=10)
    extended = train(tiny, more := StopAt())
    assert more.seen == [11, 12]
    assert_same_run(extended, train(tiny, run_dir=tmp_path / "unbroken"))


def test_the_schedule_follows_the_new_budget(tiny, monkeypatch):
    train(tiny, steps=2)
    factors = []
    monkeypatch.setattr(loop, "_set_learning_rates", lambda _, factor: factors.append(factor))
    train(tiny, steps=5)
    assert factors == [hold_then_decay(step / 5) for step in (2, 3, 4)]


def test_each_extension_is_recorded_and_the_earlier_results_are_kept(tiny):
    run = train(tiny, steps=2)
    before = contents(run.path)
    for steps in (3, 5, 5):
        with pytest.raises(SystemExit, match=r"^0$"):
            cli.main(["train", *as_options(tiny | {"steps": steps})])
    kept = contents(run.path / "step-0000002")
    assert kept.keys() == {"config.json", "log.jsonl", "metrics.json", "model.safetensors"}
    assert kept.items() <= before.items()
    assert [line["step"] for line in run.read_log()] == [2, 3, 5]
    assert json.loads(run.metrics.read_text())["steps"] == 5
    for stated in (run.stored_settings(), load_tensors(run.model, "night-to-day translator")[1]):
        assert stated["steps"] == 5
        assert [(e["at_step"], e["from"]["steps"]) for e in stated["extended"]] == [(2, 2), (3, 3)]


def test_an_interrupted_extension_loses_nothing(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "checkpoint_interval", lambda *_: 0)
    for steps in (2, 6):
        unbroken = train(tiny, steps=steps, run_dir=tmp_path / "unbroken")
    run = train(tiny, steps=2)
    earlier = translate(PICTURE, run.model, "cpu")
    with monkeypatch.context() as patch:  # Just before config.json changes.
        patch.setattr(atomic, "write_json", None)
        with pytest.raises(TypeError, match="not callable"):
            train(tiny, steps=6)
    for step in (3, 5):
        with pytest.raises(KeyboardInterrupt):
            train(tiny, StopAt(step), steps=6)
        assert not run.finished
        assert translate(PICTURE, run.path / "step-0000002", "cpu").equal(earlier)
    assert (run.path / "step-0000002" / "metrics.json").exists()
    assert_same_run(unbroken, train(tiny, last := StopAt(), steps=6))
    assert last.seen == [5, 6]


def test_minutes_are_a_total_and_can_follow_steps(tiny, monkeypatch):
    clock = StopAt()  # A minute passes after each step.
    monkeypatch.setattr(loop, "monotonic", lambda: 60.0 * len(clock.seen))
    train(tiny, clock, steps=3)
    for minutes in (4, 6):
        run = train(tiny, clock, steps=None, minutes=minutes)
        assert checkpoint_position(run)["seconds"] == 60 * minutes
    with pytest.raises(SettingsError, match=r"minutes: 6\.0 there, 5\.0 now"):
        train(tiny, steps=None, minutes=5)


def test_nothing_else_extends_a_run_or_changes_its_folder(tiny, tmp_path):
    run = train(tiny, steps=2)
    before = contents(run.path)
    for changes, message in [
        ({"steps": 1}, "steps: 2 there, 1 now"),
        ({"minutes": 1e-9}, "minutes: None there"),
        ({"seed": 1}, "other settings:\n  seed: 0 there, 1 now\nGive"),
    ]:
        with pytest.raises(SettingsError, match=message):
            train(tiny | changes)
    assert contents(run.path) == before

    with pytest.raises(KeyboardInterrupt):
        train(tiny, StopAt(2), run_dir=tmp_path / "unfinished")
    with pytest.raises(SettingsError, match="Once it has finished"):
        train(tiny, steps=20, run_dir=tmp_path / "unfinished")


def test_a_task_is_extended_and_scored_again(copied):
    settings = EXPECTED["segmenter_settings"] | {"backbone": "resnet18.tv_in1k"}
    settings |= {"run_dir": "new", "height": 32, "width": 64, "batch_size": 2}
    configure_run("segment", **settings).train()
    metrics = configure_run("segment", **settings | {"steps": 3}).train(False, [more := StopAt()])
    assert (more.seen, metrics["steps"]) == ([3], 3)


def test_a_run_of_format_1_is_extended_if_it_has_its_checkpoint(copied):
    settings = EXPECTED["translator_settings"] | {"run_dir": "translator"}
    train(settings)
    run = train(settings, more := StopAt(), steps=6)
    assert (more.seen, run.stored_settings()["format_version"]) == ([5, 6], 1)
    settings = EXPECTED["segmenter_settings"] | {"run_dir": "segmenter", "steps": 3}
    with pytest.raises(SettingsError, match="no checkpoint, so it cannot be extended"):
        configure_run("segment", **settings).train()
