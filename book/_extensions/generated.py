"""Write the reference pages that follow from the code: commands and parameters."""

import ast
import inspect
from collections.abc import Collection, Mapping
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

from sphinx.application import Sphinx

from n2d3_core import cli
from n2d3_core.enhancement import config as enhancer
from n2d3_core.training.config import RunConfig
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.tasks import TASKS, find_task

FOLDER = Path(__file__).parents[1] / "generated"
# Their options are on the parameters page, once.
_GROUPS_LEFT_OUT = ("**Run**", "**Settings")


def meanings(settings: type) -> dict[str, str]:
    """The string below each field that the class itself declares."""
    (definition,) = ast.parse(inspect.getsource(settings)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(text.value)
        for field, text in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def listing(
    settings: type, presets: Mapping[str, Mapping[str, Any]], names: Collection[str]
) -> str:
    defaults = {field.name: field.default for field in fields(settings)}
    entries = []
    for name, meaning in meanings(settings).items():
        if name not in names:
            continue
        values = {preset: own.get(name, defaults[name]) for preset, own in presets.items()}
        given = " · ".join(
            f"{preset}: `{format(value, 'g') if isinstance(value, float) else value}`"
            for preset, value in values.items()
            if value is not None or len(presets) > 1
        )
        entries.append(f"`{name}`\n: {as_text(meaning)}<br>{given}".removesuffix("<br>"))
    return "\n\n".join(entries)


def run_listing(config: type[RunConfig]) -> str:
    return listing(config, {"Default": {}}, meanings(config).keys() - config.preset_settings())


def preset_listing(config: type[RunConfig], presets: Mapping[str, Mapping[str, Any]]) -> str:
    return listing(config, presets, config.preset_settings())


def as_text(words: str) -> str:
    return words.replace("$", r"\$").replace("<", r"\<").replace("*_", r"\*_")


def parameters() -> str:
    sections = {
        "Every trainer": run_listing(RunConfig),
        "The translator's run": run_listing(TranslatorConfig),
        "The translator's presets": preset_listing(TranslatorConfig, PRESETS),
        "UniPrior's runs": run_listing(UniPriorConfig),
        **{
            f"The presets of `{task}`": preset_listing(UniPriorConfig, find_task(task).presets)
            for task in TASKS
        },
        "The enhancer's presets": listing(
            enhancer.EnhancerConfig, enhancer.PRESETS, meanings(enhancer.EnhancerConfig)
        ),
    }
    opening = (
        "# Parameters\n\nEach is `-p batch_size 8` to papermill, `--batch-size 8` on the command "
        "line, and `batch_size=8` in Python. One that is left out follows the preset. Every "
        "trainer also takes [`losses` of your own](../training.md#a-loss-of-your-own)."
    )
    return "\n\n".join([opening, *(f"## {title}\n\n{body}" for title, body in sections.items())])


def commands() -> str:
    text = cli.app.generate_docs()
    blocks, kept = text[text.index("\n## n2d3") :].split("\n\n"), []
    for before, block in pairwise(["", *blocks]):
        if not block.startswith(_GROUPS_LEFT_OUT) and not before.startswith(_GROUPS_LEFT_OUT):
            kept.append(as_text(block))
    opening = (
        "# The command line\n\nThe trainers and `enhance` also take [their parameters]"
        "(parameters.md). [The guide](../usage.md) says what is read and written.\n"
    )
    return opening + "\n\n".join(kept)


def setup(app: Sphinx) -> dict[str, bool]:
    FOLDER.mkdir(exist_ok=True)
    for page in (parameters, commands):
        (FOLDER / f"{page.__name__}.md").write_text(page() + "\n", encoding="utf-8")
    return {"parallel_read_safe": True}
