"""Small files that users write, checked against a schema that ships in the package."""

import io
import json
from collections.abc import Mapping
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any

from judgecal.messages import InputError, quoted

MAX_BYTES = 1 << 20


def read_document(source: Traversable | Mapping[str, Any], what: str) -> dict[str, Any]:
    """Read a `what`, such as a rubric, and check it against schemas/`what`.json."""
    name = f"the {what}" if isinstance(source, Mapping) else str(source)
    document = dict(source) if isinstance(source, Mapping) else load_yaml(source)
    check_document(document, what, name)
    return dict(document)


def check_document(document: Any, what: str, name: str) -> None:
    """Stop unless a document fits schemas/`what`.json. `name` is for the message."""
    import jsonschema

    schema = json.loads(files("judgecal").joinpath("schemas", f"{what}.json").read_bytes())
    errors = jsonschema.Draft202012Validator(schema).iter_errors(document)
    error = max(errors, key=lambda e: e.validator == "additionalProperties", default=None)
    if error is not None:
        where = "".join(f", {key}" for key in error.absolute_path)
        part = error.schema if isinstance(error.schema, dict) else {}
        hint = part.get("description", "")
        if error.validator == "additionalProperties":
            hint = f"The keys allowed here are: {', '.join(part['properties'])}."
        raise InputError(f"{name}{where}: {error.message[:300]}. {hint}".strip())


def read_text(path: Traversable) -> str:
    """A text file, with its line breaks as Python reads them."""
    try:
        return io.TextIOWrapper(io.BytesIO(_read_bytes(path)), "utf-8-sig").read()
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _read_bytes(path: Traversable) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 1 MB. Check that it is the right file.")
    return data


def load_yaml(path: Traversable) -> Any:
    """The contents of a YAML file."""
    import yaml

    class Loader(yaml.SafeLoader):
        """Refuses what YAML would let pass in silence: a key given twice, and alias bombs."""

        def compose_node(self, parent: Any, index: Any) -> Any:
            if self.check_event(yaml.AliasEvent):
                raise yaml.MarkedYAMLError(None, None, "aliases are not allowed", self.get_mark())
            node = super().compose_node(parent, index)
            keys = (
                [str(k.value) for k, _ in node.value] if isinstance(node, yaml.MappingNode) else []
            )
            if node and len(set(keys)) < len(keys):
                twice = quoted(max(keys, key=keys.count))
                raise yaml.MarkedYAMLError(None, None, f"{twice} is given twice", node.start_mark)
            return node

    try:
        return yaml.load(_read_bytes(path), Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. Mend the YAML: indent with spaces, and put quotes "
            "around text that holds a colon or starts with a brace."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text. Save it as UTF-8.") from None
