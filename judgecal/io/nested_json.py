"""Where a JSON document keeps its rows, and each row as flat cells."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from judgecal.io import column_names as hints
from judgecal.io.families import family_of
from judgecal.io.json_files import Record
from judgecal.io.table import as_text
from judgecal.messages import AmbiguousError, InputError, listing, quoted

# merged from io.json_rows: Where a JSON document keeps its rows, and each row as flat cells.

MAX_DEPTH = 4
MAX_FLATTENED_LIST = 20
MIN_SINGLE_COLUMN_ROWS = 6
CRITERION_KEYS = ("criterion", "name", "dimension", "metric")
NAMING_KEYS = (*CRITERION_KEYS, "judge", "annotator", "rater")
GRADING_WORDS = hints.PEOPLE | hints.JUDGES | hints.GRADES | hints.RUNS
TEXT_FIELDS = (
    "prompt",
    "input",
    "context",
    "reference",
    "output",
    "response",
    "messages",
    "transcript",
)


def find_rows(document: Any, name: str, wanted: str | None) -> list[Any] | None:
    """The rows of a whole document, or `None` if it is one row. `wanted` is their dotted path."""
    if not isinstance(document, Mapping):
        only_grades = not any(isinstance(entry, Mapping | list) for entry in document)
        return [{"value": entry} for entry in document] if only_grades else list(document)
    found = dict(_candidate_tables(document, "", MAX_DEPTH))
    if wanted and len(found) > 1:
        if wanted not in found:
            raise InputError(f"{name} has no rows at {quoted(wanted)}. It has {listing(found)}.")
        return found[wanted]
    merit = {path: _table_score(rows) for path, rows in found.items()}
    best = [path for path in found if merit[path] == max(merit.values())]
    best.sort(key=lambda path: -len(found[path]))
    rivals = [path for path in best if _column_names(found[path]) == _column_names(found[best[0]])]
    if len(rivals) > 1:
        choices = [{"sheet": path} for path in rivals]
        raise AmbiguousError(f"{name} holds {len(rivals)} tables of one sort.", choices)
    return found[best[0]] if best else None


def _candidate_tables(
    node: Mapping[str, Any], path: str, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    """All that could be the rows: a list of objects, lists side by side, or objects by id."""
    if {"columns", "data"} <= node.keys():
        yield path, [dict(zip(node["columns"], row, strict=False)) for row in node["data"]]
        return
    if rows := _rows_from_parallel_lists(node) or _rows_from_keyed_objects(node):
        yield path, rows
    elif not path and _holds_grades_by_id(node):
        yield path, [{"id": key, "value": value} for key, value in node.items()]
    for key, value in node.items():
        inner = f"{path}.{key}".lstrip(".")
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            if "role" not in value[0]:
                yield inner, value
        elif isinstance(value, Mapping) and depth and len(node) <= MAX_FLATTENED_LIST:
            yield from _candidate_tables(value, inner, depth - 1)


def _holds_grades_by_id(node: Mapping[str, Any]) -> bool:
    values = list(node.values())
    if any(isinstance(value, Mapping | list) for value in values):
        return False
    return len(set(values)) < len(values) and not any(map(hints.looks_like_header, node))


def _rows_from_parallel_lists(node: Mapping[str, Any]) -> list[Record]:
    """Lists of one length, as columns. One alone must be named for grades."""
    lists = {
        key: value
        for key, value in _flatten(node, "", 1, lists=False).items()
        if isinstance(value, list) and value and not isinstance(value[0], Mapping)
    }
    longest = max(map(len, lists.values()), default=0)
    columns = {key: value for key, value in lists.items() if len(value) == longest}
    rows = zip(*columns.values(), strict=True)
    holds_rows = any(isinstance(v, Mapping | list) for k, v in node.items() if k not in columns)
    named = [key for key in columns if not hints.GRADES.isdisjoint(hints.name_words(key))]
    if len(columns) < 2 and (holds_rows or not named or longest < MIN_SINGLE_COLUMN_ROWS):
        return []
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _rows_from_keyed_objects(node: Mapping[str, Any]) -> list[Record]:
    """Objects in an object: rows by their ids, or columns of cells by id."""
    inner = {key: value for key, value in node.items() if isinstance(value, Mapping)}
    keys = list(dict.fromkeys(key for value in inner.values() for key in value))
    n_cells = sum(map(len, inner.values()))
    if not keys or len(inner) < 0.8 * len(node) or (len(inner) > 1 and n_cells == len(keys) < 6):
        return []

    def named(names: list[str]) -> float:
        return sum(map(hints.looks_like_header, names)) / len(names)

    if (named(keys), len(inner)) > (named(list(inner)), len(keys)):
        are_sections = not hints.SECTIONS.isdisjoint(inner)
        return [] if are_sections else [{"id": key, **row} for key, row in inner.items()]
    return [{"id": key} | {name: cells.get(key) for name, cells in inner.items()} for key in keys]


def _column_names(rows: list[Any]) -> set[str]:
    return set(flatten_record(rows[0])) if rows and isinstance(rows[0], Mapping) else set()


def _table_score(rows: list[Any]) -> tuple[bool, int]:
    """Rows beside a summary are the ones that are several, and name both sides."""
    named = [
        words for words in map(hints.name_words, _column_names(rows)) if hints.IDS.isdisjoint(words)
    ]
    words = {word for each in named for word in each}
    n_sorts = sum(bool(words & hint) for hint in (hints.PEOPLE, hints.JUDGES | hints.GRADES))
    holds_rows = any(
        isinstance(cell, list) and len(cell) > MAX_FLATTENED_LIST
        for row in rows[:1]
        for cell in row.values()
    )
    return not holds_rows, n_sorts if len(rows) > 2 else 0


def flatten_record(record: Any) -> Any:
    """A row with what is nested in it under dotted names. A text, such as a transcript, stays."""
    if not isinstance(record, dict) or not any(isinstance(v, dict | list) for v in record.values()):
        return record
    return _flatten(record, "", MAX_DEPTH, lists=True)


def _flatten(node: Mapping[str, Any], prefix: str, depth: int, *, lists: bool) -> Record:
    cells: Record = {}
    for key, value in node.items():
        name = f"{prefix}{key}"
        inner = _list_as_mapping(name, value) if lists and isinstance(value, list) else value
        if isinstance(inner, Mapping) and depth and hints.normalise_name(name) not in TEXT_FIELDS:
            cells |= _flatten(inner, f"{name}.", depth - 1, lists=lists)
        else:
            cells[name] = value
    return cells


def _list_as_mapping(name: str, entries: list[Any]) -> Any:
    """A short list of named objects, or of grades from several runs or people, as an object."""
    if not 0 < len(entries) <= MAX_FLATTENED_LIST:
        return entries
    words = set(hints.name_words(name))
    numbered = {str(i): entry for i, entry in enumerate(entries, 1)}
    if all(isinstance(entry, Mapping) and "role" not in entry for entry in entries):
        key = next((key for key in NAMING_KEYS if all(key in entry for entry in entries)), None)
        if key is None:
            are_parts = any(map(hints.is_id_name, entries[0]))
            are_gradings = bool(words & GRADING_WORDS or family_of(name))
            return numbered if are_gradings and not are_parts else entries
        named = {str(e[key]): {k: v for k, v in e.items() if k != key} for e in entries}
        return named if len(named) == len(entries) else entries
    several_grades = words & hints.PEOPLE and words & {"labels", "scores", "verdicts", "ratings"}
    return numbered if several_grades else entries


# merged from io.json_parts: A JSON row may be graded in parts, such as its claims. Each part then becomes a row.

SAMPLED_RECORDS = 50
PARENT_ID = "record_id"
"""What tells the parts of one row from another's, if the rows have no id."""
PartLists = dict[str, list[Record]]


def flatten_records(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Numbered records as flat rows: one for each, or one for each of its parts."""
    records = iter(records)
    first = list(islice(records, SAMPLED_RECORDS))
    names, key = _find_graded_parts([record for _, record in first if isinstance(record, dict)])
    for place, record in chain(first, records):
        if names and isinstance(record, dict):
            yield from ((place, row) for row in _expand_parts(record, place, names, key))
        else:
            yield place, flatten_record(record)


def _part_lists(record: Record) -> PartLists:
    """The lists of objects that are neither a transcript nor one entry for each criterion."""
    return {
        name: cell
        for name, cell in record.items()
        if _is_list_of_objects(cell)
        and cell
        and cell[0].keys().isdisjoint({"role", *CRITERION_KEYS})
    }


def _is_list_of_objects(cell: object) -> bool:
    return isinstance(cell, list) and all(isinstance(entry, Mapping) for entry in cell)


def _find_graded_parts(records: list[Record]) -> tuple[list[str], str | None]:
    """The lists that hold both sides' grades of the parts, and the id on which they meet."""
    if any(_is_label_name(name) for record in records for name in _scalar_fields(record)):
        return [], None
    each_lists = list(map(_part_lists, records))
    for lists in each_lists:
        for key in _shared_ids(lists):
            if _has_labels_and_verdicts(
                {n: entries for n, entries in lists.items() if key in entries[0]}
            ):
                names = (n for each in each_lists for n in each if key in each[n][0])
                return list(dict.fromkeys(names)), key
        for name, entries in lists.items():
            if _has_labels_and_verdicts({"": entries}):
                return [name], None
    return [], None


def _scalar_fields(record: Record) -> list[str]:
    """The names of its filled cells, apart from those in lists."""
    plain = {name: cell for name, cell in record.items() if not isinstance(cell, list | None)}
    return list(flatten_record(plain))


def _shared_ids(lists: PartLists) -> list[str]:
    """The fields that are named as ids of parts, and have a value in common in two lists."""
    seen: Counter[tuple[str, str]] = Counter()
    for entries in lists.values():
        for key in filter(hints.is_id_name, entries[0]):
            seen.update({(key, as_text(entry.get(key))) for entry in entries})
    shared = Counter(key for (key, value), n_lists in seen.items() if value and n_lists > 1)
    return [key for key, _ in shared.most_common()]


def _has_labels_and_verdicts(lists: PartLists) -> bool:
    names = [
        f"{name}.{field}" for name, entries in lists.items() for field in _scalar_fields(entries[0])
    ]
    return any(map(_is_label_name, names)) and any(map(_is_verdict_name, names))


def _name_contains(name: str, some: frozenset[str]) -> bool:
    """Whether a name that may be that of grades has one of these words."""
    words = hints.name_words(name)
    return not some.isdisjoint(words) and words[-1] not in hints.NON_GRADES


def _is_label_name(name: str) -> bool:
    if hints.is_text_name(name) or name in hints.ANNOTATORS:
        return False
    return name.strip(".") == "label" or _name_contains(name, hints.PEOPLE)


def _is_verdict_name(name: str) -> bool:
    by_name = _name_contains(name, hints.JUDGES | {"verdict"}) or bool(family_of(name))
    return by_name and not _is_label_name(name)


def _expand_parts(
    record: Record, place: int, names: list[str], key: str | None
) -> Iterator[Record]:
    """A part that one list lacks keeps its row, and so does a record with no parts."""
    lists = {name: record[name] for name in names if _is_list_of_objects(record.get(name))}
    whole = flatten_record({name: cell for name, cell in record.items() if name not in names})
    # Lists become text here, so that all the parts share one copy.
    whole = {
        n: as_text(cell) if isinstance(cell, list | dict) else cell for n, cell in whole.items()
    }
    if not any(map(hints.is_id_name, whole)):
        whole = {PARENT_ID: place} | whole

    parts: dict[tuple[str, int], Record] = {}
    for name, entries in lists.items():
        seen: Counter[str] = Counter()
        for entry in entries:
            part_id = as_text(entry.get(key))
            seen[part_id] += 1
            # Beside other lists, an entry with no id meets none of theirs.
            identity = (part_id, seen[part_id]) if part_id else ("", len(parts))
            own_id = part_id if key else len(parts) + 1
            part = parts.setdefault(identity, {f"part.{key or 'number'}": own_id})
            part |= flatten_record({name: {field: v for field, v in entry.items() if field != key}})
    for part in parts.values() or [{}]:
        yield whole | part
