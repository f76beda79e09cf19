import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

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


def runs_of(**scores):
    return pd.DataFrame(
        {"variant": variant, "seed": seed, "kid": score}
        for variant, by_seed in scores.items()
        for seed, score in enumerate(by_seed)
    )


def test_the_gap_between_two_variants_has_the_paired_tests_interval():
    first, second = [10.0, 20, 30], [12.0, 23, 34]
    gap, margin, _ = seeds.paired_gaps(runs_of(a=first, b=second), "kid", "a").loc["b"]
    interval = ttest_rel(second, first).confidence_interval()
    assert (gap - margin, gap + margin) == pytest.approx(interval)


def test_a_table_marks_what_exceeds_the_noise_and_can_judge_a_single_seed():
    runs = runs_of(a=[10.0, 20, 30], b=[12.0, 23, 34], c=[11.0])
    assert seeds.summarise(runs, ["kid", "absent"])["a"] == {
        "seeds": "3",
        "KID × 1000 ↓": "20.0 ± 10.0",
    }
    table = seeds.differences(runs, ["kid", "absent"], "a")
    assert table["b"] == {"KID × 1000 ↓": "**+3.0 ± 2.5**"}
    assert table["c"]["KID × 1000 ↓"].startswith("+1.5 ± ")


def test_the_smallest_detectable_difference_is_found_four_times_in_five():
    runs = runs_of(a=[0.0] * 6, b=np.array([1, -1] * 3) * (5 / 6) ** 0.5)  # A deviation of 1.
    least = seeds.paired_gaps(runs, "kid", "a").detectable["b"]
    gaps = np.random.default_rng(0).normal(least, size=(6, 20_000))
    assert (ttest_rel(gaps, 0 * gaps).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.015)
