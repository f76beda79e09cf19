import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy.stats import ttest_ind

from n2d3_book import seeds
from n2d3_core import Loss, configure_run
from n2d3_core.experiments import ablations
from n2d3_core.experiments.sweeps import Variant, run_sweep
from n2d3_core.translation.config import PRESETS


def test_a_sweep_shares_equal_runs_resumes_and_notices_a_changed_preset(
    tiny, tmp_path, monkeypatch
):
    variants = [Variant("a", "plain", {}), Variant("b", "same", {"patches": 16})]
    arguments = None, variants, tiny | {"steps": 2}, tmp_path / "sweep"
    table = run_sweep(*arguments)
    assert table[["variant", "seed", "steps"]].to_numpy().tolist() == [
        ["plain", 0, 2],
        ["same", 0, 2],
    ]
    assert len(list(tmp_path.glob("sweep/*/metrics.json"))) == 1
    assert pd.read_csv(tmp_path / "sweep" / "table.csv").variant.tolist() == ["plain", "same"]

    monkeypatch.setattr("papermill.execute_notebook", lambda *_, **__: 1 / 0)
    assert run_sweep(*arguments).equals(table)
    monkeypatch.setitem(PRESETS["fast"], "zoom", 2.0)
    with pytest.raises(ZeroDivisionError):
        run_sweep(*arguments)


def test_other_inception_weights_rescore_a_sweep_in_its_own_folders(tiny, tmp_path, monkeypatch):
    folders = []

    def execute(notebook, output, given, **_):
        folders.append(Path(given["run_dir"]))
        configure_run(**given).train()

    monkeypatch.setattr("papermill.execute_notebook", execute)
    monkeypatch.setattr(
        "n2d3_core.experiments.translator_run.inception",
        lambda _, file: SimpleNamespace(name=file),
    )
    for weights in (None, "a.pth", "a.pth", "b.pth"):
        shared = tiny | {"inception_weights": weights, "steps": 1}
        run_sweep(None, [Variant("a", "plain", {})], shared, tmp_path / "sweep")
    assert (len(folders), len(set(folders))) == (3, 1)


def test_a_study_leaves_out_each_of_the_users_losses(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("N2D3_RUNS", str(tmp_path))
    monkeypatch.setattr(ablations, "_SEEDS", 1)
    monkeypatch.setitem(ablations._STUDIES, "degnce", (None, []))
    losses = [Loss(name, 1, lambda out: out.translated.mean()) for name in "ab"]
    table = ablations.run_study("degnce", losses=losses, **tiny | {"steps": 1})
    assert table.variant.tolist() == ["with all", "without a", "without b"]
    logs = [json.loads(log.read_text()) for log in tmp_path.glob("sweeps/degnce/*/log.jsonl")]
    assert sorted("".join(name for name in "ab" if name in log) for log in logs) == ["a", "ab", "b"]


@pytest.mark.parametrize("shift", [2.2, 2.3])
def test_noise_is_judged_by_students_test(shift):
    first = [1.0, 2, 3]
    second = [value + shift for value in first]
    runs = pd.DataFrame({"variant": list("aaabbb"), "kid": first + second})
    significant = ttest_ind(first, second).pvalue < 0.05
    assert significant == (shift == 2.3)
    assert seeds.beyond_noise(runs, "kid", "a") == pytest.approx(
        {"b": shift} if significant else {}
    )
    assert seeds.summarise(runs, ["kid", "absent"])["a"] == {"seeds": "3", "kid": "2.0 ± 1.0"}
