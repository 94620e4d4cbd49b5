"""A JSON row may be graded in parts, such as its claims. Each part then becomes a row."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from judgecal.io import hints
from judgecal.io.families import family_of
from judgecal.io.json_files import Record
from judgecal.io.json_rows import CRITERION_KEYS, flatten_record
from judgecal.io.table import as_text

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
        if _is_list_of_objects(cell) and cell and cell[0].keys().isdisjoint({"role", *CRITERION_KEYS})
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
            if _has_labels_and_verdicts({n: entries for n, entries in lists.items() if key in entries[0]}):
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


def _expand_parts(record: Record, place: int, names: list[str], key: str | None) -> Iterator[Record]:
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
