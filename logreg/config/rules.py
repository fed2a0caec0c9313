"""How settings depend on each other: defaults, settings that do nothing, and conflicts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from logreg.config.formula import parse
from logreg.config.keras_arguments import FILE_ARGUMENTS
from logreg.config.plugins import file_of, is_plugin
from logreg.config.schema import (
    ADAPTERS,
    LOSSES,
    STRATEGIES,
    Callback,
    Config,
    Data,
    Features,
    Floor,
    Layout,
    Schedule,
    Training,
)
from logreg.config.sources import adapter_for, files_in
from logreg.errors import suggestion

MNIST_VALIDATION_ROWS = 5000


@dataclass(frozen=True)
class Objection:
    setting: str
    reason: str
    causes: tuple[str, ...] = ()
    """Settings that, when set in a later layer, drop this one instead of having it refused."""


def defaults(config: Config) -> dict[str, Any]:
    """The defaults that depend on other settings, by dotted key."""
    data, loss = config.data, config.loss
    adapter = data.adapter or _adapter_for(data)
    validation = 0.1 if _validation_watcher(config.training) else 0
    chosen = {
        "data.adapter": adapter,
        "data.validation": MNIST_VALIDATION_ROWS if adapter == "mnist" else validation,
        "features.scale": "standard" if _gives_table(adapter) else "none",
        "loss.l2": "auto" if config.exact and loss.l1 == 0 and not loss.firth else 0,
    }
    if config.features.formula and (target := parse(config.features.formula).target):
        return chosen | {"data.target": target}
    return chosen | ({"data.target": "species"} if adapter == "penguins" else {})


def _gives_table(adapter: str) -> bool:
    return adapter in ("table", "penguins", "frame") or is_plugin(adapter)


def _adapter_for(data: Data) -> str:
    if data.path is None:
        return "python" if data.loader else "table"
    return adapter_for(data.path)


def _validation_watcher(training: Training) -> str | None:
    if training.early_stopping and training.early_stopping.monitor.startswith("val_"):
        return "training.early_stopping"
    for callback in training.callbacks:
        watches = callback.name in ("reduce_lr_on_plateau", "early_stopping", "model_checkpoint")
        if str(callback.arguments.get("monitor", "val_" if watches else "")).startswith("val_"):
            return "training.callbacks"
    return None


def idle_settings(config: Config) -> Iterator[Objection]:
    """The settings that would do nothing in this config, whether or not they are set."""

    def idle(section: str, names: Any, reason: str, *causes: str) -> Iterator[Objection]:
        for name in names:
            yield Objection(f"{section}.{name}", f"does nothing {reason}.", causes)

    data, adapter = config.data, config.data.adapter
    by_adapter = (f"with the {adapter} adapter. Remove it", "data.adapter", "data.path")
    if adapter != "table":
        of_cells = ("missing", "decimal", "day_first") if adapter == "frame" else ()
        yield from idle("data", {*Layout.model_fields, "stream"} - {*of_cells}, *by_adapter)
    if not _gives_table(adapter):
        yield from idle("data", ("target", "weight", "trials", "group", "time"), *by_adapter)
        yield from idle("evaluation", ["by"], *by_adapter)
        yield from idle("features", Features.model_fields.keys() - {"scale"}, *by_adapter)
    if adapter == "frame":
        yield from idle("data", ("path", "url", "sha256"), *by_adapter)
    if adapter in ("mnist", "penguins", "python"):
        yield from idle("data", ["path"], *by_adapter)
    if adapter in ("mnist", "penguins", "python", "idx"):
        yield from idle("data", ("url", "sha256", "test_path", "validation_path"), *by_adapter)
    if adapter == "npy":
        yield from idle("data", ("test_path", "validation_path"), *by_adapter)
    else:
        yield from idle("data", ["labels"], *by_adapter)
    if adapter != "python":
        yield from idle("data", ["loader"], *by_adapter)
    for split, path in (("test", data.test_path), ("validation", data.validation_path)):
        if path:
            reason = f"beside data.{split}_path. Keep one"
            yield from idle("data", [split], reason, f"data.{split}_path")

    if config.features.formula is not None:
        reason = "beside features.formula, which names the terms. Keep one"
        yield from idle("features", ("use", "polynomial"), reason, "features.formula")
    if config.exact:
        reason = "with the exact solver. Remove it, or set optimizer.name to sgd, adam, etc"
        yield from idle("training", Training.model_fields, reason, "optimizer.name")
        yield from idle("optimizer", ["learning_rate"], reason, "optimizer.name")
    if config.loss.name != "focal":
        yield from idle("loss", ["gamma"], "unless loss.name is focal", "loss.name")
    if is_plugin(config.loss.name):
        yield from idle("loss", ["label_smoothing"], "with your own loss. Remove it", "loss.name")
    if data.weight is None:
        yield from idle("data", ["weight_kind"], "without data.weight. Remove it", "data.weight")
    if data.trials is not None:
        yield from idle(
            "data", ("positive", "label_map"), "beside data.trials. Remove it", "data.trials"
        )

    for name, owner in (
        ("replicas", "mirrored"),
        ("timeout", "multi_worker"),
        ("trust_network", "multi_worker"),
    ):
        if config.strategy.name != owner:
            yield from idle("strategy", [name], f"unless strategy.name is {owner}", "strategy.name")
    if config.strategy.name == "cpu":
        memory = ("memory_growth", "memory_fraction")
        yield from idle("strategy", memory, "on the CPU. Remove it", "strategy.name")
    elif config.strategy.memory_fraction and config.strategy.memory_growth:
        reason = "beside memory_fraction, which fixes the memory. Keep one"
        yield from idle("strategy", ["memory_growth"], reason, "strategy.memory_fraction")


def conflicts(config: Config) -> Iterator[Objection]:
    """Values that are valid alone, but not in this config."""
    yield from _data_conflicts(config.data)
    loss = config.loss
    if config.strategy.name not in STRATEGIES:
        advice = suggestion(config.strategy.name, STRATEGIES)
        yield Objection("strategy.name", f"is not a strategy. {advice}")
    if is_plugin(loss.name):
        yield from plugin_conflicts("loss.name", loss.name)
    elif loss.name not in LOSSES:
        yield Objection("loss.name", f"{loss.name} is not a loss. {suggestion(loss.name, LOSSES)}")
    if loss.l1 == loss.l2 == "auto":
        yield Objection("loss.l1", "and loss.l2 cannot both be auto. Give one a number.")
    gradient_only = "needs a gradient optimizer. Set optimizer.name to sgd, adam, etc."
    if config.exact and loss.name != "cross_entropy":
        yield Objection("loss.name", f"{loss.name} {gradient_only}")
    if config.exact and loss.label_smoothing:
        yield Objection("loss.label_smoothing", gradient_only)
    if loss.firth and not config.unpenalised:
        yield Objection("loss.firth", "needs the exact solver and no l1 or l2. Remove one of them.")
    floor = config.evaluation.threshold
    if isinstance(floor, Floor) and (floor.recall is None) == (floor.precision is None):
        yield Objection("evaluation.threshold", "takes either recall or precision. Give one.")
    clips = [key for key in config.optimizer.arguments if key.endswith(("clipnorm", "clipvalue"))]
    if len(clips) > 1:
        yield Objection(f"optimizer.{clips[1]}", f"cannot be combined with {clips[0]}. Keep one.")
    watcher = _validation_watcher(config.training)
    if watcher and not (config.data.validation or config.data.validation_path):
        yield Objection(watcher, "watches validation rows. Set data.validation above 0.")
    for callback in config.training.callbacks:
        yield from _callback_conflicts(callback, config)
    yield from _feature_conflicts(config)


def _feature_conflicts(config: Config) -> Iterator[Objection]:
    features = config.features
    for name in ("curves", "pairs") if config.unpenalised else ():
        if getattr(features, name):
            reason = "needs a penalty. Remove loss.l2, or use ns() and * in features.formula."
            yield Objection(f"features.{name}", reason)
    if features.ngrams.characters == 1 or not (features.ngrams.words or features.ngrams.characters):
        yield Objection("features.ngrams", "needs words from 1 up, or characters from 2 up.")
    if features.formula is not None:
        parse(features.formula)
    roles: dict[str, str] = {}
    for role in ("ignore", "numeric", "categorical", "text"):
        for column in getattr(features, role):
            if roles.setdefault(column, role) != role:
                reason = f'lists "{column}", and so does features.{roles[column]}. Keep one.'
                yield Objection(f"features.{role}", reason)


def _callback_conflicts(callback: Callback, config: Config) -> Iterator[Objection]:
    def objection(reason: str) -> Objection:
        return Objection("training.callbacks", f"has {callback.name}, {reason}")

    data = config.data
    if callback.name == "reduce_lr_on_plateau" and isinstance(
        config.optimizer.learning_rate, Schedule
    ):
        yield objection("which cannot change the schedule in optimizer.learning_rate. Keep one.")
    if callback.name not in FILE_ARGUMENTS:
        return
    name = str(callback.arguments.get(FILE_ARGUMENTS[callback.name]))
    if callback.name == "model_checkpoint":
        logs = ("epoch", "loss", "accuracy", "cost", "learning_rate", "val_loss", "val_accuracy")
        has_validation = data.validation or data.validation_path
        try:
            name.format(**dict.fromkeys(logs[: None if has_validation else -2], 1))
        except (LookupError, ValueError, AttributeError, TypeError) as error:
            yield objection(f"whose filepath cannot be filled in ({error}). Use {{epoch}}.")
    elif not Path(name).parent.is_dir() or Path(name).is_dir():
        yield objection(f"which cannot write {name}. Name a file in a folder that exists.")
    sources = filter(None, (data.path, data.labels, data.test_path, data.validation_path))
    if any(Path(name).resolve() == file.resolve() for each in sources for file in files_in(each)):
        yield objection(f"which would overwrite the data in {name}. Name another file.")


def _data_conflicts(data: Data) -> Iterator[Objection]:
    if is_plugin(data.adapter):
        yield from plugin_conflicts("data.adapter", data.adapter)
    if data.adapter not in ADAPTERS and not is_plugin(data.adapter):
        advice = suggestion(data.adapter, ADAPTERS)
        yield Objection("data.adapter", f"{data.adapter} is not an adapter. {advice}")
    elif data.adapter == "python":
        yield from plugin_conflicts("data.loader", data.loader or "")
    elif data.path is None and data.adapter not in ("mnist", "penguins", "frame"):
        yield Objection("data.path", "is required: name the file to train on.")
    if data.adapter == "npy" and not data.labels:
        yield Objection("data.labels", "is required beside an .npy file. Name the file of labels.")
    if data.sha256 and isinstance(data.path, tuple):
        yield Objection(
            "data.sha256", "is that of one file, but data.path lists several. Remove it."
        )
    if data.url and not data.sha256:
        yield Objection("data.url", "needs data.sha256, so that the download can be checked.")
    if data.group and data.time:
        yield Objection("data.time", "and data.group cannot both decide the splits. Keep one.")
    for split, size in (("test", data.test), ("validation", data.validation)):
        if size and size > 1 and size != int(size):
            yield Objection(f"data.{split}", "must be a share below 1 or a whole number of rows.")
    if data.separator not in (None, "tab", "space", r"\t") and len(data.separator.encode()) != 1:
        yield Objection("data.separator", "must be one ASCII character, tab or space.")
    try:
        "a".encode(data.encoding or "utf-8")
    except LookupError, ValueError:
        yield Objection("data.encoding", "is not a Python codec name, such as utf-8 or cp1250.")


def plugin_conflicts(setting: str, reference: str) -> Iterator[Objection]:
    if not is_plugin(reference):
        yield Objection(setting, "must name a file and a function in it, as my_data.py:load_data.")
    elif not file_of(reference).is_file():
        yield Objection(setting, f"names {file_of(reference)}, which does not exist.")
