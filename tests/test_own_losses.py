"""A user's losses train, and a run notices when any loss has changed."""

import json

import pytest
import torch

from n2d3_core import Loss, configure_run, train
from n2d3_core.errors import SettingsError
from n2d3_core.training.code_digests import digest
from n2d3_core.translation.losses import guidance

SOURCE = '''
import functools, types, torch
from n2d3_core import Loss

POWER, SCALES, KERNEL = 2, {"near": 1.0}, torch.ones(3)
OPTIONS = types.SimpleNamespace(floor=0)
UNUSED = 1
helpers = types.ModuleType("helpers")
helpers.limit = 9

class Distance(torch.nn.Module):
    def __init__(self, gain):
        super().__init__()
        self.gain = gain

    def forward(self, gap):
        return self.gain * gap.abs().clamp(OPTIONS.floor, helpers.limit)

@torch.no_grad()
def target(night, gamma=0.45):
    """A docstring."""
    return night**gamma * KERNEL.mean()  # A comment.

def compute(out, distance, shift):
    gaps = [distance(out.translated - target(out.night)) * scale for scale in SCALES.values()]
    return (gaps[0] ** POWER).mean() + shift

MINE = Loss("mine", 0.5, functools.partial(compute, distance=Distance(3), shift=4))
'''


def defined(source):
    exec(source, cell := {"__name__": "a_cell"})
    return cell["MINE"]


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        (".mean() + shift", ".sum() + shift", True),
        ("= 2, {", "= 3, {", True),
        ('"near": 1.0', '"near": 2.0', True),
        ("torch.ones(3)", "torch.zeros(3)", True),
        ("gamma=0.45", "gamma=0.5", True),
        ("night**gamma", "night*gamma", True),
        ("gap.abs()", "gap.exp()", True),
        ("Distance(3)", "Distance(4)", True),
        ("shift=4", "shift=5", True),
        ("limit = 9", "limit = 8", True),
        ("floor=0", "floor=1", True),
        ("UNUSED = 1", "UNUSED = 2\n\n", False),
        ("A comment", "Another", False),
        ("A docstring", "Another", False),
    ],
)
def test_a_digest_follows_what_a_loss_uses_and_nothing_else(old, new, matters):
    before, after = (digest(defined(text).compute) for text in (SOURCE, SOURCE.replace(old, new)))
    assert (before != after) == matters


@pytest.mark.parametrize(
    ("template", "first", "second", "matters"),
    [
        ("N = torch.distributions.Normal({}, 1)\ndef f(x): return N.log_prob(x)", 0.2, 0.8, True),
        ("G = operator.attrgetter({!r})\ndef f(x): return G(x)", "night", "day", True),
        (
            "A, B = torch.ones(1), torch.zeros(1); T = {}\ndef f(): return T, A, B, T",
            "A",
            "B",
            True,
        ),
        ("def f(x): return x ** f.power\nf.power = {}", 1, 2, True),
        ("P = pathlib.Path({!r})\ndef f(): return P", "a/target.pt", "b/target.pt", True),
        ("def f(x):\n    {}return x.pow(2.0).mean() * 0.5", "", '"Docstring."\n    ', False),
    ],
)
def test_a_digest_follows_less_usual_edits(template, first, second, matters):
    cells = [{"__name__": "a_cell"}, {"__name__": "a_cell"}]
    for cell, value in zip(cells, (first, second), strict=True):
        exec("import operator, pathlib, torch\n" + template.format(value), cell)
    assert (digest(cells[0]["f"]) != digest(cells[1]["f"])) == matters


@pytest.mark.parametrize(
    ("compute", "warning"),
    [(lambda out: None, "gave None in every step"), (lambda out: out.night.mean(), "no gradient")],
)
def test_a_loss_that_does_nothing_is_named(tiny, caplog, compute, warning):
    train(losses=[Loss("idle", 1, compute)], **tiny | {"steps": 1})
    assert warning in caplog.text


def test_a_loss_is_logged_and_changes_the_model(tiny, tmp_path):
    settings = tiny | {"steps": 2}
    plain = train(**settings | {"run_dir": tmp_path / "plain"})
    run = train(**settings, losses=[defined(SOURCE)])
    assert "0.5 × mine" in str(run)
    assert run.folder.read_log()[0].keys() - plain.folder.read_log()[0].keys() == {"mine"}
    assert run.folder.read_log()[0]["tone"] != plain.folder.read_log()[0]["tone"]


def test_a_given_folder_refuses_other_code_or_weights_and_imports_nothing(tiny, tmp_path):
    (file := tmp_path / "mine.py").write_text(SOURCE)
    settings = tiny | {"steps": 1, "losses": f"{file}:MINE"}
    run = train(**settings)
    assert "mine.py" not in run.folder.config.read_text()
    assert train(**settings).metrics == run.metrics
    with pytest.raises(SettingsError, match=r"extra_losses: \{'mine': 0.5\} there, \{\} now"):
        train(**settings | {"losses": None})
    file.write_text(SOURCE.replace('"mine", 0.5', '"mine", 1'))
    with pytest.raises(SettingsError, match="extra_losses"):
        train(**settings)
    file.write_text(SOURCE.replace("gamma=0.45", "gamma=0.55"))
    with pytest.raises(SettingsError, match="other code in the loss 'mine'"):
        train(**settings)

    stored = run.folder.stored_settings()
    del stored["code"]  # As the message offers.
    run.folder.config.write_text(json.dumps(stored))
    assert train(**settings).metrics == run.metrics


def test_an_edit_to_the_packages_loss_gets_a_default_folder_of_its_own(tiny, monkeypatch):
    settings = tiny | {"steps": 1, "run_dir": None, "seed": 14}
    first = train(**settings).folder
    with monkeypatch.context() as patch:
        patch.setattr(guidance, "tone_loss", lambda result, day, _: (result - day).mean())
        second = train(**settings).folder
        assert second.path.name.startswith(f"{first.path.name}-")
        assert configure_run(**settings).folder == second
        with pytest.raises(SettingsError, match="other code in the step and its losses"):
            train(**settings | {"run_dir": first.path})
    assert configure_run(**settings).folder == first


@pytest.mark.parametrize(
    ("losses", "message"),
    [
        ([torch.mean], r"A loss is Loss\(name"),
        (Loss("a", torch.nan, torch.mean), "finite weight"),
        ([Loss("a", 1, torch.mean)] * 2, "needs another name"),
        ("mine", "file.py:NAME"),
    ],
)
def test_what_is_no_loss_is_refused(losses, message):
    with pytest.raises(SettingsError, match=message):
        configure_run(losses=losses)
