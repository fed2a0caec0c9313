"""Files and overrides as layers of raw settings, each setting with the place it was typed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from logreg.config.decoding import encoding_of
from logreg.config.plugins import is_plugin
from logreg.config.values import Unquoted
from logreg.errors import ConfigError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000
MAX_DEPTH = 20

Key = tuple[str | int, ...]


@dataclass(frozen=True)
class Layer:
    place: str
    folder: Path
    settings: dict[str, Any] = field(default_factory=dict)
    places: dict[Key, str] = field(default_factory=dict)


def file_layers(path: Path, chain: tuple[Path, ...] = (), asked_at: str = "") -> list[Layer]:
    """The file's layer, after those of the files that it extends."""
    if path.resolve() in chain:
        raise ConfigError(f"{asked_at}extends leads back to {path}. Remove it from one file.")
    layer = Layer(str(path), path.parent)
    settings = _parse(_read(path, asked_at), layer)
    if not isinstance(settings, dict):
        found = "is empty" if settings is None else "is not a mapping of settings"
        raise ConfigError(f"{path}: the file {found}. It needs at least `data: {{path: …}}`.")
    layer.settings.update(settings)
    return with_parents(layer, (*chain, path.resolve()))


def with_parents(layer: Layer, chain: tuple[Path, ...] = ()) -> list[Layer]:
    parent = layer.settings.pop("extends", None)
    _normalise(layer)
    if parent is None:
        return [layer]
    place = layer.places.get(("extends",), layer.place)
    if not isinstance(parent, str | Path) or len(chain) > MAX_DEPTH:
        raise ConfigError(f"{place}: extends takes one file name, at most {MAX_DEPTH} files deep.")
    return [*file_layers(layer.folder / parent, chain, f"{place}: "), layer]


def mapping_layer(mapping: Mapping[str, Any], place: str) -> Layer:
    """Settings given in Python. Top-level keys may be dotted."""
    layer = Layer(place, Path())
    for dotted, value in mapping.items():
        _put(layer, dotted, _copied(value, 0))
    return layer


def assignment_layer(assignments: list[str]) -> Layer:
    """Settings given on the command line, as `key.path=value`."""
    layer = Layer("command line", Path())
    for assignment in assignments:
        dotted, equals, text = assignment.partition("=")
        if not equals or not dotted:
            raise ConfigError(f'command line: "{assignment}" should look like key.path=value.')
        # A lone separator or a label such as >50K is not YAML, so only brackets and quotes are.
        is_yaml = text[:1] in "[{\"'" or text in ("null", "~")
        scratch = Layer(f"command line, {dotted}", Path())
        _put(layer, dotted, _parse(text, scratch) if is_yaml else Unquoted(text))
    return layer


def _put(layer: Layer, dotted: str, value: Any) -> None:
    *sections, last = str(dotted).split(".")
    if len(sections) >= MAX_DEPTH:
        raise ConfigError(f"{layer.place}: settings nest at most {MAX_DEPTH} deep.")
    branch = layer.settings
    for section in sections:
        if not isinstance(branch.get(section), dict):
            branch[section] = {}
        branch = branch[section]
    earlier = branch.get(last)
    both_mappings = isinstance(earlier, dict) and isinstance(value, dict)
    branch[last] = earlier | value if both_mappings else value


def _copied(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ConfigError(f"config: settings nest at most {MAX_DEPTH} deep.")
    if isinstance(value, Mapping):
        return {str(key): _copied(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_copied(item, depth + 1) for item in value]
    return value


def _read(path: Path, asked_at: str) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path}: a config has at most {MAX_BYTES:,} bytes. Is this data?")
        return data.decode(encoding_of(data) or "utf_8")
    except OSError as error:
        raise ConfigError(f"{asked_at}cannot read the config {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ConfigError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None


def _parse(text: str, layer: Layer) -> Any:
    try:
        node = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(
            f"{layer.place}{line}: this is not valid YAML ({error.problem}). "
            "Indent with spaces, and quote values that hold punctuation."
        ) from None
    except yaml.YAMLError:
        raise ConfigError(f"{layer.place}: this is not a YAML text file.") from None
    except RecursionError:
        raise ConfigError(f"{layer.place}: settings nest at most {MAX_DEPTH} deep.") from None
    return None if node is None else _convert(node, layer, ())


def _convert(node: yaml.Node, layer: Layer, key: Key) -> Any:
    place = f"{layer.place}:{node.start_mark.line + 1}"
    layer.places.setdefault(key, place)
    if len(key) > MAX_DEPTH or len(layer.places) > MAX_VALUES:
        raise ConfigError(
            f"{place}: with its aliases written out, a config holds at most {MAX_VALUES:,} "
            f"values, nested {MAX_DEPTH} deep."
        )
    if not re.fullmatch(r"tag:yaml.org,2002:[a-z]+", node.tag):
        raise ConfigError(f"{place}: YAML tags such as {node.tag} are not allowed. Remove it.")
    if isinstance(node, yaml.SequenceNode):
        return [_convert(item, layer, (*key, index)) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.ScalarNode):
        if node.tag.endswith(":null"):
            return None
        return node.value if node.style else Unquoted(node.value)
    mapping: dict[str, Any] = {}
    for name, item in node.value:
        place, child = f"{layer.place}:{name.start_mark.line + 1}", (*key, name.value)
        if not isinstance(name, yaml.ScalarNode):
            raise ConfigError(f"{place}: a key must be a plain name.")
        if name.value in mapping:
            raise ConfigError(
                f"{place}: {'.'.join(map(str, child))} is given twice, first at "
                f"{layer.places[child]}. Keep one."
            )
        layer.places[child] = place
        mapping[name.value] = _convert(item, layer, child)
    inherited = mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}
    return inherited | mapping


def _normalise(layer: Layer) -> None:
    """Write out shorthands such as `optimizer: adam`, and make paths absolute."""
    settings = layer.settings
    for section in ("features", "model", "loss", "optimizer", "training", "strategy", "evaluation"):
        if section in settings and settings[section] is None:
            del settings[section]
    for section in ("loss", "optimizer", "strategy"):
        if isinstance(settings.get(section), str):
            settings[section] = {"name": settings[section]}

    def absolute(path: str | Path) -> str:
        return str((layer.folder / Path(path).expanduser()).resolve())

    def anchor_plugins(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: anchor_plugins(item) for key, item in value.items()}
        if isinstance(value, list):
            return [anchor_plugins(item) for item in value]
        if isinstance(value, str) and is_plugin(value):
            file, _, name = value.rpartition(":")
            return f"{absolute(file)}:{name}"
        return value

    settings.update(anchor_plugins(settings))
    if not isinstance(data := settings.get("data"), dict):
        return
    for name in ("path", "labels", "test_path", "validation_path"):
        if isinstance(given := data.get(name), str | Path):
            data[name] = absolute(given)
        elif isinstance(given, list | tuple):
            data[name] = [
                absolute(path) if isinstance(path, str | Path) else path for path in given
            ]
