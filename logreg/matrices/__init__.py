"""Dense and sparse matrices, worked on in blocks of rows and never copied whole."""

from logreg.matrices.blocks import Block, logits_of
from logreg.matrices.matrix import Matrix, Sums, evenly_drawn
from logreg.matrices.on_disk import stacked

__all__ = ["Block", "Matrix", "Sums", "evenly_drawn", "logits_of", "stacked"]
