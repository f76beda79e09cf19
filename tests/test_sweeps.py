import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from scipy.stats import ttest_ind

from n2d3_core.evaluation import seeds
from n2d3_core.experiments.sweeps import Variant, run_sweep
from n2d3_core.experiments.translator_plan import plan_training
from n2d3_core.translation.config import PRESETS


def test_a_sweep_shares_equal_runs_resumes_and_notices_a_changed_preset(
    tiny, tmp_path, monkeypatch
):
    variants = [Variant("a", "plain", {}), Variant("b", "same", {"patches": 16})]
    arguments = "train", plan_training, variants, tiny | {"steps": 2}, tmp_path / "sweep"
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
        metrics = {"held_out": plan_training(**given).held_out}
        (folders[-1] / "metrics.json").write_text(json.dumps(metrics))

    monkeypatch.setattr("papermill.execute_notebook", execute)
    monkeypatch.setattr(
        "n2d3_core.experiments.translator_plan.inception",
        lambda _, file: SimpleNamespace(name=file),
    )
    for weights in (None, "a.pth", "a.pth", "b.pth"):
        shared = tiny | {"inception_weights": weights}
        run_sweep("train", plan_training, [Variant("a", "plain", {})], shared, tmp_path / "sweep")
    assert (len(folders), len(set(folders))) == (3, 1)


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
