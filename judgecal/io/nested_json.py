"""Turn nested JSON into flat rows.

`find_rows` locates the table within a document, which may be a list of objects, parallel lists, or
objects keyed by id. `flatten_records` then gives each row dotted column names, and makes one row
for each part of a record that is graded in parts, such as the claims of an answer.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from judgecal.io import column_names
from judgecal.io.column_names import normalise_name
from judgecal.io.families import family_of
from judgecal.io.json_files import Record
from judgecal.io.table import as_text
from judgecal.io.words import SKIP
from judgecal.messages import AmbiguousError, InputError, Message, listing, quoted

MAX_DEPTH = 4
MAX_FLATTENED_LIST = 20
"""A longer list or object holds rows, and is not spread over columns."""
MIN_SINGLE_COLUMN_ROWS = 6
MIN_SHARE_OF_OBJECTS = 0.8
"""An object holds rows keyed by id only if this share of its values are objects."""
SAMPLED_RECORDS = 50
CRITERION_KEYS = ("criterion", "name", "dimension", "metric")
NAMING_KEYS = (*CRITERION_KEYS, "judge", "annotator", "rater")
"""In a list of objects, such a key names each one."""
VERDICT_WORDS = column_names.JUDGES | column_names.GRADES
GRADING_WORDS = column_names.PEOPLE | VERDICT_WORDS | column_names.RUNS
PLURAL_GRADES = {"labels", "scores", "verdicts", "ratings"}
TEXT_FIELDS = (
    *("prompt", "input", "context", "reference"),
    *("output", "response", "messages", "transcript"),
)
"""These stay whole, however they are nested."""
AGENT_FIELDS = ("agent", *column_names.alias_tiers("agent")[0])
"""In a list of graded answers, such a field says whose each is, and keeps its bare name."""
CLAIM_LISTS = ("claims", "statements", "facts")
CLAIM_TEXT_KEYS = ("text", "claim", "statement", "fact")
PARENT_ID = "record_id"
"""The column that tells one record's parts from another's, if records have no id."""
PART_NUMBER = "part.number"
MIN_SHARE_PARALLEL = 0.7
"""Two lists are parallel if they are equally long in this share of the records."""
PartLists = dict[str, list[Record]]


# Finding the rows in a document


def find_rows(document: Any, name: Message, wanted: str | None) -> list[Any] | None:
    """The rows in a document, or `None` if it is a single row. `wanted` is their dotted path."""
    if not isinstance(document, Mapping):
        is_nested = any(isinstance(entry, Mapping | list) for entry in document)
        return list(document) if is_nested else [{"value": entry} for entry in document]
    tables = dict(_candidate_tables(document, "", MAX_DEPTH))
    if wanted and len(tables) > 1:
        if wanted not in tables:
            raise InputError(
                "{name} has no rows at {wanted}. It has {paths}.",
                name=name,
                wanted=quoted(wanted),
                paths=listing(tables),
            )
        return tables[wanted]
    return _best_table(name, tables) if tables else None


def _best_table(name: Message, tables: dict[str, list[Any]]) -> list[Any]:
    """The longest of the best-scoring tables. Another with the same columns is ambiguous."""
    scores = {path: _table_score(rows) for path, rows in tables.items()}
    top_score = max(scores.values())
    best = [path for path in tables if scores[path] == top_score]
    best.sort(key=lambda path: -len(tables[path]))
    rows = tables[best[0]]
    alike = [path for path in best if _column_names(tables[path]) == _column_names(rows)]
    if len(alike) > 1:
        raise AmbiguousError(
            Message("{name} holds {n} tables of one sort.", name=name, n=len(alike)),
            [{"sheet": path} for path in alike],
        )
    return rows


def _table_score(rows: list[Any]) -> tuple[bool, int]:
    """Prefer a table that wraps no other, and then one with both labels and verdicts."""
    wraps_a_table = any(
        isinstance(cell, list) and len(cell) > MAX_FLATTENED_LIST
        for row in rows[:1]
        for cell in row.values()
    )
    names = map(column_names.name_words, _column_names(rows))
    words = {word for name in names if column_names.IDS.isdisjoint(name) for word in name}
    n_sides = bool(words & column_names.PEOPLE) + bool(words & VERDICT_WORDS)
    is_summary = len(rows) <= 2
    return not wraps_a_table, 0 if is_summary else n_sides


def _column_names(rows: list[Any]) -> set[str]:
    return set(flatten_record(rows[0])) if rows and isinstance(rows[0], Mapping) else set()


def _candidate_tables(
    node: Mapping[str, Any], path: str, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    """Everything at or below a node that could be the rows, each with its dotted path."""
    if {"columns", "data"} <= node.keys():  # As pandas writes with orient="split".
        yield path, [dict(zip(node["columns"], row, strict=False)) for row in node["data"]]
        return
    if rows := _rows_from_parallel_lists(node) or _rows_from_keyed_objects(node):
        yield path, rows
    elif not path and _holds_grades_by_id(node):
        yield path, [{"id": key, "value": value} for key, value in node.items()]
    for key, value in node.items():
        child_path = f"{path}.{key}".lstrip(".")
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            if "role" not in value[0]:  # Not a transcript.
                yield child_path, value
        elif isinstance(value, Mapping) and depth and len(node) <= MAX_FLATTENED_LIST:
            yield from _candidate_tables(value, child_path, depth - 1)


def _holds_grades_by_id(node: Mapping[str, Any]) -> bool:
    """Whether an object is like `{"q1": "pass", "q2": "pass"}`."""
    values = list(node.values())
    if any(isinstance(value, Mapping | list) for value in values):
        return False
    return len(set(values)) < len(values) and not any(map(column_names.looks_like_header, node))


def _rows_from_parallel_lists(node: Mapping[str, Any]) -> list[Record]:
    """Rows from lists of equal length, which are columns. A single list must hold grades."""
    lists = {
        key: value
        for key, value in _flatten(node, "", 1, expand_lists=False).items()
        if isinstance(value, list) and value and not isinstance(value[0], Mapping)
    }
    n_rows = max(map(len, lists.values()), default=0)
    if n_rows == 1 and any("." in key for key in lists):
        return []  # These are remarks within a report's sections.
    columns = {key: value for key, value in lists.items() if len(value) == n_rows}
    if len(columns) < 2:
        others = (value for key, value in node.items() if key not in columns)
        has_other_tables = any(isinstance(value, Mapping | list) for value in others)
        holds_grades = any(column_names.has_word(k, column_names.GRADES) for k in columns)
        if has_other_tables or not holds_grades or n_rows < MIN_SINGLE_COLUMN_ROWS:
            return []
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _rows_from_keyed_objects(node: Mapping[str, Any]) -> list[Record]:
    """Rows from objects within an object: `{id: {column: cell}}` or `{column: {id: cell}}`."""
    objects = {key: value for key, value in node.items() if isinstance(value, Mapping)}
    inner_keys = list(dict.fromkeys(key for value in objects.values() for key in value))
    if not inner_keys or len(objects) < MIN_SHARE_OF_OBJECTS * len(node):
        return []
    share_no_key = sum(map(len, objects.values())) == len(inner_keys)
    if len(objects) > 1 and share_no_key and len(inner_keys) < MIN_SINGLE_COLUMN_ROWS:
        return []
    # The keys that look more like a header are the columns. In a tie, the fewer keys are.
    inner_as_columns = _share_of_header_names(inner_keys), len(objects)
    outer_as_columns = _share_of_header_names(list(objects)), len(inner_keys)
    if inner_as_columns <= outer_as_columns:
        return [
            {"id": key} | {column: cells.get(key) for column, cells in objects.items()}
            for key in inner_keys
        ]
    if column_names.SECTIONS.intersection(objects):
        return []
    return [{"id": key, **row} for key, row in objects.items()]


def _share_of_header_names(names: list[str]) -> float:
    return sum(map(column_names.looks_like_header, names)) / len(names)


# Flattening one record


def flatten_record(record: Any) -> Any:
    """A record with its nested fields under dotted names. Texts and transcripts stay whole."""
    is_nested = isinstance(record, dict) and any(
        isinstance(value, dict | list) for value in record.values()
    )
    return _flatten(record, "", MAX_DEPTH, expand_lists=True) if is_nested else record


def _flatten(node: Mapping[str, Any], prefix: str, depth: int, *, expand_lists: bool) -> Record:
    cells: Record = {}
    for key, value in node.items():
        name = f"{prefix}{key}"
        child = _list_as_mapping(name, value) if expand_lists and isinstance(value, list) else value
        if isinstance(child, Mapping) and depth and normalise_name(name) not in TEXT_FIELDS:
            cells |= _flatten(child, f"{name}.", depth - 1, expand_lists=expand_lists)
        else:
            cells[name] = value
    return cells


def _list_as_mapping(name: str, entries: list[Any]) -> Mapping[str, Any] | None:
    """A short list of named objects, or of several runs' or people's grades, as a mapping."""
    if not 0 < len(entries) <= MAX_FLATTENED_LIST:
        return None
    words = set(column_names.name_words(name))
    numbered = {str(number): entry for number, entry in enumerate(entries, 1)}
    if not all(isinstance(entry, Mapping) and "role" not in entry for entry in entries):
        are_labels = words & column_names.PEOPLE and words & PLURAL_GRADES
        names_a_side = words & (column_names.PEOPLE | column_names.JUDGES) or family_of(name)
        are_scores = names_a_side and all(isinstance(entry, int | float) for entry in entries)
        return numbered if are_labels or (are_scores and words & column_names.GRADES) else None
    key = next((key for key in NAMING_KEYS if all(key in entry for entry in entries)), None)
    if key is None:
        are_parts = any(map(column_names.is_id_name, entries[0]))
        are_gradings = bool(words & GRADING_WORDS or family_of(name))
        return numbered if are_gradings and not are_parts else None
    named = {str(entry[key]): _without(entry, key) for entry in entries}
    return named if len(named) == len(entries) else None


def _without(record: Record, *keys: str | None) -> Record:
    return {key: value for key, value in record.items() if key not in keys}


# Records that are graded in parts


class GradedParts(NamedTuple):
    """Where records keep their graded parts.

    Attributes:
        lists: The fields that hold lists of parts.
        id_key: The field that joins a part's entries, if they are spread over several lists.
    """

    lists: list[str]
    id_key: str | None = None


def flatten_records(records: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Numbered records as flat rows: one for each record, or one for each of its parts."""
    records = iter(records)
    first = list(islice(records, SAMPLED_RECORDS))
    sample = [record for _, record in first if isinstance(record, dict)]
    if checklist := _find_checklist(sample):
        yield from flatten_records(_unnest(chain(first, records), checklist))
        return
    if claims := _find_claims(sample):
        yield from flatten_records(_unnest(chain(first, records), *claims))
        return
    if outer := _list_above_graded_parts(sample, MAX_DEPTH):
        yield from flatten_records(_unnest(chain(first, records), outer))
        return
    parts = _find_graded_parts(sample)
    lists = [] if parts else _find_parallel_lists(sample)
    # A label on the whole record is not one on each position.
    has_own_label = bool(lists) and _has_own_label(list(map(_fields, sample)))
    expand_lists = _keep_lists_whole if has_own_label else _expand_positions
    for place, record in chain(first, records):
        if parts and isinstance(record, dict):
            yield from ((place, row) for row in _expand_parts(record, place, parts))
        elif lists and isinstance(record, dict):
            yield from ((place, row) for row in expand_lists(record, place, lists))
        else:
            yield place, flatten_record(record)


def _find_checklist(records: list[Record]) -> str | None:
    """The list whose entries have points or name a part, and have been graded."""

    def is_graded_part(entry: Record) -> bool:
        words = {word for name in entry for word in column_names.name_words(name)}
        is_graded = not words.isdisjoint({"met", "verdict", "label"} | column_names.JUDGES)
        # An entry with a name, such as a criterion's or a judge's, is usually a column.
        is_unnamed = entry.keys().isdisjoint({"role", *NAMING_KEYS, *AGENT_FIELDS})
        is_item = "weight" in entry and (is_unnamed or "met" in entry)
        return is_graded and (is_item or "points" in entry or "part" in entry)

    lists = (each for record in records for each in record.items() if _is_list_of_objects(each[1]))
    return next((name for name, entries in lists if any(map(is_graded_part, entries))), None)


def _find_claims(records: list[Record]) -> tuple[str, str] | None:
    """The list of claims that hold a record's only grades, all of one side, and their text's key.

    A claim is then known by its text, so that another file may list the claims in any order.
    """
    fields = [name for record in records for name in _scalar_fields(record)]
    if any(_is_grade_name_with(name, GRADING_WORDS) for name in fields):
        return None
    for record in records:
        for name, entries in _part_lists(record).items():
            text = next((key for key in CLAIM_TEXT_KEYS if key in entries[0]), None)
            is_graded = not entries[0].keys().isdisjoint({"verdict", "label"})
            if name in CLAIM_LISTS and text and is_graded:
                return None if _find_graded_parts(records) else (name, text)
    return None


def _list_above_graded_parts(records: list[Record], depth: int) -> str | None:
    """The list whose entries are in their turn graded in parts, as a meeting's questions may be."""
    if not depth or _has_own_label(records) or _find_graded_parts(records):
        return None
    for name, entries in _part_lists(records[0] if records else {}).items():
        if _find_graded_parts(entries) or _list_above_graded_parts(entries, depth - 1):
            return name
    return None


def _unnest(
    records: Iterable[tuple[int, Any]], name: str, part_key: str | None = None
) -> Iterator[tuple[int, Any]]:
    """A record for each entry of a list. A field that its parent has too gets a dotted name.

    Args:
        part_key: The field of an entry that becomes its `part`.
    """
    for place, record in records:
        if not (isinstance(record, dict) and _is_list_of_objects(record.get(name))):
            yield place, record
            continue
        parent = _without(record, name)
        for entry in record[name] or [{}]:
            own = {"part" if k == part_key else k: cell for k, cell in entry.items()}
            fields = {f"{name}.{k}" if k in parent else k: cell for k, cell in own.items()}
            yield place, parent | fields


def _has_own_label(records: list[Record]) -> bool:
    return any(_is_label_name(name) for record in records for name in _scalar_fields(record))


def _find_graded_parts(records: list[Record]) -> GradedParts | None:
    """Records are graded in parts if their lists hold both labels and verdicts."""
    if _has_own_label(records):
        return None
    lists_by_record = list(map(_part_lists, records))
    for lists in lists_by_record:
        for key in _shared_ids(lists):
            if _has_labels_and_verdicts(_lists_with(key, lists)):
                names = (name for each in lists_by_record for name in _lists_with(key, each))
                return GradedParts(list(dict.fromkeys(names)), key)
        for name, entries in lists.items():
            if _has_labels_and_verdicts({"": entries}):
                return GradedParts([name])
    return None


def _part_lists(record: Record) -> PartLists:
    """A record's lists of objects, other than transcripts and lists of criteria."""
    return {
        name: cell
        for name, cell in record.items()
        if _is_list_of_objects(cell)
        and cell
        and cell[0].keys().isdisjoint({"role", *CRITERION_KEYS})
    }


def _lists_with(key: str, lists: PartLists) -> PartLists:
    return {name: entries for name, entries in lists.items() if key in entries[0]}


def _is_list_of_objects(cell: object) -> bool:
    return isinstance(cell, list) and all(isinstance(entry, Mapping) for entry in cell)


def _scalar_fields(record: Record) -> list[str]:
    """The dotted names of a record's filled fields, apart from its lists."""
    filled = {name: cell for name, cell in record.items() if not isinstance(cell, list | None)}
    return list(flatten_record(filled))


def _shared_ids(lists: PartLists) -> list[str]:
    """The id fields that have a value in common between two lists, the most shared first."""
    n_lists: Counter[tuple[str, str]] = Counter()
    for entries in lists.values():
        for key in filter(column_names.is_id_name, entries[0]):
            n_lists.update({(key, as_text(entry.get(key))) for entry in entries})
    shared = Counter(key for (key, value), n in n_lists.items() if value and n > 1)
    return [key for key, _ in shared.most_common()]


def _has_labels_and_verdicts(lists: PartLists) -> bool:
    names = [
        f"{name}.{field}" for name, entries in lists.items() for field in _scalar_fields(entries[0])
    ]
    return any(map(_is_label_name, names)) and any(map(_is_verdict_name, names))


def _is_label_name(name: str) -> bool:
    if column_names.is_text_name(name) or name in column_names.ANNOTATORS:
        return False
    return name.strip(".") == "label" or _is_grade_name_with(name, column_names.PEOPLE)


def _is_verdict_name(name: str) -> bool:
    names_a_judge = _is_grade_name_with(name, column_names.JUDGES | {"verdict"}) or family_of(name)
    return bool(names_a_judge) and not _is_label_name(name)


def _is_grade_name_with(name: str, wanted: frozenset[str]) -> bool:
    """Whether a name has one of the `wanted` words, and could be that of a grade."""
    words = column_names.name_words(name)
    return not wanted.isdisjoint(words) and words[-1] not in column_names.NON_GRADES


def _expand_parts(record: Record, place: int, graded: GradedParts) -> Iterator[Record]:
    """A row for each part. A part that one list lacks keeps its row, as does a record with none."""
    shared = _shared_cells(_without(record, *graded.lists), place)
    agents = {
        f"{name}.{alias}": alias
        for name in graded.lists[:1]
        for alias in AGENT_FIELDS
        if len(graded.lists) == 1 and shared.keys().isdisjoint(AGENT_FIELDS)
    }
    for part in _join_parts(record, graded) or [{}]:
        yield shared | {agents.get(name, name): cell for name, cell in part.items()}


def _shared_cells(record: Record, place: int) -> Record:
    """What a record's parts have in common. Lists become text, so that all share one copy."""
    shared = {
        name: as_text(cell) if isinstance(cell, list | dict) else cell
        for name, cell in flatten_record(record).items()
    }
    return shared if any(map(column_names.is_id_name, shared)) else {PARENT_ID: place} | shared


def _join_parts(record: Record, graded: GradedParts) -> list[Record]:
    """Join the lists' entries on their id. The nth entry with an id meets the others' nth."""
    key = graded.id_key
    parts: dict[tuple[str, int], Record] = {}
    for name in graded.lists:
        if not _is_list_of_objects(record.get(name)):
            continue
        occurrences: Counter[str] = Counter()
        for entry in record[name]:
            part_id = as_text(entry.get(key))
            occurrences[part_id] += 1
            # An entry with no id is a part of its own.
            identity = (part_id, occurrences[part_id]) if part_id else ("", len(parts))
            id_cell = {f"part.{key}": part_id} if key else {PART_NUMBER: len(parts) + 1}
            parts.setdefault(identity, id_cell).update(flatten_record({name: _without(entry, key)}))
    return list(parts.values())


# Records with parallel lists, such as a verdict and a label for each sentence


def _fields(record: Record) -> Record:
    return _flatten(record, "", MAX_DEPTH, expand_lists=False)


def _find_parallel_lists(records: list[Record]) -> list[str]:
    """Lists of grades that grow and shrink with the texts that they grade, or with the labels.

    The one that sets the positions comes first. Lists of one fixed length may be graders instead.
    """
    lengths: dict[str, dict[int, int]] = defaultdict(dict)
    texts = set()
    for number, record in enumerate(records):
        for name, cell in _fields(record).items():
            if isinstance(cell, list) and cell and not isinstance(cell[0], Mapping | list):
                lengths[name][number] = len(cell)
                if isinstance(cell[0], str) and " " in cell[0] and _may_name_graded_texts(name):
                    texts.add(name)

    def is_parallel(name: str, anchor: str) -> bool:
        own, other = lengths[name], lengths[anchor]
        equal = [n for _, n in own.items() & other.items()]
        return len(set(equal)) > 1 and len(equal) >= MIN_SHARE_PARALLEL * len(own.keys() & other)

    labels = list(filter(_is_label_name, lengths))
    grades = [name for name in lengths if _is_grade_name_with(name, GRADING_WORDS | PLURAL_GRADES)]
    for anchor in [*sorted(texts), *labels]:
        parallel = [name for name in lengths if name != anchor and is_parallel(name, anchor)]
        if any(n in grades if anchor in texts else _is_verdict_name(n) for n in parallel):
            return [anchor, *parallel]
    return []


def _may_name_graded_texts(name: str) -> bool:
    others = column_names.PEOPLE | column_names.GRADES | column_names.REMARKS
    others |= column_names.EXPLANATIONS | {"judge", "explanations", "rationales", "errors", "types"}
    return others.isdisjoint(column_names.name_words(name))


def _expand_positions(record: Record, place: int, lists: list[str]) -> Iterator[Record]:
    """A row for each position. A list of another length cannot be aligned, and is skipped."""
    fields = _fields(record)
    shared = _shared_cells(_without(fields, *lists), place)
    entries = {name: fields[name] for name in lists if isinstance(fields.get(name), list)}
    entries = {name: cells for name, cells in entries.items() if cells}
    n_positions = len(next(iter(entries.values()), [None]))
    for position in range(n_positions):
        own = {k: v[position] if len(v) == n_positions else SKIP for k, v in entries.items()}
        yield shared | {PART_NUMBER: position + 1} | own


def _keep_lists_whole(record: Record, _place: int, lists: list[str]) -> Iterator[Record]:
    fields = _fields(record)
    yield flatten_record(fields | {name: as_text(fields.get(name)) for name in lists})
