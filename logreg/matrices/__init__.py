"""Dense and sparse matrices, worked on in blocks of rows and never copied whole."""

from logreg.matrices.blocks import Block, logits_of
from logreg.matrices.matrix import Matrix

__all__ = ["Block", "Matrix", "logits_of"]
