"""From a file or mapping, and overrides, to a complete `Config`; and back to YAML."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from logreg.config.draft import Draft, key_of
from logreg.config.layers import Layer, assignment_layer, file_layers, mapping_layer, with_parents
from logreg.config.rules import conflicts, defaults, idle_settings
from logreg.config.schema import Config
from logreg.config.validation import convert_keras_arguments, validated

type Source = str | PathLike[str] | Mapping[str, Any]
type Overrides = Mapping[str, Any] | list[str]


def load_config(source: Source, *overrides: Overrides | None) -> Config:
    draft = _draft(source, overrides)
    _drop_replaced(draft)
    config = _without_idle_settings(draft)
    convert_keras_arguments(draft, config)
    config = _with_defaults(draft)
    for objection in conflicts(config):
        raise draft.error(key_of(objection.setting), objection.reason)
    return config


def settings_of(config: Config) -> dict[str, Any]:
    """Every setting that applies, as plain data from which `load_config` gives the same config."""
    draft = Draft([Layer("", Path(), config.model_dump(mode="json", exclude_none=True))], "")
    for objection in idle_settings(config):
        draft.drop(key_of(objection.setting))
    return {name: section for name, section in draft.settings.items() if section != {}}


def flat_settings(config: Config) -> dict[str, Any]:
    return flattened(settings_of(config))


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        nested = isinstance(value, Mapping) and value
        flat |= flattened(value, f"{prefix}{name}.") if nested else {f"{prefix}{name}": value}
    return flat


def to_yaml(config: Config) -> str:
    return yaml.safe_dump(settings_of(config), sort_keys=False, allow_unicode=True)


def _draft(source: Source, overrides: tuple[Overrides | None, ...]) -> Draft:
    if isinstance(source, Mapping):
        layers = with_parents(mapping_layer(source, "config"))
    else:
        layers = file_layers(Path(source))
        layers[-1].settings.setdefault("name", Path(source).stem.lstrip(".")[:100])
    place = layers[-1].place
    for each in filter(None, overrides):
        layers += with_parents(
            assignment_layer(each) if isinstance(each, list) else mapping_layer(each, "overrides")
        )
    return Draft(layers, place)


def _drop_replaced(draft: Draft) -> None:
    """Drop inherited settings that a later layer replaced by other means."""
    for old, new in (
        ("data.url", "data.path"),
        ("data.sha256", "data.path"),
        ("data.test_path", "data.test"),
        ("data.validation_path", "data.validation"),
        ("strategy.memory_fraction", "strategy.memory_growth"),
    ):
        if draft.rank(key_of(new)) > draft.rank(key_of(old)):
            draft.drop(key_of(old))


def _with_defaults(draft: Draft) -> Config:
    complete = Draft([Layer("", Path(), draft.settings)], "")
    for dotted, value in defaults(validated(draft)).items():
        if complete.get(key_of(dotted)) is None:
            complete.put(key_of(dotted), value)
    return validated(complete)


def _without_idle_settings(draft: Draft) -> Config:
    """A setting that does nothing is dropped if it was inherited, and refused if it was typed."""
    config = _with_defaults(draft)
    misnamed = [o for o in conflicts(config) if o.setting == "data.adapter"]
    for objection in misnamed or idle_settings(config):
        key = key_of(objection.setting)
        if draft.get(key) is None:
            continue
        if all(draft.rank(key_of(cause)) <= draft.rank(key) for cause in objection.causes):
            raise draft.error(key, objection.reason)
        draft.drop(key)
    return _with_defaults(draft)
