import json
import multiprocessing
import subprocess
import sys
import time
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from n2d3_core import Loss, cli, configure_run
from n2d3_core.errors import DataError, SettingsError, TrainingError
from n2d3_core.experiments import configuring
from n2d3_core.experiments.translator_run import TranslatorRun
from n2d3_core.media.model_files import load_tensors
from n2d3_core.media.paths import SHIPPED_TRANSLATORS
from n2d3_core.training import loading, loop, run_folder
from n2d3_core.training.budget import Budget, hold_then_decay
from n2d3_core.translation import step as gan


class StopAt:
    def __init__(self, step=None):
        self.step, self.seen = step, []

    def __call__(self, run, status):
        self.seen.append(status.step)
        if status.step == self.step:
            raise KeyboardInterrupt


def train(settings, callback=None, **changes):
    run = configure_run(**settings | changes)
    run.train(callbacks=[callback] if callback else [])
    return run.folder


def as_options(settings):
    return [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]


def checkpoint_position(run):
    return load_tensors(run.checkpoint, "training checkpoint")[1]


def assert_same_run(first, second):
    for file in ("model", "checkpoint"):
        torch.testing.assert_close(
            *(load_file(getattr(run, file)) for run in (first, second)), rtol=0, atol=0
        )
    timeless = (
        [line | {"seconds": 0, "seconds_left": 0} for line in run.read_log()]
        for run in (first, second)
    )
    assert next(timeless) == next(timeless)


def test_a_run_folder_holds_what_the_manual_says(tiny):
    run = train(tiny)
    assert json.loads(run.config.read_text())["width"] == 4
    assert [line["step"] for line in run.read_log()] == [10, 12]
    assert {"discriminator", "adversarial", "degnce", "identity", "twin"} < run.read_log()[0].keys()
    assert run.newest_sheet() == run.sheet(12)
    metrics = json.loads(run.metrics.read_text())
    assert metrics["steps"] == 12
    assert "kid" not in metrics
    assert "held-out" in metrics["not_scored"]["inception"]


def test_a_run_with_enough_test_pictures_is_scored_beside_the_control(
    tiny, tmp_path, write_pictures
):
    for part in ("trainA", "trainB", "testA", "testB"):
        write_pictures(
            tmp_path / "cut" / part, [f"{n}.png" for n in range(22)], 60 if "A" in part else 255
        )
    settings = tiny | {"data_root": tmp_path / "cut"}
    train(settings, scored_pictures=0).checkpoint.unlink()
    metrics = configure_run(**settings, scored_pictures=20).train(callbacks=[again := StopAt()])
    assert again.seen == []
    assert metrics["protocol"]["fid"].startswith("20 results against 20 day pictures")
    assert 0 < metrics["fid"] != metrics["rows"]["night as it is"]["fid"]["value"]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"preset": "paper", "batch_size": 2},
        {"critic": "resnet50.tv_in1k", "late_share": 0.5, "precision": "float32"},
        {"preset": "long", "batch_size": 2, "content_weight": 0, "perceptual_weight": 0},
    ],
    ids=["fast", "paper", "frozen critic", "long"],
)
def test_an_interrupted_run_ends_as_an_unbroken_one(tiny, changes, tmp_path, monkeypatch):
    unbroken = train(tiny | changes, run_dir=tmp_path / "unbroken")
    monkeypatch.setattr(loop, "checkpoint_interval", lambda *_: 0)
    for step in (4, 10):  # Step 10 is logged, but not saved.
        with pytest.raises(KeyboardInterrupt):
            train(tiny | changes, StopAt(step))
    torch.manual_seed(99)
    resumed = train(tiny | changes, last := StopAt())
    assert last.seen == [10, 11, 12]
    assert_same_run(unbroken, resumed)


def test_kill_9_loses_nothing(tiny, tmp_path):
    settings = tiny | {"steps": 60}
    run = configure_run(**settings).folder
    script = (
        "from n2d3_core.training import loop; loop.checkpoint_interval = lambda *_: 0.2\n"
        "from n2d3_core.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "train", *as_options(settings)]
    for lines in (2, 4):
        process = subprocess.Popen(command)
        while process.poll() is None and not (
            run.log.exists() and run.log.read_text().count("\n") >= lines
        ):
            time.sleep(0.01)
        process.kill()
        process.wait()
        assert 0 < checkpoint_position(run)["step"] < 60
    subprocess.run(command, check=True)
    assert_same_run(run, train(settings, run_dir=tmp_path / "unbroken"))
    assert run.loss_curves.exists()


def test_minutes_carry_over(tiny, monkeypatch):
    class OneMinuteSteps(StopAt):
        now = 0.0

        def __call__(self, run, status):
            OneMinuteSteps.now += 60
            super().__call__(run, status)

    monkeypatch.setattr(loop, "monotonic", lambda: OneMinuteSteps.now)
    settings = tiny | {"steps": None, "minutes": 7}
    with pytest.raises(KeyboardInterrupt):
        train(settings, OneMinuteSteps(6))
    OneMinuteSteps.now += 1e6  # Time spent stopped does not count.
    run = train(settings, resumed := OneMinuteSteps())
    assert resumed.seen == [6, 7, 8, 9]
    assert checkpoint_position(run)["seconds"] == 7 * 60


def test_a_finished_run_is_left_alone(tiny):
    written = train(tiny).model.stat().st_mtime_ns
    assert train(tiny, again := StopAt()).model.stat().st_mtime_ns == written
    assert again.seen == []


def test_other_settings_or_pictures_are_refused_by_name(tiny, tmp_path, write_pictures):
    train(tiny, steps=2)
    with pytest.raises(SettingsError, match=r"steps: 2 there, 1 now\n  seed: 0 there, 5 now\nGive"):
        train(tiny, steps=1, seed=5)
    write_pictures(tmp_path / "data" / "night", ["b.png"], brightness=90)
    with pytest.raises(SettingsError, match="night_pictures"):
        train(tiny, steps=2)


def test_two_runs_cannot_share_a_folder(tiny, monkeypatch):
    monkeypatch.setattr(run_folder, "_LOCK_PATIENCE_SECONDS", 0)
    run = configure_run(**tiny)
    with run.folder.claim(run.record, run.code), pytest.raises(TrainingError, match="Another run"):
        train(tiny)


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_another_programs_folder_is_not_overwritten(tiny, tmp_path, file):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / file).write_text("{}")
    with pytest.raises(TrainingError, match="another run_dir"):
        train(tiny)
    assert (tmp_path / "run" / file).read_text() == "{}"


def test_the_default_folder_is_named_after_the_settings(tiny):
    folders = [
        configure_run(**tiny | {"run_dir": None, "seed": seed}).folder.path for seed in (0, 0, 1)
    ]
    assert folders[0] == folders[1] != folders[2]
    assert folders[0].name.startswith("folder-fast-")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda loss: loss * torch.nan, "Step 5: the adversarial loss is nan"),
        (lambda loss: (loss - loss.detach()).sqrt(), r"Step 5: generator\S+ is not finite"),
    ],
    ids=["loss", "gradient alone"],
)
def test_a_value_that_is_not_finite_stops_the_run(tiny, monkeypatch, spoil, message):
    watcher, sound = StopAt(), gan.generator_loss
    monkeypatch.setattr(loop, "checkpoint_interval", lambda *_: 0)
    monkeypatch.setattr(
        gan, "generator_loss", lambda s: spoil(sound(s)) if len(watcher.seen) == 4 else sound(s)
    )
    run = configure_run(**tiny)
    with pytest.raises(TrainingError, match=message):
        run.train(callbacks=[watcher])
    assert checkpoint_position(run.folder)["step"] == 4
    for file in (run.folder.checkpoint, run.folder.model):
        assert all(tensor.isfinite().all() for tensor in load_file(file).values())


def test_the_schedule_fits_either_budget():
    assert [hold_then_decay(spent) for spent in (0, 0.5, 0.75, 1)] == [1, 1, 0.5**0.9, 0]
    assert Budget(steps=200).spent(50, 1e9) == Budget(minutes=2).spent(10**9, 30) == 0.25
    assert Budget(200, 2).spent(50, 90) == 0.75


def test_the_loop_applies_the_schedule(tiny):
    run, rates = configure_run(**tiny | {"steps": 4, "learning_rate": 0.002}), []
    step, batches = run.build_step(), loading.Batches(run.streams(), 1)

    def record(status):
        rates.extend(optimiser.param_groups[0]["lr"] for optimiser in step.optimisers.values())

    with run.folder.claim(run.record, run.code):
        loop.fit(step, batches, run.budget, run.schedule, run.folder, 0, record)
    assert rates == pytest.approx([0.002] * 6 + [0.002 * 0.5**0.9] * 2)


def test_a_large_checkpoint_or_a_slow_disk_saves_less_often():
    cases = (1, 0.1), (222, 1), (2000, 5), (1, 40)
    assert [loop.checkpoint_interval(*case) for case in cases] == [10, 222, 300, 400]


def test_cudnn_is_tuned_and_the_callers_state_is_put_back(tiny):
    before, seen = torch.get_rng_state(), []
    train(tiny, lambda *_: seen.append(torch.backends.cudnn.benchmark), steps=1)
    assert (seen, torch.backends.cudnn.benchmark) == ([True], False)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_workers_load_the_same_batches_and_report_unreadable_pictures(
    tiny, tmp_path, monkeypatch, caplog, platform
):
    (tmp_path / "data" / "day" / "empty.jpg").touch()
    alone = train(tiny, steps=4, run_dir=tmp_path / "alone")
    caplog.clear()
    monkeypatch.setattr(loading, "count_workers", lambda _: 2)
    monkeypatch.setattr(loading, "sys", SimpleNamespace(platform=platform))
    assert_same_run(alone, shared := train(tiny, steps=4))
    assert shared.note_unreadable() == alone.note_unreadable() != []
    assert caplog.text.count("empty.jpg") == 1
    assert not multiprocessing.active_children()


def test_workers_follow_the_cores_on_a_gpu(monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(24), raising=False)
    monkeypatch.setattr("os.cpu_count", lambda: 24)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    assert [loading.count_workers(torch.device(name)) for name in ("cpu", "cuda")] == [0, 11]


@pytest.mark.parametrize("place", ["night", "night/run", "day/deep/run", "linked/run", None])
def test_a_run_folder_whose_pictures_would_be_trained_on_is_refused(
    tiny, tmp_path, monkeypatch, place
):
    data = tmp_path / "data"
    (data / "linked").symlink_to(data / "night")
    monkeypatch.setenv("N2D3_RUNS", str(data / "night" / "runs"))
    before = sorted(data.rglob("*"))
    with pytest.raises(SettingsError, match="lies in the data set"):
        configure_run(**tiny | {"run_dir": place and data / place})
    assert sorted(data.rglob("*")) == before


def test_a_run_folder_may_lie_beside_the_training_folders(tiny, tmp_path):
    folder = train(tiny, steps=1, run_dir=tmp_path / "data" / "run")
    assert train(tiny, steps=1, run_dir=folder.path) == folder


def test_a_model_file_names_none_of_this_machines_folders(tiny, tmp_path):
    settings = load_tensors(train(tiny, steps=1).model, "night-to-day translator")[1]
    assert str(tmp_path) not in json.dumps(settings)


def test_paper_is_the_published_recipe(tmp_path, write_pictures):
    for frames in ("FRAMESA", "FRAMESB"):
        write_pictures(tmp_path / frames, [f"Image{index:05d}.jpg" for index in (1, 2, 3)])
    run = configure_run(dataset="alderley", data_root=tmp_path, preset="paper")
    published = {
        "generator": "resnet9", "width": 64, "critic": "patchgan", "patches": 256,
        "regions": "full", "reweighting": "transport", "temperature": 0.07,
        "degnce_weight": 1, "identity_weight": 0, "twin_weight": 0, "averaging": 0,
        "learning_rate": 1e-4, "beta1": 0.9, "weight_decay": 1e-4, "crop_height": 256,
    }  # fmt: skip
    assert published.items() <= asdict(run.config).items()
    assert (run.budget, run.precision) == (Budget(steps=40 * 3), "float32")


@pytest.mark.parametrize(
    ("device", "preset"), [("cpu", "fast"), ("mps", "fast"), ("cuda", "paper")]
)
def test_the_default_preset_suits_the_device(device, preset, tmp_path, write_pictures, monkeypatch):
    write_pictures(tmp_path, ["FRAMESA/Image00001.jpg", "FRAMESB/Image00001.jpg"])
    monkeypatch.setattr(configuring, "pick_device", lambda _: torch.device(device))
    assert f"Preset: {preset}" in str(configure_run(dataset="alderley", data_root=tmp_path))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"datset": "alderley"}, "Did you mean 'dataset'"),
        ({"preset": "fats"}, "Did you mean 'fast'"),
        ({"steps": 0}, "steps cannot be 0"),
        ({"steps": 2.5}, "steps cannot be 2.5"),
        ({"minutes": float("inf")}, "finite"),
        ({"crop_width": 100}, "multiple of 32"),
        ({"device": "gpu"}, "Choose from: auto"),
        ({"critic": "inception_v3"}, "scores the results"),
        ({"late_critic": "resnet18.tv_in1k"}, "scores the results"),
        ({"critic": "patchGAN"}, "Did you mean 'patchgan'"),
        ({"critic": "resnet50,vgg16.tv_in1"}, "Did you mean 'vgg16.tv_in1k'"),
        ({"late_critic": "patchgan"}, "late_critic cannot be 'patchgan'"),
        ({"task": "classify", "backbone": "resnet81"}, "backbone cannot be 'resnet81'"),
        ({"task": "classify", "teacher": "dinov2"}, "teacher cannot be 'dinov2'"),
        ({"scores": "kdi"}, "Unknown metric"),
    ],
)
def test_settings_that_cannot_work_are_refused(given, message):
    with pytest.raises(SettingsError, match=message):
        configure_run(**given)


def test_values_are_converted_as_they_were_meant():
    run = configure_run(steps=1e3, minutes="2", run_dir=2027, seed=np.int64(3))
    assert (run.budget, run.folder.path.name, run.config.seed) == (Budget(1000, 2.0), "2027", 3)
    assert type(run.budget.steps) is int


def test_a_start_that_failed_does_not_bind_the_folder(tiny):
    failed = configure_run(**tiny | {"width": 2, "losses": Loss("broken", 1, lambda _: 1 / 0)})
    with pytest.raises(ZeroDivisionError):
        failed.train()
    assert failed.folder.stored_settings()["width"] == 2
    assert train(tiny).stored_settings()["width"] == 4


def test_a_run_says_whether_it_is_new_stopped_or_finished(tiny):
    def stage(steps):
        return str(configure_run(**tiny | {"steps": steps})).partition(tiny["run_dir"])[2]

    assert stage(2) == ""
    with pytest.raises(KeyboardInterrupt):
        train(tiny, StopAt(2), steps=2)
    assert stage(2) == " (resuming)"
    train(tiny, steps=2)
    assert (stage(2), stage(3)) == (" (finished)", " (finished with another budget)")


@pytest.mark.parametrize("task", [None, "classify", "segment", "detect_faces"])
def test_a_data_root_alone_asks_for_the_dataset(tiny, task):
    with pytest.raises(DataError, match="Set dataset to 'folder'"):
        configure_run(task, data_root=tiny["data_root"])


def test_an_unreadable_picture_is_listed_after_a_restart_and_fails_the_command(
    tiny, tmp_path, monkeypatch
):
    (tmp_path / "data" / "day" / "empty.jpg").touch()
    monkeypatch.setattr(loop, "checkpoint_interval", lambda *_: 0)
    with monkeypatch.context() as patch:  # Stopped between training and scoring.
        patch.setattr(TranslatorRun, "score", None)
        with pytest.raises(TypeError, match="not callable"):
            train(tiny)
    with pytest.raises(
        SystemExit, match=r"complete, but left out:\n.*empty\.jpg: the file is empty"
    ):
        cli.main(["train", *as_options(tiny)])
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["steps"] == 12


@pytest.mark.parametrize(("name", "generator"), [("fast", "relighting"), ("long", "restoring")])
def test_a_run_can_go_on_from_a_model_and_keeps_its_notice(tiny, name, generator):
    settings = tiny | {"start_from": name, "generator": generator}
    settings |= {"steps": 1, "learning_rate": 1e-9}
    with pytest.raises(SettingsError, match="set width to 16"):
        train(settings)
    run = train(settings, width=16)
    shipped = load_file(SHIPPED_TRANSLATORS[name])
    torch.testing.assert_close(load_file(run.model), {k: v.float() for k, v in shipped.items()})
    assert "educational" in load_tensors(run.model, "night-to-day translator")[1]["notice"]
    with pytest.raises(SettingsError, match="start_from: 'SHA-256"):
        train(settings, width=16, start_from=None)
