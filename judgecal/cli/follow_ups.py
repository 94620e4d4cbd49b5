"""Without a terminal, each choice of a question also answers the questions that would follow it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import judgecal
from judgecal.cli.files import with_verdicts_and_labels
from judgecal.cli.options import SOURCE_FLAGS
from judgecal.ingest.project_schema import VALUE_FACTS
from judgecal.io.formats import list_files
from judgecal.io.sources import Source
from judgecal.messages import MAX_CHOICES, AmbiguousError, InputError, join

Choice = Mapping[str, Any]
MAX_TRIED_BYTES = 30_000_000
"""Each try reads the tables again. Trying stops once this much has been read."""
MAX_TRIES = 2 * MAX_CHOICES


def with_follow_ups(
    question: AmbiguousError, tables: Sequence[Source], arguments: Mapping[str, Any]
) -> InputError:
    """Try an audit with each choice. Drop one that is refused, and extend one that is asked about.

    If every choice is refused, the result is the first one's error. A follow-up with too many
    choices to list is cut short, and the choice that raised it is offered again at the end.
    """
    files = [file for table in tables for file in list_files(Path(str(table.data)))[0]]
    n_tries = min(MAX_TRIES, MAX_TRIED_BYTES // max(sum(file.stat().st_size for file in files), 1))
    pending, messages = list(question.choices), [question.message]
    offered: list[Choice] = []
    cut_short: list[Choice] = []
    refusals = []
    while pending and n_tries:
        choice, n_tries = pending.pop(0), n_tries - 1
        try:
            _audit_with(choice, tables, arguments)
        except AmbiguousError as follow_up:
            room = MAX_CHOICES - len(offered) - len(pending) - len(cut_short)
            extended = [_combined(choice, each) for each in follow_up.choices]
            if len(extended) > room > 1 and not offered:
                extended = extended[: room // 2]
                cut_short.append(choice)
            if 0 < len(extended) <= room and choice not in extended:
                pending = extended + pending
                if not offered and follow_up.message not in messages:
                    messages.append(follow_up.message)
                continue
        except InputError as refusal:
            refusals.append(refusal)
            continue
        offered.append(choice)
    offered += pending + cut_short
    distinct = [choice for i, choice in enumerate(offered) if choice not in offered[:i]]
    return AmbiguousError(join(" ", messages), distinct) if offered else refusals[0]


def _combined(first: Choice, second: Choice) -> Choice:
    """Two choices as one, as if their flags were typed in turn."""
    combined = {**first, **second}
    for key in first.keys() & second.keys() & {"value", "agent_aliases"}:
        combined[key] = {**first[key], **second[key]}
    if "columns" in combined:
        columns = Source("").with_choice(first).with_choice(second).columns
        combined["columns"] = {role: list(names) for role, names in columns.items()}
    return combined


def _audit_with(choice: Choice, tables: Sequence[Source], arguments: Mapping[str, Any]) -> None:
    """An audit that is not added to the project's history."""
    sources = [
        replace(
            table.with_choice(choice),
            sheet=choice.get("sheet", table.sheet),
            agent_aliases={**table.agent_aliases, **choice.get("agent_aliases", {})},
        )
        for table in tables
    ]
    combined = _combined(arguments, choice)
    given = {key: value for key, value in combined.items() if key not in SOURCE_FLAGS}
    given |= with_verdicts_and_labels({"tables": sources})
    if project := given.pop("project", None):
        given = project.fill(given, VALUE_FACTS, ("verdicts", "labels"))
    judgecal.audit(**given)
