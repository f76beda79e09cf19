"""The book's claims about the code stay true, and its chapters notice when the code changes."""

import os
import pkgutil
import re
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest

from conftest import SAMPLES
from n2d3_book.page.sliders import Explorer
from n2d3_book.plots import picture_grid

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
    ended = subprocess.run(
        [sys.executable, "-m", "pytest", "--nbval-lax", notebook],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path), "N2D3_DATA": str(SAMPLES.parent)},
        capture_output=True,
        encoding="utf-8",
    )
    assert (ended.returncode, "AssertionError" in ended.stdout) == (1, True)


def test_the_notebooks_together_are_under_20_mb():
    assert sum(path.stat().st_size for path in ROOT.glob("notebooks/[!o]*.ipynb")) < 20e6


def test_sliders_and_uploads_redraw_the_figure():
    drawn = []

    def draw(picture, level):
        drawn.append((picture.shape[3], level))
        return picture_grid({"": [picture * level]})

    explorer = Explorer(draw, SAMPLES / "night" / "yokohama_posz.jpg", level=(1, 0, 1))
    first = explorer.view.value
    explorer.sliders["level"].value = 0.5
    assert explorer.view.value != first
    wide = (ROOT / "book" / "_static" / "night.jpg").read_bytes()
    for name, content in (("wide.jpg", wide), ("<b>.jpg", b"text")):
        file = {"name": name, "type": "", "size": len(content), "last_modified": datetime.now()}
        explorer.upload.set_trait("value", (file | {"content": memoryview(content)},))
    assert drawn == [(360, 1), (360, 0.5), (647, 0.5), (647, 0.5)]
    assert explorer.message.value == "&lt;b&gt;.jpg: not a picture, or cut short"
