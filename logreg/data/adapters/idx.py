"""A folder of IDX files, plain or gzipped, as MNIST and its relatives are published."""

import math
import re
from pathlib import Path

import numpy as np

from logreg.config.schema import Data, Features
from logreg.data.array_rows import array_dataset
from logreg.data.dataset import Dataset
from logreg.data.files import one_file, open_bytes, reading
from logreg.errors import DataError, listed
from logreg.runtime.arrays import Array

TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
PREFIXES = {"train": "train", "test": "(t10k|test)"}


def load(data: Data, features: Features) -> Dataset:
    with reading(folder := one_file(data.path)):
        files = sorted(path for path in folder.iterdir() if path.is_file())
    pairs = {}
    for split, prefix in PREFIXES.items():
        if split == "train" or any(re.search(prefix, path.name.lower()) for path in files):
            images, labels = (_find(folder, files, prefix, x) for x in ("images", "labels"))
            pairs[split] = images, labels
    divisor = 255.0 if pairs["train"][0].dtype == np.uint8 else 1.0
    return array_dataset(str(folder), divisor, **pairs)


def _find(folder: Path, files: list[Path], prefix: str, content: str) -> Array:
    found = [path for path in files if re.search(f"{prefix}.{content}", path.name.lower())]
    if len({path.name.removesuffix(".gz") for path in found}) != 1:
        raise DataError(
            f"{folder}: it should hold one file named like {prefix}-{content}-idx…, but holds "
            f"{listed(path.name for path in found or files) or 'none'}. "
            "Point data.path at a folder with the four files of one data set."
        )
    return read_idx(found[0])


def read_idx(path: Path) -> Array:
    with reading(path), open_bytes(path) as file:
        magic = file.read(4)
        if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in TYPES or not magic[3]:
            raise DataError(f"{path}: this is not an IDX file. A gzipped one must end in .gz.")
        shape = [int.from_bytes(file.read(4)) for _ in range(magic[3])]
        content = file.read()
    dtype = np.dtype(TYPES[magic[2]])
    if len(content) != math.prod(shape) * dtype.itemsize:
        raise DataError(
            f"{path}: its header promises {' × '.join(map(str, shape))} values, which is not what "
            "follows. The file is damaged or cut short: copy it again."
        )
    return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)
