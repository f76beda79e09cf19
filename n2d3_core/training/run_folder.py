"""The folder that holds one run, and the rules that keep two runs out of it."""

import contextlib
import hashlib
import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from n2d3_core.errors import SettingsError, TrainingError
from n2d3_core.media import atomic
from n2d3_core.media.migrations import FORMAT_VERSION, as_first_stated, migrated
from n2d3_core.training.budget import Budget
from n2d3_core.training.checkpoint import read_position
from n2d3_core.training.code_digests import CodeDigests

# Killed papermill leaves its kernel, and a killed run its workers, holding the lock for a moment.
_LOCK_PATIENCE_SECONDS = 8
_UNREADABLE = "unreadable.json"
_BUDGET = "steps", "minutes"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named_after(
        cls, parent: Path, label: str, settings: Mapping[str, Any], code: CodeDigests
    ) -> "RunFolder":
        """A second digest, of the code, is added only where other code has taken the name."""
        label = re.sub(r"[^\w.-]", "_", label)  # A data set can be named by a path.
        first = cls(parent / f"{label}-{_short_digest(as_first_stated(settings))}")
        second = cls(Path(f"{first.path}-{_short_digest(code.digests)}"))
        stored = first.stored_settings() if first.trained else None
        taken = stored and code.changed_since(stored.get("code"))
        return second if taken or second.trained else first

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def log(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.json"

    @property
    def model(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def loss_curves(self) -> Path:
        return self.path / "losses.png"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def trained(self) -> bool:
        return self.checkpoint.exists() or self.model.exists()

    @property
    def finished(self) -> bool:
        return self.model.exists() and self.metrics.exists()

    def sheet(self, step: int) -> Path:
        return self.path / "sheets" / f"step-{step:07d}.jpg"

    def newest_sheet(self) -> Path | None:
        return max(self.path.glob("sheets/step-*.jpg"), default=None)

    def read_log(self) -> list[dict[str, float]]:
        """Without a line that a living or killed run has only begun."""
        return [json.loads(line) for line in self.log.read_bytes().split(b"\n")[:-1]]

    def note_unreadable(self, messages: Iterable[str] = ()) -> list[str]:
        """Add to the list of pictures that training left out, which outlasts a restart."""
        file = self.path / _UNREADABLE
        known: list[str] = json.loads(file.read_bytes()) if file.exists() else []
        if new := sorted(set(messages) - set(known)):
            atomic.write_json(file, known + new)
        return known + new

    @contextlib.contextmanager
    def claim(self, settings: Mapping[str, Any], code: CodeDigests) -> Iterator[None]:
        """Hold the folder for a run with these settings. The system frees it if the run dies.

        A run that has spent its budget is extended, if these differ only in a larger one.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".lock", timeout=_LOCK_PATIENCE_SECONDS)
        try:
            lock.acquire()
        except Timeout:
            raise TrainingError(
                f"Another run is using {self.path}. Wait for it, or choose another run_dir."
            ) from None
        try:
            stored = self.stored_settings()
            trained = self.trained or self.metrics.exists()
            others = self.log, self.loss_curves, self.path / _UNREADABLE, self.newest_sheet()
            if stored is None and (trained or any(file and file.exists() for file in others)):
                raise TrainingError(
                    f"{self.path} holds results but no config.json. Choose another run_dir."
                )
            if stored and trained:
                extension = self._extension(stored, settings)
                budget = {name: settings[name] for name in _BUDGET if extension}
                self._refuse_other_settings(migrated(stored) | budget, settings)
                self._refuse_other_code(stored, code)
                if extension:
                    self._extend(extension, budget)
            else:  # The settings of a start that failed bind nobody.
                stated = {"format_version": FORMAT_VERSION, **settings, "code": code._asdict()}
                atomic.write_json(self.config, stated)
            atomic.remove_leftovers(self.config, self.model, self.checkpoint, self.metrics)
            yield
        finally:
            lock.release()

    def stored_settings(self) -> dict[str, Any] | None:
        if not self.config.exists():
            return None
        try:
            stored: dict[str, Any] = json.loads(self.config.read_bytes())
            newer = stored["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError):
            raise TrainingError(
                f"{self.config} is not the config of an N2D3 run. Choose another run_dir."
            ) from None
        if newer:
            raise TrainingError(f"{self.path} was written by a newer release. Upgrade N2D3.")
        return stored

    def _extension(
        self, stored: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """Where the stored budget ended, if it has and the one in `settings` goes further."""
        old, new = (Budget(*map(side.get, _BUDGET)) for side in (stored, settings))
        if old == new or not self.checkpoint.exists():
            return None
        end = read_position(self.checkpoint)
        if not new.spent(end.step, end.seconds) < old.spent(end.step, end.seconds) == 1:
            return None
        return {"at_step": end.step, "at_seconds": round(end.seconds, 1), "from": asdict(old)}

    def _extend(self, extension: Mapping[str, Any], budget: Mapping[str, Any]) -> None:
        """config.json changes last, so that an interruption leaves the old run or the new one."""
        kept = self.path / f"step-{extension['at_step']:07d}"
        for file in filter(Path.exists, (self.config, self.log, self.model, self.metrics)):
            atomic.write_bytes(kept / file.name, file.read_bytes())
        self.metrics.unlink(missing_ok=True)
        stored = json.loads(self.config.read_bytes())
        extended = [*stored.get("extended", []), extension]
        atomic.write_json(self.config, {**stored, **budget, "extended": extended})

    def _refuse_other_settings(
        self, stored: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> None:
        differences = [
            f"\n  {name}: {stored.get(name)!r} there, {value!r} now"
            for name, value in settings.items()
            if stored.get(name) != value
        ]
        if differences:
            extending = (
                "Once it has finished, a larger budget alone extends it."
                if self.checkpoint.exists()
                else "It has no checkpoint, so it cannot be extended."
            )
            raise SettingsError(
                f"{self.path} holds a run with other settings:{''.join(differences)}\n"
                f"Give the same settings to resume it, or choose another run_dir. {extending}"
            )

    def _refuse_other_code(self, stored: dict[str, Any], code: CodeDigests) -> None:
        if changed := code.changed_since(stored.get("code")):
            raise SettingsError(
                f"{self.path} holds a run with other code in {' and '.join(changed)}. Choose "
                'another run_dir or, to go on all the same, delete "code" from its config.json.'
            )
        if not code.comparable_with(stored.get("code")):
            _log.warning(
                "%s has no digest of its code from this N2D3 and Python. It is taken as unchanged.",
                self.path,
            )
            atomic.write_json(self.config, stored | {"code": code._asdict()})


def losses_in(log: Iterable[Mapping[str, float]]) -> list[str]:
    logged = dict.fromkeys(name for line in log for name in line)
    return [name for name in logged if name not in ("step", "seconds", "seconds_left")]


def _short_digest(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:8]
