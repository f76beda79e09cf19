"""The folder that holds one run, and the rules that keep two runs out of it."""

import contextlib
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from n2d3_core.errors import SettingsError, TrainingError
from n2d3_core.media import atomic
from n2d3_core.media.migrations import FORMAT_VERSION, as_first_stated, migrated
from n2d3_core.media.paths import runs_folder

# A killed papermill leaves its kernel alive for a moment, and the lock with it.
_LOCK_PATIENCE_SECONDS = 3
_UNREADABLE = "unreadable.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named_after(cls, label: str, settings: Mapping[str, Any]) -> "RunFolder":
        stated = json.dumps(as_first_stated(settings), sort_keys=True)
        digest = hashlib.sha256(stated.encode()).hexdigest()
        return cls(runs_folder() / f"{label}-{digest[:8]}")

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

    def sheet(self, step: int) -> Path:
        return self.path / "sheets" / f"step-{step:07d}.jpg"

    def newest_sheet(self) -> Path | None:
        return max(self.path.glob("sheets/step-*.jpg"), default=None)

    def read_log(self) -> list[dict[str, float]]:
        return [json.loads(line) for line in self.log.read_text(encoding="utf-8").splitlines()]

    def note_unreadable(self, messages: Iterable[str] = ()) -> list[str]:
        """Add to the list of pictures that training left out, which outlasts a restart."""
        file = self.path / _UNREADABLE
        known: list[str] = json.loads(file.read_bytes()) if file.exists() else []
        if new := sorted(set(messages) - set(known)):
            atomic.write_json(file, known + new)
        return known + new

    @contextlib.contextmanager
    def claim(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Hold the folder for a run with these settings. The system frees it if the run dies."""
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
            trained = any(file.exists() for file in (self.model, self.checkpoint, self.metrics))
            others = self.log, self.loss_curves, self.path / _UNREADABLE, self.newest_sheet()
            if stored is None and (trained or any(file and file.exists() for file in others)):
                raise TrainingError(
                    f"{self.path} holds results but no config.json. Choose another run_dir."
                )
            if stored and trained:
                self._refuse_other_settings(migrated(stored), settings)
            else:  # The settings of a start that failed bind nobody.
                atomic.write_json(self.config, {"format_version": FORMAT_VERSION, **settings})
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

    def _refuse_other_settings(
        self, stored: Mapping[str, Any], settings: Mapping[str, Any]
    ) -> None:
        differences = [
            f"\n  {name}: {stored.get(name)!r} there, {value!r} now"
            for name, value in settings.items()
            if stored.get(name) != value
        ]
        if differences:
            raise SettingsError(
                f"{self.path} holds a run with other settings:{''.join(differences)}\n"
                "Give the same settings to resume it, or choose another run_dir."
            )
