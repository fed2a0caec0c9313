"""Image files as bytes. It imports little, so that helper processes start quickly."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from logreg.errors import DataError

MOST_PIXELS = 64_000_000


def decoded(files: Sequence[Path], shape: tuple[int, ...]) -> bytes:
    """Upright, on white where they are transparent, and resized to the `shape`."""
    mode, size = "RGB" if shape[2:] == (3,) else "L", (shape[1], shape[0])

    def pixels(path: Path) -> bytes:
        with opened(path) as image:
            image.draft(mode, (2 * max(shape),) * 2)  # A JPEG then decodes at a smaller size.
            image = _plain(image, mode)
            return bytes((image if image.size == size else image.resize(size)).tobytes())

    with warnings.catch_warnings(action="ignore"):
        return b"".join(map(pixels, files))


def _plain(image: Any, mode: str) -> Any:
    if "exif" in image.info or image.format == "TIFF":
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with Image.open(io.BytesIO(path.read_bytes())) as image:
            if image.width * image.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise DataError(
            f"{path}: the limit for an image is {MOST_PIXELS:,} pixels. Make it smaller."
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise DataError(
            f"{path}: cannot read it as an image ({cause}). Replace or remove it."
        ) from None
