"""Which files a path means, and so which adapter reads them."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

Paths = Path | tuple[Path, ...]

PACKED = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip")
UNREAD_IMAGES = (".heic", ".heif", ".jxl", ".svg", ".dcm", ".dng", ".cr2", ".nef", ".arw")
IMAGES: tuple[str, ...] = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
)
IMAGES += (".pbm", ".pgm", ".ppm")
LIBSVM = (".svm", ".libsvm", ".svmlight")
NO_DATA = re.compile(
    r"[._].*|~\$.*|readme.*|licen[cs]e.*|thumbs\.db|desktop\.ini|.*\.(md|crc)", re.I
)
"""Hidden files, markers such as `_SUCCESS`, and notes."""


def is_pattern(path: Path) -> bool:
    return not os.path.exists(path) and bool(re.search(r"[*?[]", str(path)))  # noqa: PTH110


def paths_of(source: Paths) -> tuple[Path, ...]:
    return source if isinstance(source, tuple) else (source,)


def files_in(source: Paths) -> Iterator[Path]:
    """Those of a folder or a pattern come in natural order, with `part-2` before `part-10`."""
    for path in paths_of(source):
        if is_pattern(path):
            found = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
            matches = [each for each in found if not NO_DATA.fullmatch(each.name)]
            matches.sort(key=_natural)
            yield from files_in(tuple(m for m in matches if "**" not in str(path) or m.is_file()))
        elif os.path.isdir(path):  # noqa: PTH112  Path.is_dir raises where it may not look.
            yield from _within(path, {path.resolve()})
        else:
            yield path


def _within(folder: Path, above: set[Path]) -> Iterator[Path]:
    with os.scandir(folder) as found:
        entries = [e for e in found if "=" in e.name[1:] or not NO_DATA.fullmatch(e.name)]
    for entry in sorted(entries, key=lambda entry: _natural(entry.name)):
        if not entry.is_dir():
            yield folder / entry.name
        elif (path := folder / entry.name).resolve() not in above:
            yield from _within(path, above | {path.resolve()})


def _natural(name: object) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name)), str(name)


def format_of(path: Path) -> str:
    """Its suffix, under any compression."""
    suffixes = [suffix.lower() for suffix in path.suffixes]
    return next((suffix for suffix in reversed(suffixes) if suffix not in PACKED), "")


def adapter_for(source: Paths) -> str:
    try:
        first = next(files_in(source), Path())
        names = os.listdir(source) if isinstance(source, Path) and os.path.isdir(source) else []  # noqa: PTH112, PTH208
    except OSError:
        return "table"
    if any(
        re.search(r"train.images", name.lower()) and re.search("idx|ubyte", name) for name in names
    ):
        return "idx"
    if names and any(
        format_of(path) in IMAGES + UNREAD_IMAGES for path in itertools.islice(files_in(source), 20)
    ):
        return "images"
    by_suffix = {".npz": "npz", ".npy": "npy"} | dict.fromkeys(LIBSVM, "libsvm")
    return next((by_suffix[s.lower()] for s in first.suffixes if s.lower() in by_suffix), "table")
