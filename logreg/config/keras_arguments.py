"""What Keras's optimizers, schedules and callbacks accept.

Listed here so that a mistake is caught without importing Keras, which takes seconds. A test
compares these tables with Keras's own signatures.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from logreg.config.values import Count, NonNegative, Number, Positive, Whole

Decay = Annotated[Number, Field(ge=0, lt=1)]
Share = Annotated[Number, Field(ge=0, le=1)]
Monitor = Literal["loss", "accuracy", "val_loss", "val_accuracy"]


@dataclass(frozen=True)
class Signature:
    class_name: str
    optional: dict[str, Any] = field(default_factory=dict)
    required: dict[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> dict[str, Any]:
        return self.required | self.optional


def _optimizer(class_name: str, **arguments: Any) -> Signature:
    shared: dict[str, Any] = dict.fromkeys(("clipnorm", "clipvalue", "global_clipnorm"), Positive)
    shared = {"weight_decay": NonNegative, **shared, "use_ema": bool, "ema_momentum": Share}
    shared["ema_overwrite_frequency"] = Count
    shared["gradient_accumulation_steps"] = Annotated[Whole, Field(ge=2)]
    return Signature(class_name, arguments | shared)


_MOMENTS = {"beta_1": Decay, "beta_2": Decay, "epsilon": NonNegative}

OPTIMIZERS = {
    "sgd": _optimizer("SGD", momentum=Share, nesterov=bool),
    "adam": _optimizer("Adam", **_MOMENTS, amsgrad=bool),
    "adamw": _optimizer("AdamW", **_MOMENTS, amsgrad=bool),
    "adamax": _optimizer("Adamax", **_MOMENTS),
    "nadam": _optimizer("Nadam", **_MOMENTS),
    "lamb": _optimizer("Lamb", **_MOMENTS),
    "lion": _optimizer("Lion", beta_1=Share, beta_2=Share),
    "schedule_free_adamw": _optimizer("ScheduleFreeAdamW", **_MOMENTS, warmup_steps=Whole),
    "rmsprop": _optimizer("RMSprop", rho=Share, momentum=Share, epsilon=NonNegative, centered=bool),
    "adagrad": _optimizer("Adagrad", initial_accumulator_value=NonNegative, epsilon=NonNegative),
    "adadelta": _optimizer("Adadelta", rho=Share, epsilon=NonNegative),
    "adafactor": _optimizer(
        "Adafactor",
        beta_2_decay=Number,
        epsilon_1=NonNegative,
        epsilon_2=NonNegative,
        clip_threshold=Positive,
        relative_step=bool,
    ),
    "ftrl": _optimizer(
        "Ftrl",
        learning_rate_power=Annotated[Number, Field(le=0)],
        initial_accumulator_value=NonNegative,
        l1_regularization_strength=NonNegative,
        l2_regularization_strength=NonNegative,
        l2_shrinkage_regularization_strength=NonNegative,
        beta=NonNegative,
    ),
    "muon": _optimizer(
        "Muon",
        adam_beta_1=Decay,
        adam_beta_2=Decay,
        adam_weight_decay=NonNegative,
        adam_lr_ratio=Positive,
        epsilon=NonNegative,
        muon_a=Number,
        muon_b=Number,
        muon_c=Number,
        momentum=Share,
        ns_steps=Count,
        nesterov=bool,
        rms_rate=Positive,
    ),
}

_DECAYING = {"initial_learning_rate": NonNegative, "decay_steps": Count}

SCHEDULES = {
    "cosine_decay": Signature(
        "CosineDecay",
        {"alpha": NonNegative, "warmup_target": Positive, "warmup_steps": Whole},
        _DECAYING,
    ),
    "cosine_decay_restarts": Signature(
        "CosineDecayRestarts",
        {"t_mul": Positive, "m_mul": Positive, "alpha": NonNegative},
        {"initial_learning_rate": Positive, "first_decay_steps": Count},
    ),
    "exponential_decay": Signature(
        "ExponentialDecay", {"staircase": bool}, _DECAYING | {"decay_rate": Positive}
    ),
    "inverse_time_decay": Signature(
        "InverseTimeDecay", {"staircase": bool}, _DECAYING | {"decay_rate": Positive}
    ),
    "piecewise_constant_decay": Signature(
        "PiecewiseConstantDecay", {}, {"boundaries": list[Whole], "values": list[NonNegative]}
    ),
    "polynomial_decay": Signature(
        "PolynomialDecay",
        {"end_learning_rate": NonNegative, "power": Positive, "cycle": bool},
        _DECAYING,
    ),
}

_WATCHING = {"monitor": Monitor, "mode": Literal["auto", "min", "max"], "verbose": Whole}

CALLBACKS = {
    "reduce_lr_on_plateau": Signature(
        "ReduceLROnPlateau",
        _WATCHING
        | {
            "factor": Decay,
            "patience": Whole,
            "min_delta": NonNegative,
            "cooldown": Whole,
            "min_lr": NonNegative,
        },
    ),
    "early_stopping": Signature(
        "EarlyStopping",
        _WATCHING
        | {
            "min_delta": NonNegative,
            "patience": Whole,
            "baseline": Number,
            "restore_best_weights": bool,
            "start_from_epoch": Whole,
        },
    ),
    "model_checkpoint": Signature(
        "ModelCheckpoint",
        _WATCHING
        | {"save_best_only": bool, "save_weights_only": bool, "initial_value_threshold": Number},
        {"filepath": str},
    ),
    "csv_logger": Signature("CSVLogger", {"separator": str, "append": bool}, {"filename": str}),
    "terminate_on_nan": Signature("TerminateOnNaN"),
}
FILE_ARGUMENTS = {"csv_logger": "filename", "model_checkpoint": "filepath"}
