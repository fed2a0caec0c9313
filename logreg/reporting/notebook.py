"""A finished run as a few lines of HTML, for a notebook."""

from html import escape
from pathlib import Path
from typing import Any

from logreg.errors import listed
from logreg.reporting import wording


def render_summary(folder: Path, metrics: dict[str, Any]) -> str:
    split, rows = metrics["headline"]["split"], metrics["rows"]["train"]
    classes = listed(metrics["classes"], 6)
    title = f"logreg: {metrics['features']:,} features, {rows:,} training rows, classes {classes}"
    figures = {
        wording.split_name(split): metrics[split],
        "baseline": metrics["headline"]["baseline"],
    }
    lines = [["", *wording.METRIC_NAMES.values()]]
    lines += [
        [name, *(wording.fixed(own[key], 3) for key in wording.METRIC_NAMES)]
        for name, own in figures.items()
    ]
    table = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in line)}</tr>" for line in lines)
    notes = "".join(
        f"<p>{escape(text)}</p>"
        for text in (*metrics["attention"], f"Report: {folder / 'report.html'}")
    )
    body = f"<b>{escape(title)}</b><table>{table}</table>{notes}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
