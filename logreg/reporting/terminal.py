"""Printing that treats everything as plain text."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from logreg.errors import printable


class Terminal:
    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(quiet=quiet, markup=False, emoji=False, highlight=False)
        if not self.console.is_terminal:
            self.console.width = 1000  # A file or a pipe gets whole lines.

    def line(self, text: str = "", style: str = "") -> None:
        self.console.print(Text(printable(text), style), soft_wrap=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for title in header:
            table.add_column(Text(printable(title)), overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self.console.print()
        self.console.print(table)
        self.console.print()
