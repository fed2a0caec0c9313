"""The config as JSON Schema, with the names and arguments that Keras objects accept."""

from typing import Any

from pydantic import TypeAdapter

from logreg.config.keras_arguments import CALLBACKS, OPTIMIZERS, SCHEDULES
from logreg.config.schema import ADAPTERS, STRATEGIES, Config


def json_schema() -> dict[str, Any]:
    schema = Config.model_json_schema()
    sections = schema["$defs"]
    for section, table in (
        ("Optimizer", OPTIMIZERS),
        ("Schedule", SCHEDULES),
        ("Callback", CALLBACKS),
    ):
        arguments = {name: kind for each in table.values() for name, kind in each.arguments.items()}
        properties = sections[section]["properties"]
        properties |= {name: TypeAdapter(kind).json_schema() for name, kind in arguments.items()}
        properties["name"]["examples"] = list(table)
        sections[section]["additionalProperties"] = section == "Callback"
    sections["Data"]["properties"]["adapter"]["examples"] = list(ADAPTERS)
    sections["Strategy"]["properties"]["name"]["enum"] = list(STRATEGIES)
    del schema["required"]  # A file may inherit `data`.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
