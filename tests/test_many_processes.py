"""Two real processes on the CPU, under torchrun."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from test_training import as_options, assert_same_run, train

from n2d3_core import classify, configure_run
from n2d3_core.errors import SettingsError
from n2d3_core.inference.runner import predict_files
from n2d3_core.inference.tasks import classifier
from n2d3_core.training.run_folder import RunFolder

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
STOPPED_IN_STEP_4 = """
import json, sys
from n2d3_core import train
from n2d3_core.training import loop

def stop(folder, status):
    print("step", status.step, flush=True)
    if status.step == 4:
        sys.exit(3)

loop.checkpoint_interval = lambda *_: 0
train(callbacks=[stop], **json.loads(sys.argv[1]))
"""


def torchrun(*arguments):
    return subprocess.run([*TORCHRUN, *map(str, arguments)], capture_output=True, text=True)


def first_gradients(run):
    """After one step, Adam's first moments are a fixed multiple of the gradients."""
    moments = [
        x.flatten() for n, x in sorted(load_file(run.checkpoint).items()) if n.endswith("/exp_avg")
    ]
    return torch.cat(moments)


def relative_gap(first, second):
    first, second = first_gradients(first), first_gradients(second)
    return (first - second).norm() / first.norm()


def test_a_translators_gradients_are_those_of_the_doubled_batch(tiny, tmp_path):
    # With every cell as a patch, nothing in the step is left to chance.
    settings = tiny | {"preset": "paper", "patches": 4096, "reweighting": "none", "steps": 1}
    settings |= {"identity_weight": 0, "learning_rate": 1e-9}
    shared = train(settings, processes=2)
    doubled = train(settings, batch_size=2, run_dir=tmp_path / "doubled")
    single = train(settings, run_dir=tmp_path / "single")
    assert relative_gap(doubled, shared) < 0.01 < 0.1 < relative_gap(doubled, single)
    assert shared.read_log()[0]["degnce"] == pytest.approx(doubled.read_log()[0]["degnce"], 1e-4)
    with pytest.raises(SettingsError, match="processes: 2 there, 1 now"):
        train(settings)


def test_a_classifiers_gradients_are_those_of_the_doubled_batch(tmp_path):
    def run(**changes):
        given = {"method": "day_only", "precision": "float32", "steps": 1, "scored_pictures": 2}
        made = configure_run("classify", device="cpu", **given, **changes)
        assert made.train()["steps"] == 1
        return made.folder

    assert relative_gap(run(batch_size=4), run(batch_size=2, processes=2)) < 1e-3


def test_one_process_writes_and_a_stopped_run_resumes(tiny, tmp_path):
    settings = tiny | {"steps": 6}
    (script := tmp_path / "stopped.py").write_text(STOPPED_IN_STEP_4)
    stopped = torchrun(script, json.dumps(settings))
    assert stopped.stdout.split() == ["step", "1", "step", "2", "step", "3", "step", "4"]
    resumed = torchrun("-m", "n2d3_core", "train", *as_options(settings))
    assert resumed.stdout == f"{tmp_path / 'run' / 'model.safetensors'}\n"
    assert resumed.stderr.count("(resuming)") == 1
    unbroken = train(settings, processes=2, run_dir=tmp_path / "unbroken")
    assert_same_run(unbroken, RunFolder(tmp_path / "run"))


def test_labels_from_all_processes_make_one_table(tmp_path, write_pictures):
    paths = write_pictures(tmp_path, [f"{n}.png" for n in range(3)])
    model = Path(__file__).parent / "format_1" / "classifier.safetensors"
    ended = torchrun("-m", "n2d3_core", "classify", tmp_path, "--model", model)
    rows = [line.split(",")[:2] for line in ended.stdout.splitlines()]
    assert sorted(rows[1:]) == [[str(path), classify(path, model).name] for path in paths]
    assert list(predict_files(classifier(model), [tmp_path], shard=(1, 2))[0]) == [paths[1]]


def test_a_folder_is_shared_out(tmp_path, write_pictures):
    write_pictures(tmp_path / "in", [f"{n}.png" for n in range(5)])
    (tmp_path / "in" / "broken.png").touch()
    ended = torchrun("-m", "n2d3_core", "disentangle", tmp_path / "in", "-o", tmp_path / "out")
    assert sorted(word for word in ended.stdout.split() if word.isdigit()) == ["2", "3"]
    assert (ended.returncode, "broken.png: the file is empty" in ended.stderr) == (1, True)
    written = {path.name for path in (tmp_path / "out").iterdir()}
    assert written == {".n2d3-written", *(f"{n}.png" for n in range(5))}
