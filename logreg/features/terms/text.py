"""One column of free text as tf-idf features, weighted as scikit-learn does by default."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from logreg.data.tables.frame import Frame
from logreg.errors import counted
from logreg.features.terms import ColumnLoss, Entries, TableTerm, grams
from logreg.runtime.arrays import Values
from logreg.runtime.threads import ahead, in_threads, spans, thread_count

MOST_WORDS = 200_000
"""For each length of a run."""
LEAST_CHUNK_ROWS, MOST_CHUNK_ROWS = 2**11, 2**16
MERGED_FROM = 2**23


class TextTerm(TableTerm):
    kind: Literal["text"] = "text"
    column: str
    unit: Literal["words", "characters"] = "words"
    longest: int = 1
    """Of a run of those."""
    cuts_unspaced: bool = True
    """Whether scripts without spaces give characters and their pairs, in place of words."""
    words: list[str]
    idf: list[float]

    @classmethod
    def fit(
        cls, column: str, frame: Frame, unit: Literal["words", "characters"], longest: int
    ) -> Self:
        term, tables = cls(column=column, unit=unit, longest=longest, words=[], idf=[]), []

        def documents(rows: slice) -> pa.Table:
            counts = term._counts(frame.own.only([column]).take(rows)[column])
            holding = np.bincount(counts.values.indices, minlength=len(counts.grams))
            return pa.table({"gram": counts.grams, "rows": holding})

        for table in ahead(documents, _chunks(len(frame.own))):
            tables.append(table)
            tables = [_summed(tables)] if sum(map(len, tables[1:])) > MERGED_FROM else tables
        tables = tables if frame.share.is_whole else frame.share.team.gathered(_summed(tables))
        repeated = _summed(tables).filter(pc.field("rows") > 1)
        commonest = repeated.sort_by([("rows", "descending"), ("gram", "ascending")])
        kept = commonest[: MOST_WORDS * longest].sort_by("gram")
        idf = np.log((1 + len(frame)) / (1 + kept["rows"].to_numpy())) + 1
        return term.model_copy(update={"words": kept["gram"].to_pylist(), "idf": idf.tolist()})

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def slots(self) -> int:
        return 0

    def sources(self) -> list[str]:
        return [self.column]

    def details(self) -> dict[str, str]:
        runs = f"{self.width:,} runs of up to {self.longest} {self.unit}"
        return {self.column: runs if self.longest > 1 else counted(self.width, "word")}

    def losses(self) -> list[tuple[str, ColumnLoss]]:
        return [] if self.words else [(self.column, ColumnLoss.NO_WORDS)]

    def names(self) -> list[str]:
        quote = '"' if self.unit == "characters" else ""
        return [f"{self.column}:{quote}{word}{quote}" for word in self.words]

    def entries(self, frame: Frame) -> Entries:
        texts, (words, idf) = frame[self.column], self._vocabulary

        def weighted(rows: slice) -> Values:
            counts = self._counts(texts[rows])
            positions = pc.index_in(counts.grams, words).fill_null(-1).to_numpy()
            known = positions[positions >= 0]
            parts = idf[known], known, np.append(0, np.cumsum(positions >= 0)).astype(np.int32)
            values = counts.values @ sparse.csr_array(parts, (len(positions), self.width))
            values.sort_indices()  # First, so that a row's norm does not depend on its chunk.
            owners = np.repeat(np.arange(values.shape[0]), np.diff(values.indptr))
            values.data /= np.sqrt(np.bincount(owners, np.square(values.data)))[owners]
            return values

        return Entries(others=sparse.vstack(in_threads(weighted, _chunks(len(frame))), "csr"))

    @cached_property
    def _vocabulary(self) -> tuple[pa.Array, Values]:
        return pa.array(self.words, pa.large_string()), np.array(self.idf)

    def _counts(self, texts: pa.ChunkedArray) -> grams.Counts:
        if self.unit == "characters":
            return grams.of_characters(texts, self.longest)
        return grams.of_words(texts, self.longest, self.cuts_unspaced)


def _chunks(rows: int) -> list[slice]:
    return spans(rows, min(max(-(-rows // thread_count()), LEAST_CHUNK_ROWS), MOST_CHUNK_ROWS))


def _summed(tables: list[pa.Table]) -> pa.Table:
    totals = pa.concat_tables(tables).group_by("gram").aggregate([("rows", "sum")])
    return totals.rename_columns({"rows_sum": "rows"})
