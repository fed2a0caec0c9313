"""Arrays as PNG images."""

import io
import math

import matplotlib
import numpy as np
from PIL import Image

from logreg.runtime.arrays import Array, Floats

MOST_TILES = 100


def png(pixels: Array) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "png", compress_level=3)
    return buffer.getvalue()


def stretched(image: Array) -> Array:
    """In RGB, over its own range."""
    pixels = np.atleast_3d(image.astype(np.float64))
    shades = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    return np.asarray((255 * shades).astype(np.uint8).repeat(3 // pixels.shape[2], axis=2))


def weight_tiles(coefficients: Floats, shape: tuple[int, ...]) -> Array:
    """Each output's kernel as an RGB picture: red counts for the class, blue against."""
    kernels = coefficients[:MOST_TILES, :-1].reshape(-1, *shape[:2], math.prod(shape[2:])).mean(3)
    reach = np.quantile(np.abs(kernels), 0.995) or 1
    colours = matplotlib.colormaps["RdBu_r"](0.5 + kernels / (2 * reach), bytes=True)
    return np.asarray(colours[..., :3])


def mosaic(tiles: Array, across: int, gap: int = 1) -> Array:
    down = -(-len(tiles) // across)
    padding = ((0, down * across - len(tiles)), (gap, gap), (gap, gap), (0, 0))
    padded = np.pad(tiles, padding, constant_values=255)
    grid = padded.reshape(down, across, *padded.shape[1:]).swapaxes(1, 2)
    return grid.reshape(down * padded.shape[1], across * padded.shape[2], 3)
