"""The keys of a project file, as a JSON Schema. A gate's policy shares those on values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from judgecal.io.documents import check_document
from judgecal.io.sources import ROLES
from judgecal.messages import InputError, Message, quoted

VERSION = 1
Schema = dict[str, Any]

DEFINITIONS: Schema = {
    "name": {"type": "string", "description": "Ids are text: put quotes around one such as '007'."},
    "amount": {"type": ["number", "string"], "description": "Write it as 0.02 or as 2%."},
}
NAME, AMOUNT = {"$ref": "#/$defs/name"}, {"$ref": "#/$defs/amount"}
TEXT = {"type": "string", "description": "Put quotes around it."}
TEXTS = TEXT | {"type": ["string", "array"], "items": TEXT}
TEXT_BY_NAME = {"type": "object", "propertyNames": TEXT, "additionalProperties": TEXT}
TEXTS_OR_BY_NAME = TEXT_BY_NAME | TEXTS | {"type": ["string", "array", "object"]}
SWITCH, NUMBER, COUNT = {"type": "boolean"}, {"type": "number"}, {"type": "integer"}

VALUE_FACTS: Schema = {
    "criterion": NAME,
    "higher_is": {
        "description": "Write it as higher_is: worse, or as higher_is: {toxic: worse}.",
        "type": ["string", "object"],
        "pattern": "^(better|worse)$",
        "propertyNames": TEXT,
        "additionalProperties": {"enum": ["better", "worse"]},
    },
    "scale": {"type": "string"},
    "label_scale": {"type": "string"},
    "categories": {"type": "array", "items": NAME},
    "value": {
        "description": "Write it as value: {partial: fail}. Put quotes around yes, no and codes.",
        "type": "object",
        "propertyNames": {
            "type": "string",
            "description": "Put quotes around it, as in 'true': fail.",
        },
        "additionalProperties": {"type": ["string", "number"]},
    },
    "pass_at": NUMBER,
    "label_pass_at": NUMBER,
    "rollup": {"enum": ["share", "all"]},
    "parts_of": {"enum": ["task", "output"]},
    "labels_drawn": {"enum": ["random", "by-verdict", "by-label"]},
    "drawn_by": NAME,
}
"""The keys of `LabelOptions`."""
LABEL_FACTS = ("label_scale", "label_pass_at", "labels_drawn", "drawn_by")
"""Those that describe the labels alone."""


def object_schema(properties: Mapping[str, Any], **keywords: Any) -> Schema:
    """The JSON Schema of a mapping that may have only these keys."""
    return {"type": "object", **keywords, "additionalProperties": False, "properties": properties}


SOURCE_FACTS: Schema = {
    "columns": object_schema(dict.fromkeys(ROLES, TEXTS)),
    "sheet": TEXT,
    "encoding": TEXT,
    "by_row": SWITCH,
    "agent_aliases": TEXT_BY_NAME,
    "skip_ungraded": SWITCH,
}
"""The arguments of `source`."""
TABLE_FACTS: Schema = {**SOURCE_FACTS, **VALUE_FACTS, "family": TEXT_BY_NAME}
SHARED_SETTINGS: Schema = dict.fromkeys(
    ["holdout", "confidence", "min_s_minus_f", "max_favour", "max_offset"], AMOUNT
) | {"finite_population": SWITCH}
RUN_SETTINGS: Schema = {
    "judge": TEXTS_OR_BY_NAME,
    "rubric": TEXTS,
    "prompt": TEXTS_OR_BY_NAME,
    "parse": TEXTS_OR_BY_NAME,
    "value": VALUE_FACTS["value"],
    "scale": TEXT_BY_NAME | {"type": ["string", "object"]},
    "categories": TEXTS_OR_BY_NAME | {"additionalProperties": TEXTS},
    "checklist": TEXT,
    "pairwise": SWITCH,
    "repeats": COUNT,
    "probabilities": SWITCH,
    "family": TEXT_BY_NAME,
    "allow_same_family": SWITCH,
    "key_env": TEXT_BY_NAME | {"type": ["string", "object"]},
    "settings": {"type": "object", "propertyNames": TEXT},
    "max_tokens": COUNT,
    "timeout": NUMBER,
    "concurrency": COUNT,
    "retries": COUNT,
    "max_cost": NUMBER,
    "price": {
        "description": "Write it as price: [IN, OUT], or as price: {JUDGE: [IN, OUT]}.",
        "type": ["array", "object"],
        "items": NUMBER,
        "minItems": 2,
        "maxItems": 2,
        "additionalProperties": {"type": "array", "items": NUMBER, "minItems": 2, "maxItems": 2},
    },
    "batch": SWITCH,
    "no_schema": SWITCH,
}
PROJECT_SCHEMA: Schema = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "description": "A project file has keys and values. docs/tables.md describes them.",
    **object_schema(
        {
            "version": {"const": VERSION, "description": f"Write version: {VERSION}."},
            "tables": {
                "description": "Under each table's path or glob, put its facts.",
                "type": "object",
                "propertyNames": {
                    "description": "Give a path or a glob, in quotes.",
                    "type": "string",
                    "pattern": "^[^\\u0000]+$",
                },
                "additionalProperties": object_schema(TABLE_FACTS)
                | {"description": "Put its facts under it, as in higher_is: worse."},
            },
            **SHARED_SETTINGS,
            "run": object_schema(RUN_SETTINGS),
        }
    ),
    "$defs": DEFINITIONS,
}


def check_project(document: Any, path: Path) -> dict[str, Any]:
    """A project file's contents, if they fit the schema. A file may be empty."""
    if isinstance(document, dict):
        version = document.get("version")
        if isinstance(version, int) and version > VERSION:
            raise InputError(
                "{path} is of version {version}, and this judgecal reads version {own}. Upgrade "
                "judgecal.",
                path=path,
                version=version,
                own=VERSION,
            )
        for key in document:
            if key in TABLE_FACTS or key in RUN_SETTINGS:
                raise InputError(
                    "{path}: the key {key} is in the wrong place. Put it under {place}.",
                    path=path,
                    key=quoted(key),
                    place="a table's path, in tables" if key in TABLE_FACTS else "run",
                )
        document = {key: value for key, value in document.items() if value is not None}
    document = {} if document is None else document
    check_document(document, "project", Message("{path}", path=path), PROJECT_SCHEMA)
    return dict(document)
