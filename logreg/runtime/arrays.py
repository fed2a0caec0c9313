"""Type names for the arrays that cross package boundaries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Integers = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Values = Any
"""A two-dimensional NumPy array or a SciPy CSR array."""
type Inputs = Any
"""Rows before encoding: `Values`, or a `Frame`."""
type Tensor = Any
"""A NumPy array or a tensor of the Keras backend."""
type Namespace = Any
"""`numpy` or `keras.ops`, whichever suits the `Tensor`s passed with it."""
