"""Check a draft's types and Keras arguments, and word the first mistake for the user."""

import re
from collections import Counter
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from logreg.config.draft import Draft
from logreg.config.keras_arguments import CALLBACKS, OPTIMIZERS, SCHEDULES, Signature
from logreg.config.layers import Key
from logreg.config.plugins import is_plugin
from logreg.config.rules import plugin_conflicts
from logreg.config.schema import Config, KerasObject, Schedule
from logreg.config.values import natural
from logreg.errors import ConfigError, nearest, suggestion


def validated(draft: Draft) -> Config:
    try:
        return Config.model_validate(draft.settings)
    except ValidationError as error:
        raise _worded(error, draft, ()) from None


def convert_keras_arguments(draft: Draft, config: Config) -> None:
    """Check the arguments bound for Keras, and replace their text in the draft by typed values."""
    optimizers = {"exact": Signature("")} | OPTIMIZERS
    _convert(draft, ("optimizer",), config.optimizer, optimizers)
    if isinstance(schedule := config.optimizer.learning_rate, Schedule):
        _convert(draft, ("optimizer", "learning_rate"), schedule, SCHEDULES)
    for index, callback in enumerate(config.training.callbacks):
        key = ("training", "callbacks", index)
        draft.put(key, {"name": callback.name} | natural(callback.arguments))
        if not is_plugin(callback.name):
            _convert(draft, key, callback, CALLBACKS)
        else:
            for objection in plugin_conflicts("", callback.name):
                raise draft.error(key, objection.reason)


def _convert(draft: Draft, key: Key, given: KerasObject, table: dict[str, Signature]) -> None:
    if given.name not in table:
        advice = suggestion(given.name, table)
        raise draft.error((*key, "name"), f"{given.name} is not known. {advice}")
    signature = table[given.name]
    for name, value in given.arguments.items():
        if name in signature.arguments and value is not None:
            try:
                checked = TypeAdapter(signature.arguments[name]).validate_python(value)
                draft.put((*key, name), checked)
            except ValidationError as error:
                raise _worded(error, draft, (*key, name)) from None
        elif value is None or draft.rank((*key, "name")) > draft.rank((*key, name)) >= 0:
            draft.drop((*key, name))
        else:
            advice = suggestion(name, [*type(given).model_fields, *signature.arguments])
            raise draft.error((*key, name), f"is not a setting of {given.name}. {advice}")
    for name in signature.required:
        if draft.get((*key, name)) is None:
            raise draft.error((*key, name), f"is required by {given.name}. Add it.")


def _worded(error: ValidationError, draft: Draft, prefix: Key) -> ConfigError:
    def setting(location: Key) -> Key:
        """The location without the names of union members, which pydantic puts in it."""
        key = prefix
        for part in location:
            branch = draft.get(key)
            if isinstance(branch, dict | list) and (isinstance(part, int) or part in branch):
                key = (*key, part)
        return key

    # A misspelt key often causes the other errors, and the deepest one is the most specific.
    # A key that another member of a union knows is no misspelling.
    unknown = Counter(setting(e["loc"]) for e in error.errors() if e["type"] == "extra_forbidden")
    errors = [
        e
        for e in error.errors()
        if e["type"] != "extra_forbidden"
        or unknown[setting(e["loc"])] >= len(_models_at(setting(e["loc"])[:-1]))
    ] or error.errors()
    details = sorted(
        errors, key=lambda e: (e["type"] != "extra_forbidden", -len(setting(e["loc"])))
    )
    key = setting(details[0]["loc"])
    if details[0]["type"] == "extra_forbidden":
        return draft.error(key, f"is not a setting. {_advice_on_key(key)}")
    details = [detail for detail in details if setting(detail["loc"]) == key]
    for detail in details:
        if detail["type"] == "missing":
            return draft.error((*key, detail["loc"][-1]), "is required. Add it.")
    wanted = " or ".join(dict.fromkeys(_expectation(dict(detail)) for detail in details))
    found = draft.get(key)
    choices = re.findall(r"'(\w+)'", wanted)
    match = nearest(found, choices) if isinstance(found, str) else None
    advice = f" Did you mean {match}?" if match else ""
    shown = "empty" if found is None else f"{natural(found)!r:.60}"
    return draft.error(key, f"should be {wanted}, not {shown}.{advice}")


def _expectation(detail: dict[str, Any]) -> str:
    plain = {
        "model_type": "a mapping of settings",
        "dict_type": "a mapping",
        "tuple_type": "a list",
        "path_type": "a path",
        "float_parsing": "a number",
        "float_type": "a number",
        "value_error": "a number",
        "int_parsing": "a whole number",
        "int_from_float": "a whole number",
        "bool_parsing": "true or false",
        "string_pattern_mismatch": "64 hexadecimal digits"
        if "sha256" in detail["loc"]
        else "a folder name without slashes",
    }
    return plain.get(detail["type"], str(detail["msg"]).removeprefix("Input should be "))


def _models_at(key: Key) -> list[Any]:
    models: list[Any] = [Config]
    for part in map(str, key):
        annotations = [m.model_fields[part].annotation for m in models if part in m.model_fields]
        models = [m for a in annotations for m in (a, *get_args(a)) if hasattr(m, "model_fields")]
    return models


def _advice_on_key(key: Key) -> str:
    name, known = (
        str(key[-1]),
        [name for model in _models_at(key[:-1]) for name in model.model_fields],
    )
    if not nearest(name, known):
        for section, field in Config.model_fields.items():
            if name in getattr(field.annotation, "model_fields", ()):
                return f"Did you mean {section}.{name}?"
    return suggestion(name, known)
