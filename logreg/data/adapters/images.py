"""A folder of images with a sub-folder for each class, perhaps under `train` and `test`."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from logreg.config.schema import Data, Features
from logreg.config.sources import IMAGES, Paths
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import files_of, one_file, reading
from logreg.errors import DataError, counted
from logreg.runtime.arrays import Array
from logreg.runtime.memory import require_memory
from logreg.runtime.threads import in_threads, spans

MOST_PIXELS, MOST_KEPT_PIXELS = 64_000_000, 64 * 64
SAMPLE_FILES, THREADS_FROM_BYTES, PIECE_FILES = 200, 20_000, 64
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
    return [path for path in files_of(source) if path.suffix.lower() in IMAGES]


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
    """As bytes, upright, on white where they are transparent, and resized to the `shape`."""
    require_memory(len(files) * math.prod(shape), "The images", "Use fewer.")
    pixels, mode = np.empty((len(files), *shape), np.uint8), "RGB" if shape[2:] == (3,) else "L"

    def fill(span: slice) -> None:
        for index in range(span.start, span.stop):
            with _opened(files[index]) as image:
                image.draft(mode, (2 * max(shape),) * 2)  # A JPEG then decodes at a smaller size.
                pixels[index] = np.asarray(_plain(image, mode).resize(shape[1::-1])).reshape(shape)

    with reading(files[0]):  # Small images take less time to decode than threads to take turns.
        at_once = None if files[0].stat().st_size > THREADS_FROM_BYTES else 1
    with warnings.catch_warnings(action="ignore"):
        in_threads(fill, spans(len(files), PIECE_FILES), at_once)
    return pixels


def _plain(image: Any, mode: str) -> Any:
    if "exif" in image.info or image.format == "TIFF":
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def _shape_for(files: list[Path]) -> tuple[int, ...]:
    """The commonest size, made smaller if it is large. In colour if any of a sample is."""
    sizes, is_grey = Counter[tuple[int, int]](), True
    for path in files[:: len(files) // SAMPLE_FILES + 1]:
        with warnings.catch_warnings(action="ignore"), _opened(path) as image:
            sizes[image.size] += 1
            is_grey &= image.mode in GREYS
    ((width, height), _), *_ = sizes.most_common(1)
    factor = min(math.sqrt(MOST_KEPT_PIXELS / (width * height)), 1)
    return max(round(height * factor), 1), max(round(width * factor), 1), *(() if is_grey else (3,))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise DataError(
            f"{path}: the limit for an image is {MOST_PIXELS:,} pixels. Make it smaller."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        raise DataError(
            f"{path}: cannot read it as an image ({error}). Replace or remove it."
        ) from None
