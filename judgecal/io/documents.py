"""Small files that users write by hand: rubrics, prompts, policies and project files."""

import io
import json
from collections.abc import Mapping
from difflib import get_close_matches
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, cast

from judgecal.messages import InputError, Message, cannot_read, quoted

MAX_BYTES = 1 << 20
MAX_ERROR_CHARACTERS = 300


def read_document(
    source: Traversable | Mapping[str, Any], what: str, schema: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Read a YAML file, or take a mapping, and check it as `check_document` does."""
    if isinstance(source, Mapping):
        document, name = dict(source), Message("the {what}", what=what)
    else:
        document, name = load_yaml(source), Message("{path}", path=source)
    if not isinstance(document, dict):
        raise InputError(
            "{name} is not a {what}, which is YAML with keys and values. Check the file's name, "
            "and the order of the arguments.",
            name=name,
            what=what,
        )
    check_document(document, what, name, schema)
    return dict(document)


def check_document(
    document: Any, what: str, name: str, schema: Mapping[str, Any] | None = None
) -> None:
    """Raise `InputError` unless a document fits its JSON Schema.

    Args:
        document: The parsed content.
        what: Its kind, such as `rubric`.
        name: What the error calls it.
        schema: By default, the package's schemas/`what`.json.
    """
    import jsonschema

    if schema is None:
        schema = json.loads(files("judgecal").joinpath("schemas", f"{what}.json").read_bytes())
    errors = jsonschema.Draft202012Validator(schema).iter_errors(document)
    # An unknown key is often a typo that causes the other errors, so it is reported first.
    error = max(errors, key=lambda each: each.validator == "additionalProperties", default=None)
    if error is None:
        return
    subschema = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "additionalProperties":
        allowed = list(subschema["properties"])
        unknown = next(str(key) for key in cast(Any, error.instance) if key not in allowed)
        nearest = get_close_matches(unknown.lower().strip("-"), allowed, 1)
        problem = f"the key {quoted(unknown)} is unknown"
        hint = f"Did you mean {nearest[0]}? " if nearest else ""
        hint += f"The keys allowed here are: {', '.join(allowed)}."
    else:
        problem, hint = error.message[:MAX_ERROR_CHARACTERS], subschema.get("description", "")
    raise InputError(
        "{name}{keys}: {problem}.{hint}",
        name=name,
        keys="".join(f", {key}" for key in error.absolute_path),
        problem=problem,
        hint=" " + Message(hint) if hint else "",
    )


def read_text(path: Traversable) -> str:
    """A UTF-8 text file, with its line breaks normalised."""
    try:
        return io.TextIOWrapper(io.BytesIO(_read_bytes(path)), "utf-8-sig").read()
    except UnicodeError:
        raise InputError("{path} is not UTF-8 text. Save it as UTF-8.", path=path) from None


def load_yaml(path: Traversable) -> Any:
    """Parse a YAML file. Duplicate keys and aliases, which can expand without bound, are errors."""
    import yaml

    class StrictLoader(yaml.SafeLoader):
        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):
                raise yaml.MarkedYAMLError(None, None, "aliases are not allowed", self.get_mark())
            node = super().compose_node(parent, index)
            if isinstance(node, yaml.MappingNode):
                keys = [str(key.value) for key, _ in node.value]
                if len(set(keys)) < len(keys):
                    problem = f"{quoted(max(keys, key=keys.count))} is given twice"
                    raise yaml.MarkedYAMLError(None, None, problem, node.start_mark)
            return node

    try:
        return yaml.load(_read_bytes(path), StrictLoader)
    except yaml.MarkedYAMLError as error:
        raise InputError(
            "{path}{line}: {problem}. Fix the YAML: indent with spaces, and put quotes around "
            "text that holds a colon or starts with a brace.",
            path=path,
            line=f", line {error.problem_mark.line + 1}" if error.problem_mark else "",
            problem=error.problem,
        ) from None
    except InputError:
        raise
    except ValueError as error:  # The parser took some text for a date or a number.
        raise InputError(
            "{path}: {problem}. Put quotes around that value.", path=path, problem=error
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError("{path} is not YAML text. Save it as UTF-8.", path=path) from None


def _read_bytes(path: Traversable) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise cannot_read(path, error) from None
    if len(data) > MAX_BYTES:
        raise InputError(
            "{path} is over the limit of 1 MB. Check that it is the right file.", path=path
        )
    return data
