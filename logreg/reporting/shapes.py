"""A column's curve over a histogram of its values, and a pair's map."""

from typing import Any

import numpy as np

from logreg.evaluation.findings import Findings
from logreg.evaluation.shapes import Curve, PairMap
from logreg.reporting.canvas import GREY, PALETTE, label, legend_above, short

MOST_TICKS = 12


def named_shapes(findings: Findings) -> dict[str, Curve | PairMap]:
    shapes = [shape for entry in findings.matters for shape in entry.shapes]
    return {
        f"{name}_{number}": shape
        for name, kind in (("curve", Curve), ("pair", PairMap))
        for number, shape in enumerate((s for s in shapes if isinstance(s, kind)), 1)
    }


def draw_shape(shape: Curve | PairMap, axes: Any) -> None:
    _curve(shape, axes) if isinstance(shape, Curve) else _map(shape, axes)


def _curve(curve: Curve, axes: Any) -> None:
    counts, edges = np.histogram(curve.values, 40, (curve.grid[0], curve.grid[-1]))
    heights, beneath = 0.25 * counts / max(int(counts.max()), 1), axes.get_xaxis_transform()
    axes.fill_between(
        edges, np.append(heights, 0), step="post", color="#d9dde2", lw=0, transform=beneath
    )
    for (name, logits), colour in zip(curve.logits.items(), PALETTE, strict=False):
        axes.plot(curve.grid, logits, color=colour, label=short(name, 10))
    axes.axhline(0, color=GREY, linewidth=1, linestyle=":")
    label(axes, curve.owner[0], "Log-odds against the average row")
    legend_above(axes)
    axes.set_position((0.15, 0.15, 0.81, 0.76 - 0.06 * (len(curve.logits) > 4)))


def _map(pair: PairMap, axes: Any) -> None:
    largest = np.nanmax(np.abs(pair.logits)) or 1
    shades = {"cmap": "PuOr_r", "vmin": -largest, "vmax": largest}
    image = axes.imshow(pair.logits, aspect="auto", interpolation="nearest", **shades)
    for levels, set_ticks, style in zip(
        pair.levels,
        (axes.set_yticks, axes.set_xticks),
        ({}, {"rotation": 35, "ha": "right"}),
        strict=True,
    ):
        every = -(-len(levels) // MOST_TICKS)
        set_ticks(
            range(0, len(levels), every), [short(x, 14) for x in levels[::every]], size=8, **style
        )
    axes.set_position((0.28, 0.29, 0.55, 0.68))
    axes.figure.colorbar(image, axes.figure.add_axes((0.85, 0.29, 0.03, 0.68)))
    axes.set_facecolor("#d9dde2")
    label(axes, *pair.owner[::-1])
