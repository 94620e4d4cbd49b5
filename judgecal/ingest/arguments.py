"""A public function's tables, however they are given, as paths, DataFrames and `Source`s.

A Series, an array or a list of grades is a *vector*: one column, with no column of ids. A Series
has its index for ids. An array has its positions, or the index of a Series that is given with it.
"""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from numbers import Real
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

import numpy as np
import pandas as pd

from judgecal.ingest.inference import names_look_swapped
from judgecal.ingest.project import TABLE_ARGUMENTS, is_unset
from judgecal.io.column_names import is_id_name
from judgecal.io.in_memory import aligned, as_frame, as_record, is_column
from judgecal.io.input_index import NOT_ALIGNED
from judgecal.io.sources import ROLES, Source
from judgecal.io.table import Table, as_text
from judgecal.messages import SOURCE_OPTIONS, InputError, quoted

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

VECTOR_ROLES = {"verdicts": "verdict", "pilot": "verdict", "labels": "label", "outputs": "output"}
"""The arguments that may be a vector, and the role of its values."""
AGENT_ARGUMENTS = {"agent", "baseline", "candidate"}
MAY_BE_SEVERAL = ("verdicts", "earlier", "files")
SOURCE_KEYWORDS = {name: name for name in (*SOURCE_OPTIONS, "encoding")}
SOURCE_KEYWORDS |= {"column": "columns", "agent_alias": "agent_aliases"}
FILE_NAME = re.compile(r"[^\n]*\.[A-Za-z]{2,8}")


def takes_tables(
    function: Callable[Arguments, Returned], inputs: Collection[str] = TABLE_ARGUMENTS
) -> Callable[Arguments, Returned]:
    """Let a public function take records and vectors. `inputs` are the arguments that it reads."""
    signature = inspect.signature(function)
    names = [name for name in inputs if name in (*TABLE_ARGUMENTS, "add_to")]

    @wraps(function)
    def call(*positional: Any, **named: Any) -> Returned:
        try:
            bound = signature.bind(*positional, **named)
        except TypeError as error:
            raise TypeError(f"{function.__name__}() {error}{_source_hint(named)}") from None
        tables = _with_frames({name: bound.arguments.get(name) for name in names})
        for name in AGENT_ARGUMENTS & named.keys():
            named[name] = _as_names(named[name])
        by_position = signature.bind_partial(*positional)
        for name, table in tables.items():
            (named if name in named else by_position.arguments)[name] = table
        return function(*by_position.args, **named)

    # With their aliases expanded, the types would fill the first screen of `help()`.
    vars(call)["__signature__"] = without_types(signature)
    return call


def without_types(signature: inspect.Signature) -> inspect.Signature:
    """A signature with only the names and the defaults of its parameters."""
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return signature.replace(parameters=parameters, return_annotation=signature.empty)


def _source_hint(keywords: Collection[str]) -> str:
    """Point to `source` if some keyword is an option of one table."""
    for name in SOURCE_KEYWORDS.keys() & keywords:
        return f". Give it with the table: judgecal.source(table, {SOURCE_KEYWORDS[name]}=...)"
    return ""


def _as_names(given: Any) -> Any:
    """Ids that are numbers or UUIDs, spelled as they are when read from a table's cells."""
    if is_column(given):
        return tuple(map(_as_names, given))
    return as_text(given) if isinstance(given, Real | UUID) else given


def _with_frames(given: Mapping[str, Any]) -> dict[str, Any]:
    """A function's tables, by argument, with each one that is in memory as a DataFrame."""
    tables = {name: _materialised(each) for name, each in given.items() if each is not None}
    if is_unset(tables.get("earlier")):
        tables.pop("earlier", None)
    has_vector_labels = _is_vector(tables.get("labels"))
    by_judge = _vectors_by_judge(tables.get("verdicts")) if has_vector_labels else {}
    vectors = {name: tables[name] for name in VECTOR_ROLES if _is_vector(tables.get(name))}
    if not has_vector_labels and _could_be_paths(vectors.get("verdicts")):
        del vectors["verdicts"]
    others = [
        name for name in tables if name not in vectors and not (by_judge and name == "verdicts")
    ]
    converted = {name: _as_tables(tables[name], name) for name in others}

    given_vectors = {f"verdicts of {judge}": each for judge, each in by_judge.items()} | vectors
    _check_indexes_are_comparable(given_vectors)
    series = aligned(given_vectors)
    if has_vector_labels:
        _check_not_swapped(series)
    for name, each in series.items():
        if None in each.index.names and others:
            raise InputError(
                "The {name} have no ids to match with the {other}. Add them to that table as a "
                "column, or give a Series with the ids for its index, as in "
                "table.set_index('task')[column].",
                name=name,
                other=others[0],
            )
    if by_judge:
        converted["verdicts"] = {
            judge: _vector_table(series[f"verdicts of {judge}"], "verdicts") for judge in by_judge
        }
    return converted | {name: _vector_table(series[name], name) for name in vectors}


def _as_tables(given: Any, name: str) -> Any:
    """One table or, where an argument takes several, a list or a mapping of them."""
    if name in MAY_BE_SEVERAL:
        if isinstance(given, Mapping) and not all(map(_is_cells, given.values())):
            return {key: _as_table(each, name) for key, each in given.items()}
        if isinstance(given, list | tuple) and not (given and _is_record(given[0])):
            return type(given)(_as_table(each, name) for each in given)
    return _as_table(given, name)


def _as_table(given: Any, name: str) -> Any:
    return given if isinstance(given, Source | Table) else as_frame(given, name)


def _is_record(given: Any) -> bool:
    """Whether an entry of a list is a row, and not a table."""
    return not isinstance(given, Source | Table) and as_record(given) is not None


def _materialised(given: Any) -> Any:
    """A generator as a list, since it can be read only once."""
    return list(given) if hasattr(given, "__next__") and not hasattr(given, "read") else given


def _is_cells(values: Any) -> bool:
    """Whether an entry of a mapping is a column, and not one judge's list of records."""
    return is_column(values) and not any(isinstance(each, Mapping) for each in values[:1])


# Vectors


def _is_vector(given: Any) -> bool:
    """Whether this is a column of single values, and not of records, tables or files."""
    if not is_column(given) or getattr(given, "ndim", 1) != 1 or not len(given):
        return False
    if isinstance(given, list | tuple) and all(map(_is_file_name, given)):
        return False
    is_plain = getattr(given, "dtype", np.dtype(object)).kind in "biufU"
    return is_plain or all(map(pd.api.types.is_scalar, given))


def _vectors_by_judge(verdicts: Any) -> dict[str, Any]:
    """Each judge's vector, if the verdicts are a list of vectors, or a mapping of them by judge."""
    if isinstance(verdicts, list | tuple):
        verdicts = {f"judge {number}": each for number, each in enumerate(verdicts, 1)}
    if not isinstance(verdicts, Mapping) or not all(map(_is_vector, verdicts.values())):
        return {}
    by_judge = {str(name): each for name, each in verdicts.items()}
    return {} if any(name in ROLES or is_id_name(name) for name in by_judge) else by_judge


def _is_file_name(value: object) -> bool:
    return isinstance(value, str) and bool(FILE_NAME.fullmatch(value))


def _could_be_paths(values: Any) -> bool:
    """Whether a list holds only distinct texts, as one of folders does. Grades would repeat."""
    are_texts = isinstance(values, list | tuple) and all(isinstance(each, str) for each in values)
    return are_texts and len(set(values)) == len(values)


def _check_indexes_are_comparable(vectors: Mapping[str, Any]) -> None:
    """Stop if a column of a sheet or of an imported log would be matched with another table's."""
    series = {name: each for name, each in vectors.items() if isinstance(each, pd.Series)}
    unaligned = [
        name
        for name, each in series.items()
        if each.attrs.get(NOT_ALIGNED) and None in each.index.names
    ]
    if 0 < len(unaligned) < len(series):
        raise InputError(
            "The {name} are a column of a table from sample or import_logs, whose index does not "
            "match another table's. Give that whole table.",
            name=unaligned[0],
        )


def _check_not_swapped(series: Mapping[str, "pd.Series[Any]"]) -> None:
    labels = series["labels"]
    for name, verdicts in series.items():
        if name.startswith("verdicts") and names_look_swapped(str(verdicts.name), str(labels.name)):
            raise InputError(
                "The Series {first} looks like the people's labels, and {second} like the judge's "
                "verdicts. Give the verdicts first, or rename them.",
                first=quoted(verdicts.name),
                second=quoted(labels.name),
            )


def _vector_table(series: "pd.Series[Any]", name: str) -> Source:
    """A vector beside its ids. A Series keeps its name, which may say what is graded."""
    index, role = series.index, VECTOR_ROLES[name]
    if {role, series.name} == {"verdict", "label"}:
        raise InputError(
            "The Series of {name} is called {column}. Give the judge's verdicts first and the "
            "people's labels second, or rename it.",
            name=name,
            column=quoted(series.name),
        )
    if not index.is_unique:
        raise InputError(
            "The index of the {name} has {id} twice. If an output has several judges, criteria or "
            "repeats, give the whole table. Otherwise give each output its own index label, as "
            "reset_index(drop=True) does.",
            name=name,
            id=quoted(index[index.duplicated()][0]),
        )
    if index.nlevels > 1 and None in index.names:
        raise InputError(
            "The index of the {name} has levels with no name. Name them, as in "
            "rename_axis(['task', 'agent']).",
            name=name,
        )
    ids = (index.rename("task") if None in index.names else index).to_frame(index=False)
    column = series.name if isinstance(series.name, str) and series.name not in ids else role
    columns = {role: (column,)}
    if index.nlevels == 1:
        columns["task"] = (str(ids.columns[0]),)
    frame = ids.assign(**{column: series.array})
    return Source(frame.set_axis(index.set_names([None] * index.nlevels)), columns)
