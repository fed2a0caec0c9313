"""Dense and sparse matrices, worked on in blocks of rows and never copied whole."""

from logreg.matrices.blocks import Block, logits_of
from logreg.matrices.matrix import Matrix, Sums
from logreg.matrices.on_disk import stacked
from logreg.matrices.rowwise import by_row

__all__ = ["Block", "Matrix", "Sums", "by_row", "logits_of", "stacked"]
