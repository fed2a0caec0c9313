"""Claiming a folder for a run, and marking it as started and as finished."""

import hashlib
import itertools
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from logreg.errors import ConfigError, DataError, TrainingError
from logreg.store.atomic import PARTIAL, write_atomically

FORMAT = 2
CONFIG, METRICS, CHECKSUMS = "config.yaml", "metrics.json", "checksums.json"
FEATURES, WEIGHTS, NETWORK = "features.json", "weights.npz", "model.keras"
STARTED, CHECKPOINT, LOCK = "unfinished.json", "checkpoint.npz", ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def claim(cls, out: Path | None, name: str) -> Self:
        """`out`, if it is new or empty; else a new folder named for the time."""
        stem = Path("runs", name, time.strftime("%Y-%m-%d_%H-%M-%S"))
        try:
            if out is not None:
                refuse_occupied(out)
                out.mkdir(parents=True, exist_ok=True)
                (out / LOCK).touch(exist_ok=False)
                return cls(out)
            for attempt in itertools.count(1):
                path = stem if attempt == 1 else stem.with_name(f"{stem.name}_{attempt}")
                stem.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):
                    path.mkdir()
                    break
        except OSError as error:
            raise ConfigError(
                f"{out or stem}: cannot make the run folder: {error.strerror}. "
                "Choose another with --out."
            ) from None
        return cls(path)

    @classmethod
    def latest(cls, path: Path, finished: bool = True) -> Self:
        """The run at `path`, or else the latest of those in it, such as in `runs/NAME`."""
        marks = (METRICS,) if finished else (METRICS, STARTED)
        inside = (
            [] if cls(path).is_run else cls.within(path, marks) or cls.within(path / "sweep", marks)
        )
        return cls(inside[-1] if inside else path)

    @staticmethod
    def within(path: Path, marks: tuple[str, ...] = (METRICS,)) -> list[Path]:
        """In the order in which they were started."""
        found = {
            file.parent
            for mark in marks
            for file in path.glob(f"*/{mark}")
            if (file.parent / CONFIG).exists()
        }
        return sorted(found, key=lambda run: ((run / CONFIG).stat().st_mtime_ns, run.name))

    @property
    def is_run(self) -> bool:
        return self.is_finished or (self.path / STARTED).exists()

    @property
    def is_finished(self) -> bool:
        return (self.path / METRICS).exists()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other processes out, and turn a failure to write into a message."""
        try:
            with FileLock(self.path / LOCK, blocking=False):
                for leftover in self.path.rglob(f"{PARTIAL}*"):
                    leftover.unlink()
                yield
        except Timeout:
            raise DataError(f"{self.path}: another process is still writing this run.") from None
        except OSError as error:
            raise TrainingError(
                f"{error.filename or self.path}: {error.strerror or error}. Earlier runs are "
                f"untouched. Once that is mended, run: logreg resume {self.path}"
            ) from None
        if self.is_finished:
            (self.path / LOCK).unlink(missing_ok=True)

    def start(self, config_yaml: str, data_fingerprint: str) -> None:
        write_atomically(self.path / CONFIG, config_yaml)
        marks = {"format": FORMAT, "data": data_fingerprint, "config": self._checksum(CONFIG)}
        write_atomically(self.path / STARTED, json.dumps(marks))

    def started_with(self) -> str:
        """The data's fingerprint at the start of an unfinished run whose config is unchanged."""
        if not (self.path / STARTED).exists():
            raise DataError(f"{self.path}: no run was started in this folder. Use `logreg train`.")
        marks = self._versioned(STARTED)
        self._verify(CONFIG, marks.get("config"))
        return str(marks.get("data"))

    def finish(self, document: dict[str, Any]) -> None:
        """`metrics.json` comes last, so that it marks a folder in which everything is whole."""
        document = {"format": FORMAT} | document
        text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
        checksums = {name: self._checksum(name) for name in (CONFIG, FEATURES, WEIGHTS, NETWORK)}
        checksums[METRICS] = hashlib.sha256(text.encode()).hexdigest()
        write_atomically(self.path / CHECKSUMS, json.dumps(checksums, indent=2))
        write_atomically(self.path / METRICS, text)
        for name in (STARTED, CHECKPOINT):
            (self.path / name).unlink(missing_ok=True)

    def discard(self) -> None:
        """Empty a folder without a fit or a checkpoint, so that a corrected config can use it."""
        is_of_use = (self.path / WEIGHTS).exists() or (self.path / CHECKPOINT).exists()
        for entry in () if is_of_use else self.path.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def verified_metrics(self) -> dict[str, Any]:
        if not self.is_finished:
            advice = "Name a folder that `logreg train` wrote, such as runs/NAME/TIME."
            if (self.path / STARTED).exists():
                advice = f"Finish it with: logreg resume {self.path}"
            raise DataError(f"{self.path}: this is not a finished run: no {METRICS}. {advice}")
        metrics, checksums = self._versioned(METRICS), self._json(CHECKSUMS)
        for name in (METRICS, CONFIG, FEATURES, WEIGHTS, NETWORK):
            self._verify(name, checksums.get(name))
        return metrics

    def damaged(self, name: str) -> DataError:
        return DataError(
            f"{self.path / name}: the file is missing, cut short or edited since the run wrote it. "
            "Restore it from a copy, or train again."
        )

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except OSError, ValueError, TypeError, RecursionError:
            raise self.damaged(name) from None

    def _versioned(self, name: str) -> dict[str, Any]:
        content = self._json(name)
        if not isinstance(content.get("format"), int):
            raise self.damaged(name)
        if content["format"] > FORMAT:
            raise DataError(
                f"{self.path}: the run has format {content['format']}, which is newer than this "
                f"version of logreg reads ({FORMAT}). Upgrade logreg."
            )
        return content

    def _checksum(self, name: str) -> str:
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _verify(self, name: str, checksum: str | None) -> None:
        if not (self.path / name).is_file() or self._checksum(name) != checksum:
            raise self.damaged(name)


def refuse_occupied(out: Path | None) -> None:
    if out is not None and out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise ConfigError(f"{out}: it already holds other files. Give --out a new or empty folder.")
