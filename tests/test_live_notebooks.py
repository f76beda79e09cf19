"""The chapters as a person works in them, in one kernel that is never restarted."""

import json
import os
import re
import shutil

import numpy as np
import psutil
import pytest
from jupyter_client.manager import start_new_kernel
from live_kernel import NOTEBOOKS, LiveKernel, cell_with, code_cells
from PIL import Image
from test_video import write_video

STOPPED = ["Stopped. Run this cell again to go on: a training or a folder resumes."]
# Until the test has pressed stop, the second step waits for it. Only the last process has a loss.
WAITING = """
import pathlib, time
from n2d3_core import Loss
from n2d3_core.training.distributed import rank, world_size

def wait(outputs):
    run = pathlib.Path({run_dir!r})
    if (run / "checkpoint.safetensors").exists() and not (run / "go on").exists():
        (run / "waiting").touch()
        while True:
            time.sleep(0.02)
    return outputs.translated.mean() if rank() == world_size() - 1 else None

losses = [Loss("from_a_cell", 0.1, wait)]
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """In the notebooks folder of a clone of its own, which has the default `runs/`."""
    clone = tmp_path_factory.mktemp("clone").resolve()
    shutil.copytree(NOTEBOOKS.parent / "n2d3_core", clone / "n2d3_core")
    for name in ("book", "data"):
        (clone / name).symlink_to(NOTEBOOKS.parent / name)
    (folder := clone / "notebooks").mkdir()
    shutil.copy(NOTEBOOKS / "train.ipynb", folder)
    paths = os.pathsep.join([str(clone), str(clone / "book")])
    environment = os.environ | {"PYTHONPATH": paths, "N2D3_RUNS": ""}
    del environment["PYTEST_CURRENT_TEST"]  # With it, a kernel shows no output of its children.
    manager, client = start_new_kernel(cwd=folder, env=environment)
    yield LiveKernel(manager, client, folder)
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def grey(tmp_path, night):
    night.convert("L").save(path := tmp_path / "grey.png")
    return str(path)


def test_a_corrected_cell_works(kernel):
    right, check = code_cells("train", steps=20)[:2]
    for _ in range(2):  # The second time, each version has run before.
        (message,) = kernel.attempt(right.replace("steps = 20", "step: int = 20"), check).error
        assert message.startswith("Unknown parameter 'step'. Did you mean 'steps'?")
        assert "for 20 steps" in kernel.run(right, check).text
        assert "SyntaxError" in kernel.attempt(right.replace('"samples"', '"samples')).error[-1]
        assert "for 20 steps" in kernel.run(right, "mine = 1", check).text


@pytest.mark.parametrize("heading", ["# Parameters", "# Mine"])
def test_names_and_types_come_from_the_package(kernel, grey, heading):
    cell, check = code_cells("translate", inputs=grey)[:2]
    cell = cell.replace("# Parameters", heading)
    kernel.run(cell + "\noverwrite: str = 'false'", check, "assert overwrite is False")
    (message,) = kernel.attempt(cell + "\nouput: str = 'x'", check).error
    assert "Did you mean 'output'?" in message


@pytest.mark.parametrize(
    ("chapter", "given", "words"),
    [
        ("train", {"steps": "many"}, "steps cannot be 'many'"),
        ("train", {"critic": "patchgn"}, "Did you mean 'patchgan'?"),
        ("train", {"data_root": "."}, "Set dataset to 'folder'"),
        ("classify", {"backbone": "resnet81"}, "backbone cannot be 'resnet81'"),
        ("segment", {"preset": "long"}, "preset cannot be 'long'"),
        ("detect_faces", {"method": "ful"}, "Did you mean 'full'?"),
        ("enhance", {"preset": "fats"}, "Did you mean 'fast'?"),
        ("enhance", {"device": "gpu"}, "Choose from: auto"),
        ("translate", {"inputs": "phto.jpg"}, "inputs cannot be 'phto.jpg'"),
        ("translate", {"inputs": str(NOTEBOOKS)}, "a folder of their own"),
        ("enhance", {"inputs": "../n2d3_core/ops"}, "holds no picture or video"),
        ("translate", {"model": "runs/none"}, "no such model file"),
        ("disentangle", {"picture": "train.ipynb"}, "not a picture"),
        ("signal_prior", {"pairs": "."}, "set both model and pairs"),
        ("evaluate", {"scores": "kdi"}, "Unknown metric 'kdi'"),
        ("evaluate", {"data_root": "."}, "Set dataset to 'folder'"),
        ("ablations", {"data_root": "."}, "set dataset too"),
    ],
)
def test_a_wrong_value_gets_its_message_alone_from_the_check_cell(kernel, chapter, given, words):
    (message,) = kernel.attempt(*code_cells(chapter, **given)[:2]).error
    assert words in message


def test_a_traceback_is_there_for_ones_own_code_and_on_request(kernel):
    kernel.attempt(*code_cells("enhance", device="gpu")[:2])
    assert "pick_device" in "".join(kernel.attempt("%tb").error)
    for mistake in ("1 / 0", "raise KeyboardInterrupt"):
        assert "Traceback" in "".join(kernel.attempt(mistake).error)


@pytest.mark.parametrize("processes", [1, 2])
def test_a_stopped_training_says_how_to_go_on_and_resumes(kernel, tiny, tmp_path, processes):
    cells = code_cells("train", **tiny | {"steps": 3, "processes": processes})
    train, run = cell_with("run.train(", cells), tmp_path / "run"
    kernel.run(cells[0], WAITING.format(run_dir=str(run)), cells[1])
    stopped = kernel.attempt(train, stop_when=(run / "waiting").exists)
    assert stopped.error == STOPPED
    assert not re.search("Traceback|Warning", stopped.text)
    children = psutil.Process(kernel.manager.provisioner.pid).children(recursive=True)
    assert not [child for child in children if "n2d3_core.training.launch" in child.cmdline()]

    (run / "go on").touch()
    resumed = kernel.run(train)
    assert json.loads((run / "metrics.json").read_text())["steps"] == 3
    assert json.loads((run / "config.json").read_text())["processes"] == processes
    assert "from_a_cell" in (run / "log.jsonl").read_text()
    if processes == 1:
        assert (resumed.text.count("\n"), "training 100%" in resumed.text) == (1, True)
        assert "display_data" not in resumed.kinds[resumed.kinds.index("stream") :], "in one piece"


def test_a_printed_path_is_in_the_file_browser_and_can_be_pasted(kernel, tiny):
    cells = code_cells("train", **tiny | {"steps": 1, "run_dir": None})
    shown = kernel.run(*cells[:2], cell_with("run.train(", cells), cell_with("show_run", cells))
    assert "0it" not in shown.text
    paths = re.findall(r"(?m)^(?:Run folder|Model file): (runs/.*)", shown.text)
    assert paths[1] == f"{paths[0]}/model.safetensors"
    for start in (kernel.folder, kernel.folder.parent):
        assert (start / paths[1]).is_file()
    for path in paths:
        kernel.run(*code_cells("translate", model=path)[:2])


@pytest.mark.parametrize(
    ("chapter", "results"), [("translate", "translated"), ("enhance", "enhanced")]
)
def test_ones_own_pictures_are_shown_before_and_after(kernel, grey, chapter, results):
    cells = code_cells(chapter, inputs=grey)
    shown = kernel.run(*(cells if chapter == "translate" else cells[:4]))
    assert f"Results in: runs/{results}\n" in shown.text
    assert Image.open(kernel.folder / "runs" / results / "grey.png").size == (161, 97)
    captions = re.findall("<small>(.*?)</small>", shown.text)
    assert "Your files, and the results as saved." in captions
    assert all("no street" in caption for caption in captions if "Photos:" in caption)


def test_a_folder_with_a_video_and_a_broken_file_is_shown_all_the_same(kernel, tmp_path):
    (tmp_path / "broken.jpg").touch()
    write_video(tmp_path / "drive.mp4", [np.full((32, 48, 3), 20, np.uint8)] * 8, rotation=90)
    shown = kernel.attempt(*code_cells("enhance", inputs=str(tmp_path))[:3])
    assert "Your files, and the results as saved." in shown.text
    assert shown.error == [f"1 of 2 files failed:\n  {tmp_path / 'broken.jpg'}: the file is empty"]


@pytest.mark.parametrize(
    "chapter", ["quickstart", "physics", "disentangle", "degnce", "signal_prior", "compare"]
)
def test_claims_about_the_samples_never_fail_on_ones_own_picture(kernel, grey, chapter):
    cells = [cell.replace("page.sample_path(", "mine(") for cell in code_cells(chapter)]
    assert "Photos:" not in kernel.run(f"mine = lambda name: {grey!r}", *cells).text
