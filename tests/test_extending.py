"""The files and commands of book/extending.md, as a reader would copy them."""

import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import papermill
import pytest
import torch
from test_training import as_options

from n2d3_core import cli, configure_run, datasets
from n2d3_core.datasets import read_dataset, read_with
from n2d3_core.datasets.checks import refuse_malformed
from n2d3_core.datasets.examples import ExampleStream
from n2d3_core.datasets.layout import Dataset, Example, LabelledSet, NightAndDay
from n2d3_core.errors import DataError, ModelError, SettingsError
from n2d3_core.experiments.training import train
from n2d3_core.inference.models import open_network
from n2d3_core.plugins import load_reference
from n2d3_core.understanding.tasks import find_task

ROOT = Path(__file__).parents[1]
GUIDE = (ROOT / "book" / "extending.md").read_text(encoding="utf-8")
PROGRAMS = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)
HARBOUR = {"dataset": "harbour.py:HARBOUR", "data_root": "photos"}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, write_pictures):
    monkeypatch.chdir(tmp_path)
    for program in PROGRAMS:
        if named := re.match(r"# (\w+\.py)\n", program):
            Path(named[1]).write_text(program, encoding="utf-8")
    write_pictures(Path("photos"), ["after_dark/a.png", "after_dark/pier/b.png", "noon/a.png"])


@pytest.fixture
def brief(tiny):
    return {name: x for name, x in tiny.items() if name not in HARBOUR} | {"steps": 2}


def run_command(start, more):
    (line,) = re.findall(rf"^n2d3 ({start}.*)$", GUIDE, re.MULTILINE)
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.main([*shlex.split(line), *as_options(more)])


def test_the_data_set_trains_and_scores_by_command(brief, write_pictures, capsys):
    run_command("train --dataset", brief)
    assert "1 night and 1 day pictures; 1 and 0 held out" in capsys.readouterr().err
    write_pictures(Path("results"), ["b.png"])
    run_command("evaluate", {"scores": "ssim"})
    assert "1 results against their night" in capsys.readouterr().out


def test_a_reader_can_be_named_in_a_table(monkeypatch):
    monkeypatch.setitem(datasets.TRANSLATION, "harbour", load_reference("harbour.py:HARBOUR"))
    assert [path.name for path in read_dataset("harbour", "photos").test.night] == ["b.png"]
    assert "harbour" in datasets.TRANSLATION_OF_FORMAT_1


def test_the_loss_is_logged_by_command_and_the_same_run_in_python(brief):
    run_command("train --losses", brief | HARBOUR)
    run = train(losses=[load_reference("smooth.py:SMOOTH")], **brief, **HARBOUR)
    assert json.loads(run.folder.log.read_text().splitlines()[0])["smooth"] > 0


def test_papermill_takes_the_data_set_and_the_loss(brief, tmp_path):
    given = brief | HARBOUR | {"losses": "smooth.py:SMOOTH"}
    papermill.execute_notebook(ROOT / "notebooks" / "train.ipynb", "out.ipynb", given)
    config = json.loads((tmp_path / "run" / "config.json").read_text())
    assert (config["dataset"], config["extra_losses"]) == (HARBOUR["dataset"], {"smooth": 0.1})


def test_the_task_trains_scores_and_predicts():
    run_command("train-task", {"steps": 2, "scored_pictures": 3, "device": "cpu"})
    metrics = json.loads(Path("runs/sky/metrics.json").read_text())
    assert list(metrics["margins"]) == ["day_error", "night_error"]
    assert 0 < metrics["night_error"] < 100
    exec(PROGRAMS[-1], names := {})
    assert 0 < names["share"] < 1
    assert find_task("sky.py:SKY") is names["network"].task
    with pytest.raises(ModelError, match="holds a sky estimator, not a classifier"):
        open_network("classify", "runs/sky", torch.device("cpu"))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("harbor.py:HARBOUR", "there is no file"),
        ("harbour.py:HARBOR", "defines no 'HARBOR'.*HARBOUR"),
        ("harbour.py:read_harbour", "must be a Reader, not a function"),
        ("harbour.py", "Unknown dataset.*file.py:NAME"),
    ],
)
def test_a_wrong_reference_is_explained(name, message):
    with pytest.raises(SettingsError, match=message):
        read_dataset(name, "photos")


def test_a_readers_default_folder_and_wrong_kind_are_named():
    with pytest.raises(DataError, match=r"Expected in .*harbour: after_dark/ and noon/"):
        read_dataset("harbour.py:HARBOUR")
    with pytest.raises(DataError, match="must give a LabelledSet here, not a Dataset"):
        read_with(find_task("classify").datasets, "harbour.py:HARBOUR", "photos")


def test_an_edited_file_is_run_again():
    for value in (1, 2):
        Path("own.py").write_text(f"VALUE = {value}")
        assert load_reference("own.py:VALUE") == value


def test_a_file_can_import_its_neighbour(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine").mkdir()
    Path("mine/n2d3_neighbour.py").write_text("VALUE = 3")
    Path("mine/own.py").write_text("from n2d3_neighbour import VALUE")
    assert load_reference("mine/own.py:VALUE") == 3


def test_an_edited_score_or_prediction_is_scored_again_without_training():
    def night_error():
        settings = {"steps": 1, "scored_pictures": 2, "method": "day_only", "run_dir": "run"}
        return train("sky.py:SKY", **settings).metrics["night_error"]

    def edit(old, new):
        Path("sky.py").write_text(Path("sky.py").read_text().replace(old, new))

    first, trained = night_error(), Path("run/model.safetensors").stat().st_mtime_ns
    edit("100 * float", "50 * float")
    assert night_error() == pytest.approx(first / 2)
    edit("logit.sigmoid()", "logit.sigmoid() + 9")
    assert night_error() > 400
    assert Path("run/model.safetensors").stat().st_mtime_ns == trained


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"presets": {"fast": {}}}, "presets paper and fast"),
        ({"presets": {"paper": {}, "fast": {"heigth": 64}}}, "Did you mean 'height'"),
        ({"presets": {"paper": {}, "fast": {"height": 100}}}, "height cannot be 100"),
        ({"score": len}, "needs a Metric"),
    ],
)
def test_a_malformed_task_is_refused_before_training(change, message):
    with pytest.raises(SettingsError, match=message):
        configure_run(replace(find_task("sky.py:SKY"), **change))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (Dataset(NightAndDay(["a.png"], []), NightAndDay([], [])), "lists of pathlib.Path"),
        (Dataset(NightAndDay(iter([]), []), NightAndDay([], [])), "lists of pathlib.Path"),
        (Dataset(*[NightAndDay([Path("a.png")], [])] * 2), "also trains on"),
        *(
            (LabelledSet("ab", [Example(Path("a.png"), label)], [], []), "class from 0 to 1")
            for label in ("a", 2, (0.1, 0.2))
        ),
    ],
)
def test_a_readers_mistakes_are_named(data, message):
    with pytest.raises(DataError, match=message):
        refuse_malformed(data, "mine")


def test_a_value_to_estimate_reaches_the_head_whole():
    stream = ExampleStream([Example(Path("photos/noon/a.png"), 0.25)], 1, (32, 32), 1, 0)
    assert stream.batch(0, 2)[1].tolist() == [0.25, 0.25]
