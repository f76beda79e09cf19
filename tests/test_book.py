"""The book's claims about the code stay true, and its chapters notice when the code changes."""

import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import SAMPLES
from n2d3_book.headlines import with_headlines
from n2d3_book.page import stored_table

ROOT = Path(__file__).parents[1]


def test_the_map_names_real_functions_tests_and_every_item_of_both_papers():
    text = (ROOT / "book" / "map.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| `([\w.]+)`<br>`(test_\w+\.py)::(\w+)` \|", text)
    assert len(rows) == text.count("\n| **") > 40
    for function, file, test in rows:
        pkgutil.resolve_name(function if "n2d3_book" in function else f"n2d3_core.{function}")
        assert f"def {test}(" in (ROOT / "tests" / file).read_text(encoding="utf-8")

    counts = {"Eq.": (20, 6), "Table": (2, 6), "Fig.": (11, 3)}
    for paper, part in enumerate(text.split("\n## ")[1:]):
        items = " ".join(re.findall(r"\*\*(.+?)\*\*", part)).replace("18–20", "18, 19, 20")
        for kind, count in counts.items():
            lists = re.findall(rf"{kind} ([\d, ]+)", items)
            assert {int(n) for n in re.findall(r"\d+", " ".join(lists))} == set(
                range(1, count[paper] + 1)
            )


@pytest.mark.parametrize(
    ("chapter", "file", "right", "wrong"),
    [
        (
            "disentangle",
            "physics/regions.py",
            "response > response.mean",
            "response < response.mean",
        ),
        ("degnce", "translation/transport.py", "(cosines / epsilon)", "(-cosines / epsilon)"),
    ],
    ids=["Eq. 11", "transport weights"],
)
def test_nbval_fails_when_the_method_is_broken(tmp_path, chapter, file, right, wrong):
    shutil.copytree(ROOT / "n2d3_core", tmp_path / "n2d3_core")
    source = (broken := tmp_path / "n2d3_core" / file).read_text(encoding="utf-8")
    assert source.count(right) == 1
    broken.write_text(source.replace(right, wrong), encoding="utf-8")
    notebook = shutil.copy(ROOT / "notebooks" / f"{chapter}.ipynb", tmp_path)
    paths = os.pathsep.join([str(tmp_path), str(ROOT / "book")])
    ended = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval-lax", notebook],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths, "N2D3_DATA": str(SAMPLES.parent)},
        capture_output=True,
        encoding="utf-8",
    )
    assert (ended.returncode, "AssertionError" in ended.stdout) == (1, True)


def test_the_readme_has_the_figures_of_the_stored_tables():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert with_headlines(readme) == readme, "run make notebooks"
    assert with_headlines(re.sub(r"\| \d+\.\d", "| 0.0", readme)) == readme


def stored(name, *keys):
    return stored_table(name).set_index(list(keys)).sort_index()


def test_the_stored_tables_bear_out_what_the_chapters_say_of_them():
    for name, lead in (("segment", 3), ("detect_faces", 10)):
        scores = stored(name, "test", "method").value["night"]
        assert scores["full"] > scores["day_only"] + lead

    miou = stored("compare", "score", "network", "input").value["mIoU"]
    assert miou.idxmax() == ("UniPrior", "as it is")
    assert miou["day only", "translated"] > miou["day only", "as it is"] + 2

    fixed = stored("front_ends", "nights", "score", "input").loc["all"]
    assert fixed.gain["miou"].idxmax() == "translated"
    assert fixed.gain["ap50"].max() < 0
    at_best = (fixed.gain + fixed.gain_margin)["ap50"]
    assert at_best[["gamma 0.45", "enhanced"]].max() < 0 < at_best["translated"]

    kid = stored("race", "recipe", "minutes").kid
    assert kid["fast", 10] < kid["fast", 0] / 2
    assert kid["CUT", 10] > kid["CUT", 0]

    runs = stored_table("degnce")
    trained, kid = runs[runs.table == "components"], runs.groupby("variant").kid.mean()
    assert trained.steps.nunique() == 1, "an equal budget"
    assert (trained.variant.value_counts() >= 3).sum() == 4
    assert trained.kid.between(kid["night as it is"], kid["after one step"]).all()

    decibels = stored("enhancer", "score", "table", "variant").value["PSNR"]
    published = decibels[["paper", "weights", "alpha"]]
    assert (published - decibels["controls", "paper, zero steps"]).abs().max() < 0.2


def test_the_notebooks_together_are_under_20_mb():
    assert sum(path.stat().st_size for path in ROOT.glob("notebooks/[!o]*.ipynb")) < 20e6


def test_the_bibliography_has_every_work_that_the_code_cites(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "book" / "_extensions")
    from citations import CITATION, works

    source = " ".join(path.read_text(encoding="utf-8") for path in ROOT.glob("n2d3_core/**/*.py"))
    cited = {match.group("names", "year") for match in CITATION.finditer(source)}
    assert {("Park et al.", "2020"), ("Dai and Van Gool", "2018")} <= cited
    assert cited <= works().keys()
