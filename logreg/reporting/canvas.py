"""The look that all figures share, and their conversion to PNG."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from logreg.errors import printable
from logreg.reporting.pictures import png

BLUE, ORANGE, GREY, INK = "#0072b2", "#e69f00", "#8a9099", "#22262b"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", "#d55e00", INK)
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "xtick.color": "#5b626b",
    "ytick.color": "#5b626b",
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
}
SIZE, DOTS_AN_INCH = (4.8, 3.5), 150
_DRAWING = threading.Lock()
"""Matplotlib's style is global."""


def render(draw: Callable[[Any], None]) -> bytes:
    with _DRAWING, rc_context(STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as a glyph that the font lacks.
        figure = Figure(SIZE, DOTS_AN_INCH, facecolor="white")
        canvas: Any = FigureCanvasAgg(figure)
        axes = figure.add_axes((0.15, 0.15, 0.81, 0.76))
        axes.locator_params(nbins=6)
        draw(axes)
        canvas.draw()
        return png(np.asarray(canvas.buffer_rgba())[..., :3])


def label(axes: Any, across: str, up: str) -> None:
    axes.set_xlabel(short(across, 60))
    axes.set_ylabel(short(up, 45))


def legend_above(axes: Any) -> None:
    """Outside the plot, where it can cover no data."""
    handles, labels = axes.get_legend_handles_labels()
    spacing = {"ncols": 4, "borderaxespad": 0.1, "columnspacing": 1.2, "handlelength": 1.6}
    axes.legend(handles, labels, loc="lower left", bbox_to_anchor=(-0.02, 1), **spacing)


def log_scale(axes: Any, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_major_locator(LogLocator(numticks=6))
    axis.set_minor_locator(NullLocator())


def short(text: str, most: int = 16) -> str:
    # The zero-width space keeps a legend from hiding a name that starts with an underscore.
    text = "\u200b" * text.startswith("_") + printable(text)
    return text if len(text) <= most else f"{text[: most - 1]}…"
