"""A folder of images with a sub-folder for each class, perhaps under `train` and `test`."""

import math
import warnings
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from logreg.config.schema import Data, Features
from logreg.config.sources import IMAGES, UNREAD_IMAGES, Paths
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import files_of, one_file, reading
from logreg.data.pixels import decoded, opened
from logreg.errors import DataError, counted, listed
from logreg.runtime.arrays import Array
from logreg.runtime.memory import require_memory
from logreg.runtime.threads import spans, thread_count

MOST_KEPT_PIXELS, SAMPLE_FILES, MOST_PIECE_FILES = 64 * 64, 200, 1000
BYTES_A_FILE, BYTES_A_PROCESS = 5000, 20_000_000
"""Opening a file, and starting a process, take as long as decoding this many."""
SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("val", "valid", "validation"), "validation")
GREYS = ("1", "L", "LA", "I", "I;16", "F")


def load(data: Data, features: Features) -> Dataset:
    with reading(root := one_file(data.path)):
        folders = {
            SPLITS[p.name.lower()]: p
            for p in sorted(root.iterdir())
            if p.name.lower() in SPLITS and p.is_dir()
        }
    folders = folders if "train" in folders else {"train": root}
    folders |= {
        s: one_file(p)
        for s, p in (("test", data.test_path), ("validation", data.validation_path))
        if p
    }
    found = {split: labelled_files(folder) for split, folder in folders.items()}
    shape = _shape_for(found["train"][0])
    pairs = {split: (read_images(files, shape), labels) for split, (files, labels) in found.items()}
    kind = "colour" if shape[2:] else "grey"
    images = counted(sum(len(files) for files, _ in found.values()), "image")
    note = f"{root}: read {images} as {shape[1]} × {shape[0]}, {kind}."
    return replace(array_dataset(str(root), 255.0, **pairs), notes=(note,))


def image_files(source: Paths) -> list[Path]:
    """Other files are left out, unless they are images that would then be missed."""
    suffixes = {path: path.suffix.lower() for path in files_of(source)}
    if unread := [path for path, suffix in suffixes.items() if suffix in UNREAD_IMAGES]:
        raise DataError(
            f"{listed(unread, 3)}: logreg cannot read this kind of image. Convert it to PNG or "
            "JPEG, or move it away."
        )
    return [path for path, suffix in suffixes.items() if suffix in IMAGES]


def labelled_files(folder: Path) -> tuple[list[Path], Array]:
    files, depth = image_files(folder), len(folder.parts)
    if loose := [path for path in files if len(path.parts) < depth + 2] or (
        [] if files else [folder]
    ):
        raise DataError(
            f"{loose[0]}: it has no class. Put each class's images in a folder of its name."
        )
    return files, np.array([path.parts[depth] for path in files], object)


def read_images(files: list[Path], shape: tuple[int, ...]) -> Array:
    """In several processes if that pays, as most of Pillow's work on small images is in Python."""
    require_memory(len(files) * math.prod(shape), "The images", "Use fewer.")
    with reading(files[0]):
        work = len(files) * (BYTES_A_FILE + files[0].stat().st_size)
    count = min(thread_count(), work // BYTES_A_PROCESS)
    pieces = spans(len(files), min(len(files) // max(4 * count, 1) + 1, MOST_PIECE_FILES))
    pixels = np.empty((len(files), *shape), np.uint8)
    with ExitStack() as stack:
        each: Any = map
        if count > 1:
            from joblib.externals import loky  # Unlike Python's own, it needs no main guard.

            each = stack.enter_context(loky.ProcessPoolExecutor(count)).map
        results = each(partial(decoded, shape=shape), [files[span] for span in pieces])
        for span, data in zip(pieces, results, strict=True):
            pixels[span] = np.frombuffer(data, np.uint8).reshape(-1, *shape)
    return pixels


def _shape_for(files: list[Path]) -> tuple[int, ...]:
    """The commonest size, made smaller if it is large. In colour if any of a sample is."""
    sizes, is_grey = Counter[tuple[int, int]](), True
    for path in files[:: len(files) // SAMPLE_FILES + 1]:
        with warnings.catch_warnings(action="ignore"), opened(path) as image:
            sizes[image.size] += 1
            is_grey &= image.mode in GREYS
    ((width, height), _), *_ = sizes.most_common(1)
    factor = min(math.sqrt(MOST_KEPT_PIXELS / (width * height)), 1)
    return max(round(height * factor), 1), max(round(width * factor), 1), *(() if is_grey else (3,))
