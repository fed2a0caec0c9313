"""Type names for the arrays that cross package boundaries."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Values: TypeAlias = Any
"""A two-dimensional NumPy array or a SciPy CSR array."""
Inputs: TypeAlias = Any
"""Rows before encoding: `Values`, or a `Frame`."""
Tensor: TypeAlias = Any
"""A NumPy array or a tensor of the Keras backend."""
Namespace: TypeAlias = Any
"""`numpy` or `keras.ops`, whichever suits the `Tensor`s passed with it."""
