"""JSON Schemas of the results, derived from their types."""

import dataclasses
import inspect
import json
import re
import types
import typing

from judgecal.analysis.gate.policy import policy_schema
from judgecal.data.outcomes import OUTCOMES
from judgecal.ingest.project_schema import PROJECT_SCHEMA
from judgecal.results.audit import MIXED_KIND, CriteriaAudit
from judgecal.results.base import MESSAGE_PARTS, json_names
from judgecal.results.loading import RESULTS
from judgecal.stats.intervals import Estimate

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
LIMITS = ["value", "low", "high", "se"]
ESTIMATE = {
    "description": "A value, its interval and its standard error. A reason explains any null.",
    "type": "object",
    "properties": {key: {"type": ["number", "null"]} for key in LIMITS}
    | {"reason": {"type": "string", "minLength": 1}},
    "required": LIMITS,
    "additionalProperties": False,
    "anyOf": [
        {"required": ["reason"]},
        {"properties": {key: {"type": "number"} for key in LIMITS[:3]}},
    ],
}
FILE_KEYS = {
    MESSAGE_PARTS: {
        "description": "Each message that names a path or an option, split into its parts.",
        "type": "array",
        "items": {"type": "array", "items": {"type": ["string", "object"]}},
    },
    "seal": {"description": "In a file, the checksum that shows it is unedited.", "type": "string"},
}
"""The optional keys that a whole document has beside its result's fields."""


def describe(kind, definitions):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is typing.Any:
        return {}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if origin is typing.Literal:
        return {"enum": list(arguments)}
    if origin in (types.UnionType, typing.Union):
        return {"anyOf": [describe(argument, definitions) for argument in arguments]}
    if origin is tuple:
        return {"type": "array", "items": describe(arguments[0], definitions)}
    if origin is dict:
        return {"type": "object", "additionalProperties": describe(arguments[1], definitions)}
    assert dataclasses.is_dataclass(kind), kind
    definitions[kind.__name__] = ESTIMATE if kind is Estimate else record(kind, definitions)
    return {"$ref": f"#/$defs/{kind.__name__}"}


def entries(section):
    """The `name: text` entries of a docstring's section, each on one line."""
    found = re.findall(r"(?m)^    (\w+): (.+(?:\n {8}.+)*)", section)
    return {name: " ".join(text.split()) for name, text in found}


def record(kind, definitions):
    hints, names = typing.get_type_hints(kind), json_names(kind)
    properties = {key: describe(hints[name], definitions) for key, name in names.items()}
    if "kind" in properties:
        mixed = [MIXED_KIND] if kind is CriteriaAudit else []
        properties["kind"] = {"enum": [*sorted(outcome.kind for outcome in OUTCOMES), *mixed]}
    summary = kind.__doc__.partition("Attributes:")[0]
    descriptions = {}
    for base in reversed(kind.__mro__):
        descriptions |= entries(inspect.cleandoc(base.__doc__).partition("Attributes:")[2])
    for name in descriptions.keys() & properties.keys():
        properties[name] = {"description": descriptions[name]} | properties[name]
    return {
        "description": " ".join(summary.split()),
        "type": "object",
        "properties": properties,
        "required": list(names),
        "additionalProperties": False,
    }


def file_name(kind):
    return re.sub(r"(?<!^)(?=[A-Z])", "-", kind.__name__).lower() + ".json"


def schemas():
    """The text of each generated schema, by its path."""
    yield "judgecal/schemas/policy.json", json.dumps(policy_schema(), indent=1) + "\n"
    yield "judgecal/schemas/project.json", json.dumps(PROJECT_SCHEMA, indent=1) + "\n"
    for kind in RESULTS:
        definitions = {}
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
        schema |= record(kind, definitions) | {"$defs": definitions}
        schema["properties"]["schema_version"] = {"const": kind.schema_version}
        schema["properties"] |= FILE_KEYS
        yield f"judgecal/schemas/{file_name(kind)}", json.dumps(schema, indent=1) + "\n"
