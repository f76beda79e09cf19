"""A user's own data set, loss or task, named as `file.py:NAME`.

This runs the file. So a reference must come from the user, never from a model file or a run folder.
"""

import hashlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from n2d3_core.errors import SettingsError, suggest


def is_reference(text: str) -> bool:
    return text.rpartition(":")[0].endswith(".py")


def load_reference(reference: str, kind: type = object) -> Any:
    """What `file.py:NAME` names, which must be an instance of `kind`."""
    if not is_reference(reference):
        raise SettingsError(f"Name your own code as file.py:NAME, not as {reference!r}.")
    file, _, name = reference.rpartition(":")
    if not (path := Path(file).expanduser().resolve()).is_file():
        raise SettingsError(f"{reference}: there is no file {path}")
    defined = vars(_run_once(path))
    if name not in defined:
        known = [n for n, value in defined.items() if isinstance(value, kind) and n[0] != "_"]
        raise SettingsError(f"{file} defines no {name!r}. {suggest(name, known)}")
    if not isinstance(found := defined[name], kind):
        raise SettingsError(f"{reference} must be a {kind.__name__}, not a {type(found).__name__}.")
    return found


def _run_once(path: Path) -> ModuleType:
    """And again when it has been edited, which an `import` would not notice."""
    source = path.read_bytes()
    name = f"n2d3_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)  # Dataclasses look for their module there.
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:  # As for a script, its neighbours can be imported.
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
