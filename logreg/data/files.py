"""Finding, fetching and opening users' data files."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from logreg.config.sources import NO_DATA, Paths, files_in, is_pattern, paths_of
from logreg.errors import DataError, listed, nearest

BUNDLED = Path(__file__).parent / "bundled"
DOWNLOAD_TIMEOUT_SECONDS = 15
MOST_EXPANSION, ALWAYS_UNPACKED = 500, 2**27


def ensure_present(path: Path, url: str | None, sha256: str | None) -> None:
    if url and not path.exists():
        _download(path, url, sha256)
    elif sha256:
        with reading(path), path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != sha256.lower():
            raise DataError(
                f"{path}: its SHA-256 is {found}, not the one in data.sha256. Replace the file, "
                "or correct the setting."
            )


def _download(path: Path, url: str, sha256: str | None) -> None:
    import pooch  # Slow to import, and most runs download nothing.

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=DOWNLOAD_TIMEOUT_SECONDS)
    try:
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=downloader)
    except (OSError, ValueError) as error:
        mismatch = "hash of downloaded file" in str(error)
        cause = "it does not match data.sha256" if mismatch else type(error).__name__
        raise DataError(
            f"{path.name} is needed, and fetching it from {url} failed ({cause}). "
            f"Put the file at {path}, or name your copy with data.path=FILE."
        ) from None


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read this file into a message."""
    try:
        yield
    except FileNotFoundError:
        neighbours = [p.name for p in path.parent.iterdir()] if path.parent.is_dir() else []
        match = nearest(path.name, neighbours)
        advice = f"Did you mean {match}?" if match else "Check the path."
        raise DataError(f"{path}: there is no such file. {advice}") from None
    except (
        EOFError,
        zlib.error,
        gzip.BadGzipFile,
        lzma.LZMAError,
        zstd.ZstdError,
        zipfile.BadZipFile,
    ):
        raise DataError(f"{path}: the file is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise DataError(f"{path}: cannot read it: {error.strerror or error}.") from None


class Place(str):
    """The name of a table in several files, which knows where each one's row numbers start."""

    def __init__(self, name: object) -> None:
        self.parts: list[tuple[int, Path]] = []


def row_in(place: str, number: int) -> str:
    start, file = max(
        (each for each in getattr(place, "parts", ()) if each[0] < number),
        default=(0, place),
        key=lambda each: each[0],
    )
    return f"{file}, row {number - start}"


def files_of(source: Paths) -> list[Path]:
    with reading(paths_of(source)[0]):
        return list(files_in(source))


def name_of(source: Paths) -> str:
    return listed(source, 3) if isinstance(source, tuple) else str(source)


def one_file(source: Paths | None) -> Path:
    if isinstance(source, tuple) or source is None or is_pattern(source):
        raise DataError(
            f"{source}: only tables can come in several parts. Name one file or folder."
        )
    return source


def open_bytes(path: Path) -> IO[bytes]:
    """Unpacked, if its name ends as a compressed file's does."""
    if (unpack := UNPACKERS.get(path.suffix.lower())) is None:
        return path.open("rb")
    return io.BufferedReader(_Limited(path, unpack(path)), 2**20)


def only_member(path: Path) -> str:
    with zipfile.ZipFile(path) as archive:
        names = [
            x
            for x in archive.namelist()
            if x[-1] != "/" and not any(map(NO_DATA.fullmatch, x.split("/")))
        ]
    if len(names) != 1:
        raise DataError(
            f"{path}: it holds {listed(names, 5) or 'nothing'}, not one file. "
            "Unpack it, and name the folder."
        )
    return names[0]


def _zipped(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        try:
            return archive.open(only_member(path))
        except RuntimeError as error:
            raise DataError(
                f"{path}: cannot unpack it ({error!s:.100}). Unpack it first."
            ) from None


UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _zipped,
    ".zst": zstd.open,
    ".zstd": zstd.open,
}


class _Limited(io.RawIOBase):
    def __init__(self, path: Path, unpacked: Any) -> None:
        self._path, self._unpacked = path, unpacked
        self._room = max(MOST_EXPANSION * path.stat().st_size, ALWAYS_UNPACKED)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._room -= (count := int(self._unpacked.readinto(buffer)))
        if self._room < 0:
            raise DataError(
                f"{self._path}: it expands more than {MOST_EXPANSION} times, which is the limit. "
                "If you trust it, unpack it first."
            )
        return count

    def close(self) -> None:
        self._unpacked.close()
        super().close()


def kind_of(start: bytes) -> str:
    """What a file is, by its first bytes."""
    import puremagic  # Only a refusal needs it.

    try:
        return str(puremagic.magic_string(start)[0].name)
    except puremagic.PureError, IndexError:
        return "binary data"
