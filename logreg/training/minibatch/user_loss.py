"""A user's own loss, `loss(targets, logits)` in `keras.ops`, with its gradient by autodiff."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from keras import ops

from logreg.config.plugins import load_plugin, users_code
from logreg.errors import ConfigError
from logreg.runtime.arrays import Namespace, Tensor
from logreg.strategies.startup import backend


@dataclass(frozen=True)
class UserLoss:
    """Both arguments have shape (rows, outputs), as in Keras. The result has one value a row."""

    function: Callable[[Tensor, Tensor], Tensor]

    @classmethod
    def load(cls, reference: str, outputs: int) -> UserLoss:
        function, probe = load_plugin(reference), ops.zeros((3, outputs))
        with users_code(reference, ConfigError):
            shape = tuple(function(probe, probe).shape)
        if shape not in ((3,), (3, 1)):
            raise ConfigError(f"{reference} gave shape {shape} for 3 rows. Return one loss a row.")
        return cls(function)

    def __call__(self, xp: Namespace, logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits, targets = (ops.convert_to_tensor(tensor, "float32") for tensor in (logits, targets))

        def losses(logits: Tensor) -> Tensor:
            return ops.reshape(self.function(ops.transpose(targets), ops.transpose(logits)), [-1])

        values, residuals = backend().with_gradient(losses, logits)
        return (np.asarray(values), np.asarray(residuals)) if xp is np else (values, residuals)
