"""A notebook's parameters, checked and converted."""

import ast
import contextlib
import linecache
from collections.abc import Collection, Iterable
from dataclasses import fields, make_dataclass
from typing import Any

from n2d3_core.training.config import RunConfig
from n2d3_core.training.settings import checked_fields, refuse_unknown

_TYPES = {"bool": bool, "int": int, "float": float, "str": str}


def parameters(namespace: dict[str, Any], settings: type | None = None) -> dict[str, Any]:
    """Check and convert the parameters in a notebook's `globals()`, and return them.

    papermill only warns of a misspelt name, and guesses at types. `settings` is the dataclass that
    has the right ones. Without it, the annotations in the notebook's own cell count.
    """
    settings = settings or _declared_in(namespace)
    defaults = {field.name: field.default for field in fields(settings)}
    given = checked_fields(settings, namespace)
    if issubclass(settings, RunConfig):  # `configure_run` fills in the preset, and checks the rest.
        defaults |= dict.fromkeys(settings.preset_settings()) | {"losses": namespace.get("losses")}
    for cell in _parameter_cells(namespace.get("In", []), defaults)[-1:]:
        refuse_unknown([name for line in cell for name in _assigned(line)], defaults)
    settings(**given)
    namespace.update(values := defaults | given)
    return values


def _parameter_cells(sources: Iterable[str], known: Collection[str]) -> list[list[ast.stmt]]:
    """Those that start as papermill's does, or declare a parameter, in the order they ran."""
    cells = []
    for source in sources:
        with contextlib.suppress(SyntaxError):  # Such a cell did not run.
            lines = ast.parse(source).body
            declared = (ast.unparse(x.target) for x in lines if isinstance(x, ast.AnnAssign))
            if source.startswith("# Parameters") or any(name in known for name in declared):
                cells.append(lines)
    return cells


def _assigned(line: ast.stmt) -> list[str]:
    targets = [line.target] if isinstance(line, ast.AnnAssign) else getattr(line, "targets", [])
    return [target.id for target in targets if isinstance(target, ast.Name)]


def _declared_in(namespace: dict[str, Any]) -> type:
    # nbval turns the history off, but IPython keeps each cell in `linecache` too.
    cached = ["".join(entry[2]) for entry in list(linecache.cache.values()) if len(entry) > 1]
    declared = {
        ast.unparse(line.target): _TYPES.get(ast.unparse(line.annotation), Any)
        for cell in _parameter_cells([*cached, *namespace.get("In", [])], ())
        for line in cell
        if isinstance(line, ast.AnnAssign)
    }
    return make_dataclass("Declared", [(name, kind, None) for name, kind in declared.items()])
