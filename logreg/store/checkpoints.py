"""Checkpoints, taken by elapsed time."""

import json
import time
import zipfile

import numpy as np

from logreg.store.atomic import replacing
from logreg.store.folder import CHECKPOINT, RunFolder
from logreg.training.progress import Snapshot

MOST_SHARE = 0.02
"""Of the run's time. A checkpoint that is slow to write delays the next one."""


class FolderCheckpoints:
    def __init__(self, folder: RunFolder, seconds: float) -> None:
        self._path, self._seconds = folder.path / CHECKPOINT, seconds
        self._due = time.monotonic() + seconds
        self.latest: Snapshot | None = None
        self.history: list[dict[str, float]] = []
        """The log so far. It is saved with each snapshot, so that the two always agree."""
        if self._path.exists():
            try:
                with np.load(self._path) as file:
                    arrays = dict(file)
                facts, self.history = json.loads(arrays.pop("json").tobytes())
            except ValueError, KeyError, EOFError, zipfile.BadZipFile:
                raise folder.damaged(CHECKPOINT) from None
            self.latest = Snapshot(arrays, facts)

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, snapshot: Snapshot) -> None:
        started = time.monotonic()
        text = np.frombuffer(json.dumps([snapshot.facts, self.history]).encode(), np.uint8)
        with replacing(self._path) as partial:
            np.savez(partial, allow_pickle=False, json=text, **snapshot.arrays)
        now = time.monotonic()
        self._due = now + max(self._seconds, (now - started) / MOST_SHARE)
