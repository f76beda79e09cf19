"""A notebook's parameters, checked and converted."""

import ast
import linecache
from typing import Any

from n2d3_core.training.settings import convert, refuse_unknown

_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "object": Any}


def parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """Check and convert a notebook's parameters in its `globals()`, and return them.

    papermill only warns of a misspelt name, and guesses at types. Its cell, like the one that
    declares the parameters, starts with "# Parameters". IPython keeps both in `linecache`, even
    under nbval, which turns its history off.
    """
    sources = ["".join(entry[2]) for entry in list(linecache.cache.values()) if len(entry) > 1]
    cells = [ast.parse(source).body for source in sources if source.startswith("# Parameters")]
    declared = {
        ast.unparse(line.target): _TYPES[ast.unparse(line.annotation)]
        for cell in cells
        for line in cell
        if isinstance(line, ast.AnnAssign)
    }
    given = [ast.unparse(line.targets[0]) for line in cells[-1] if isinstance(line, ast.Assign)]
    refuse_unknown(given, declared)
    values = {name: convert(name, namespace[name], kind | None) for name, kind in declared.items()}
    namespace.update(values)
    return values
