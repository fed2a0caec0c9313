"""One column of free text as tf-idf features.

The weighting is scikit-learn's default. Arrow splits the words, because scikit-learn's tokeniser
loops over rows in Python.
"""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from logreg.data.tables.frame import Frame
from logreg.errors import counted
from logreg.features.terms import ColumnLoss, Entries, TableTerm
from logreg.runtime.arrays import Integers, Values
from logreg.runtime.threads import ahead, spans

MOST_WORDS = 200_000
CHUNK_ROWS = 2**16


class TextTerm(TableTerm):
    kind: Literal["text"] = "text"
    column: str
    words: list[str]
    idf: list[float]

    @classmethod
    def fit(cls, column: str, frame: Frame) -> Self:
        documents = pd.Series(index=pd.Index([], dtype="str"), dtype=float)
        pieces = (frame.take(rows)[column] for rows in spans(len(frame), CHUNK_ROWS))
        for counts in ahead(_documents, pieces):
            documents = documents.add(counts, fill_value=0)
        documents = documents.sort_index()
        kept = documents[documents > 1].nlargest(MOST_WORDS).sort_index()
        idf = np.log((1 + len(frame)) / (1 + kept)) + 1
        return cls(column=column, words=list(kept.index), idf=idf.tolist())

    @property
    def width(self) -> int:
        return len(self.words)

    @property
    def slots(self) -> int:
        return 0

    def sources(self) -> list[str]:
        return [self.column]

    def details(self) -> dict[str, str]:
        return {self.column: counted(self.width, "word")}

    def losses(self) -> list[tuple[str, ColumnLoss]]:
        return [] if self.words else [(self.column, ColumnLoss.NO_WORDS)]

    def names(self) -> list[str]:
        return [f"{self.column}:{word}" for word in self.words]

    def entries(self, frame: Frame) -> Entries:
        words, rows = _words(frame[self.column])
        positions = pc.index_in(words, pa.array(self.words, words.type)).fill_null(-1).to_numpy()
        known = positions >= 0
        values = _counts(rows[known], positions[known], (len(frame), self.width))
        values.data *= np.array(self.idf)[values.indices]
        values.data /= np.repeat(np.sqrt((values * values).sum(axis=1)), np.diff(values.indptr))
        return Entries(others=values)


def _documents(texts: pa.ChunkedArray) -> pd.Series:
    """For each word, the number of texts that hold it."""
    words, rows = _words(texts)
    encoded = pc.dictionary_encode(words)
    counts = _counts(rows, encoded.indices.to_numpy(), (len(texts), len(encoded.dictionary)))
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    return pd.Series(documents, encoded.dictionary.to_pandas())


def _words(texts: pa.ChunkedArray) -> tuple[Any, Integers]:
    """Every word of two or more characters, in lower case, and the row that it is in."""
    cells = texts.cast(pa.large_string()).combine_chunks()
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKD")
    spaced = pc.replace_substring_regex(pc.utf8_lower(cells), r"[^\pL\pN\pM_ ]+", " ")
    lists = pc.ascii_split_whitespace(spaced)
    long = pc.greater(pc.utf8_length(lists.flatten()), 1)
    return lists.flatten().filter(long), pc.list_parent_indices(lists).filter(long).to_numpy()


def _counts(rows: Integers, columns: Integers, shape: tuple[int, int]) -> Values:
    return sparse.csr_array((np.ones(len(rows)), (rows.astype(np.int32), columns)), shape)
