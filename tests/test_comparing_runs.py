"""`n2d3 compare`, TensorBoard's logs, and what a run without held-out pictures says."""

import csv
import json
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from n2d3_core import compare, configure_run, train
from n2d3_core.cli import main
from n2d3_core.errors import SettingsError
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.tensorboard_log import TensorBoardLog

SEGMENTER = Path(__file__).parent / "format_1" / "segmenter"


def write_run(folder, kid=None, losses=(3, 2), held_out="the same", **settings):
    folder.mkdir(parents=True)
    config = {"format_version": 2, "seed": 0, "learning_rate": 0.0002} | settings
    (folder / "config.json").write_text(json.dumps(config))
    lines = ({"step": 10 * n, "seconds": n, "twin": x} for n, x in enumerate(losses, 1))
    (folder / "log.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    if kid:
        rows = {"translated": {"kid": {"value": kid, "margin": 1.26}}}
        metrics = {"steps": 20, "seconds": 2.0, "kid": kid, "rows": rows, "held_out": held_out}
        metrics |= {"protocol": {"kid": "× 1000"}, "not_scored": {}, "unreadable": []}
        (folder / "metrics.json").write_text(json.dumps(metrics))
    return folder


def events_of(folder):
    return EventAccumulator(str(folder / "tensorboard")).Reload()


@pytest.fixture
def runs(tmp_path):
    first = write_run(tmp_path / "a_1", 30.04)
    return first, write_run(tmp_path / "=b|&", 25.5, (4, 1), learning_rate=0.001)


def test_the_table_in_each_format_holds_the_differing_settings_and_names_as_text(runs):
    comparison = compare(*runs)
    markdown = [" ".join(line.split()) for line in comparison.table().splitlines()]
    assert markdown[0] == "| | learning_rate | trained steps | trained seconds | kid |"
    assert markdown[3] == r"| =b\|& | 0.001 | 20 | 2.0 | 25.5 ± 1.3 |"
    assert list(csv.reader(comparison.table("csv").splitlines())) == [
        ["run", "learning_rate", "trained steps", "trained seconds", "kid", "kid_margin"],
        ["a_1", "0.0002", "20", "2.0", "30.04", "1.26"],
        ["'=b|&", "0.001", "20", "2.0", "25.5", "1.26"],
    ]
    latex = comparison.table("latex").splitlines()
    assert (latex[0], latex[-1]) == (r"\begin{tabular}{lrrrr}", r"\end{tabular}")
    assert latex[4] == r"a\_1 & 0.0002 & 20 & 2.0 & 30.0 $\pm$ 1.3 \\"
    assert latex[5].startswith(r"=b\textbar{}\& & ")
    assert not any("not all" in note for note in comparison.notes)


def test_runs_that_are_unfinished_or_scored_otherwise_are_marked(runs, tmp_path):
    living = write_run(tmp_path / "sweep" / "a_1", seed=1)
    with (living / "log.jsonl").open("a") as log:
        log.write('{"step": 30, "tw')
    other = write_run(tmp_path / "other", 9, held_out="others", code={"digests": {"step": "1"}})
    comparison = compare(runs[0], living, other)
    assert comparison.settings == {
        "a_1": {"seed": 0},
        "sweep/a_1": {"seed": 1},
        "other": {"seed": 0},
    }
    for words in ("sweep/a_1 has not finished", "the same pictures", "the same code"):
        assert words in str(comparison)
    [panel] = comparison.curves().axes
    assert [line.get_xydata().tolist() for line in panel.lines] == [[[10, 3], [20, 2]]] * 3
    with pytest.raises(SettingsError, match="sweep is not a run folder"):
        compare(living.parent)


def test_a_stored_tasks_run_brings_its_own_intervals():
    stored = json.loads((SEGMENTER / "metrics.json").read_text())
    expected = stored["night_miou"], stored["margins"]["night_miou"]
    assert compare(SEGMENTER).scores["segmenter"]["night_miou"] == expected


def test_the_command_prints_only_the_table_and_replaces_no_file_of_the_users(
    runs, tmp_path, capsys
):
    chart = tmp_path / "curves.svg"
    command = ["compare", *map(str, runs), "--format", "csv", "--curves", str(chart)]
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main([*command, "--tensorboard"])
        assert capsys.readouterr().out == compare(*runs).table("csv") + "\n"
    assert "a_1" in chart.read_text(encoding="utf-8")
    assert [(x.step, x.value) for x in events_of(runs[1]).Scalars("loss/twin")] == [
        (10, 4),
        (20, 1),
    ]
    chart.write_text("mine")
    with pytest.raises(SystemExit, match="--overwrite"):
        main(command)
    assert chart.read_text() == "mine"


def test_tensorboard_follows_a_run_that_goes_on(tiny, tmp_path):
    tiny["steps"] = 1
    options = [f"--{name.replace('_', '-')}={value}" for name, value in tiny.items()]
    with pytest.raises(SystemExit, match="0"):
        main(["train", *options, "--tensorboard"])
    assert events_of(tmp_path / "run").Images("sheet")[-1].step == 1
    configure_run(**tiny | {"steps": 11}).train(callbacks=[TensorBoardLog()])
    logged, events = RunFolder(tmp_path / "run").read_log(), events_of(tmp_path / "run")
    assert [event.step for event in events.Scalars("loss/degnce")] == [1, 10, 11]
    values = [event.value for event in events.Scalars("loss/degnce")]
    assert values == pytest.approx([line["degnce"] for line in logged])


def test_a_small_folder_says_why_it_has_no_scores(tiny, caplog):
    run, why = configure_run(**tiny | {"steps": 1}), "with 3 night and 2 day pictures"
    assert why in str(run)
    assert why in train(**tiny | {"steps": 1}).metrics["not_scored"]["inception"]
    assert why in caplog.text
    assert why in str(compare(run.folder.path))
