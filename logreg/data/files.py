"""Finding, fetching and opening users' data files."""

import gzip
import hashlib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from logreg.errors import DataError, nearest

BUNDLED = Path(__file__).parent / "bundled"
DOWNLOAD_TIMEOUT_SECONDS = 15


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
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise DataError(f"{path}: the file is damaged or cut short. Copy it again.") from None
    except OSError as error:
        raise DataError(f"{path}: cannot read it: {error.strerror or error}.") from None


def open_bytes(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(path))
    return path.open("rb")
