"""What nbval does not see: cleared outputs, logic in cells, and papermill's parameters."""

import ast
import json
import linecache
import posixpath
import re
from dataclasses import asdict, fields

import nbformat
import papermill
import pytest
from IPython.core.compilerop import CachingCompiler
from jupyter_server.services.contents.filemanager import FileContentsManager
from live_kernel import NOTEBOOKS, code_cells

from n2d3_book import chapters
from n2d3_core import notebook
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.tasks import TASKS

TRAIN = NOTEBOOKS / "train.ipynb"
CHAPTERS = sorted(path for path in NOTEBOOKS.glob("*.ipynb") if not path.name.startswith("out"))


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_is_stored_as_run_asserts_claims_and_defines_nothing(path):
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert any(
        kind.startswith("image/")
        for c in cells
        for out in c.outputs
        for kind in out.get("data", {})
    )
    assert not any(out.get("name") == "stderr" for cell in cells for out in cell.outputs)
    nodes = {type(node) for cell in cells for node in ast.walk(ast.parse(cell.source))}
    assert ast.Assert in nodes
    prose = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown"]
    assert "?" in prose[0], "it opens with its question"
    assert prose[-1].partition("## Things to try")[2].count("\n- ") in (2, 3)
    assert not nodes & {ast.FunctionDef, ast.ClassDef, ast.Lambda}


@pytest.mark.parametrize(
    ("name", "config"), [("train", TranslatorConfig), *((task, UniPriorConfig) for task in TASKS)]
)
def test_papermill_sees_every_setting_with_the_packages_default(name, config):
    seen = {
        name: ast.literal_eval(about["default"])
        for name, about in papermill.inspect_notebook(NOTEBOOKS / f"{name}.ipynb").items()
    }
    defaults = {field.name: field.default for field in fields(config)}
    assert seen == defaults | dict.fromkeys([*config.preset_settings(), "losses"])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ablations", chapters.Ablations),
        ("disentangle", chapters.Disentangle),
        ("enhance", chapters.Enhance),
        ("evaluate", chapters.Evaluate),
        ("signal_prior", chapters.SignalPrior),
        ("translate", chapters.Translate),
    ],
)
def test_the_other_chapters_declare_the_packages_parameters(name, settings):
    declared = papermill.inspect_notebook(NOTEBOOKS / f"{name}.ipynb")
    seen = {name: ast.literal_eval(about["default"]) for name, about in declared.items()}
    assert seen == asdict(settings())


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_no_cell_takes_a_parameters_name(path):
    """Or the check cell would find that value when it is run again."""
    later = ast.parse("\n".join(code_cells(path.stem)[1:]))
    taken = {
        node.id if isinstance(node, ast.Name) else node.asname or node.name
        for node in ast.walk(later)
        if isinstance(node, ast.alias)
        or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }
    assert not taken & papermill.inspect_notebook(path).keys()


@pytest.mark.parametrize("root", [NOTEBOOKS, NOTEBOOKS.parent], ids=["notebooks", "the clone"])
def test_every_link_opens_in_jupyterlab(root):
    server = FileContentsManager(root_dir=str(root))
    prose = "\n".join(
        cell.source
        for path in CHAPTERS
        for cell in nbformat.read(path, 4).cells
        if cell.cell_type == "markdown"
    )
    links = re.findall(r"\]\(([^)#]+)#?([^)]*)\)", prose)
    assert len(links) == prose.count("](") > 40
    for link, anchor in set(links):
        # JupyterLab resolves a link from the notebook, and never to above its own root.
        place = posixpath.normpath(posixpath.join("/", NOTEBOOKS.relative_to(root), link))
        text = server.get(place, type="file")["content"]
        assert "```{" not in text, f"JupyterLab cannot show the directives in {link}"
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text.lower()


def test_without_settings_parameters_are_converted_by_their_annotations(monkeypatch):
    cells = [
        "# Parameters for us\nresume: bool = True\nsteps: int = 1\nfolder: str = None",
        "# Parameters\nresume = 'false'\nsteps = 1000.0",
        "result = 3",
    ]
    monkeypatch.setattr(linecache, "cache", {})
    for cell in cells:
        CachingCompiler().cache(cell)
    namespace = {"resume": "false", "steps": 1e3, "folder": None, "result": 3}
    assert notebook.parameters(namespace) == {"resume": False, "steps": 1000, "folder": None}
    assert (namespace["resume"], type(namespace["steps"])) == (False, int)


def test_a_misspelt_parameter_stops_papermill(tmp_path):
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'dataset'"):
        papermill.execute_notebook(TRAIN, tmp_path / "out.ipynb", {"datset": "alderley"})


def test_alderley_trains_from_any_folder_once_the_data_is_in_place(
    tiny, tmp_path, write_pictures, monkeypatch
):
    monkeypatch.setenv("N2D3_DATA", str(tmp_path))
    monkeypatch.setenv("N2D3_RUNS", str(tmp_path / "runs"))
    write_pictures(tmp_path / "alderley", ["FRAMESA/Image00001.jpg", "FRAMESB/Image00001.jpg"])
    given = tiny | {"dataset": "alderley", "data_root": None, "run_dir": None, "steps": 2}
    source = "from n2d3_core import Loss\nL1 = Loss('l1', 1, lambda out: out.translated.mean())"
    (tmp_path / "mine.py").write_text(source)
    given["losses"] = "mine.py:L1"
    papermill.execute_notebook(TRAIN, tmp_path / "out.ipynb", given, cwd=tmp_path)
    (metrics,) = tmp_path.glob("runs/alderley-fast-*/metrics.json")
    assert json.loads(metrics.read_text())["steps"] == 2
    assert "l1" in json.loads(metrics.with_name("log.jsonl").read_text())


def test_under_papermill_progress_reaches_a_log_file_as_lines(tmp_path, capfd):
    cell = "from n2d3_core import progress\nprogress._SECONDS_BETWEEN_LINES = 0\n"
    cell += "list(progress.bars(range(3), 'counting'))"
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    book.metadata = nbformat.read(TRAIN, 4).metadata
    papermill.execute_notebook(book, tmp_path / "out.ipynb", progress_bar=False)
    logged = capfd.readouterr().err
    assert "\ncounting: 100%" in logged
    assert "\r" not in logged


def test_chapters_take_the_readers_own_picture(tmp_path, night):
    night.save(picture := tmp_path / "mine.png")
    given = {"picture": str(picture)}
    papermill.execute_notebook(NOTEBOOKS / "disentangle.ipynb", tmp_path / "out.ipynb", given)
    given = {"inputs": str(picture), "output": str(tmp_path / "day")}
    papermill.execute_notebook(NOTEBOOKS / "translate.ipynb", tmp_path / "out.ipynb", given)
    assert (tmp_path / "day" / "mine.png").exists()
