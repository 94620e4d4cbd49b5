"""Columns that name a judge's set-up, such as `prompt_version`, under which outputs were regraded.

Such a column could as well describe the product, so it joins the judge's name only if the file
shows that the same outputs were graded under each of its values. If it may name the product's
versions, the user is asked, since a figure over all versions may hold for none.
"""

import re

import pandas as pd
import scipy

from judgecal.ingest import keys
from judgecal.ingest.columns import DOMINANT_SHARE, ColumnProfile, profiles
from judgecal.ingest.pairing import CriterionColumns, all_columns
from judgecal.ingest.roles import GRADE_ROLES, RoleColumns, unassigned_columns
from judgecal.io.column_names import columns_for_role
from judgecal.io.sheets import PERIOD_COLUMN
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import AmbiguousError, Message, quoted

JUDGE_WORDS = ("judge", "grader", "evaluator", "rubric")
_OF_JUDGE = f"({'|'.join(JUDGE_WORDS)}) "
SETUP_NAME = re.compile(
    f"({_OF_JUDGE})?(set ?up|config|configuration|temp|temperature)"
    f"|({_OF_JUDGE}|prompt )+(version|variant|template)"
)
"""The words of such a column's name, with spaces between them."""
VERSION_NAME = re.compile(
    "((prompt|model|app|product|system|agent|bot|pipeline) )?(version|variant|release|build)"
    "|prompt template|set ?up|config|configuration"
)
MAX_VERSIONS = 20
VERSIONS_ALPHA = 0.05


def with_setup_columns(
    table: Table,
    roles: RoleColumns,
    criteria: list[CriterionColumns],
    source: Source,
    labels: Table | None = None,
) -> RoleColumns:
    """Add to the `judge` role the columns under whose values the same outputs were graded.

    Args:
        labels: The table of labels, if they have one of their own.

    Raises:
        AmbiguousError: If another such column may name versions of the product that differ.
    """
    roles = _with_regrading_columns(table, roles, criteria, labels)
    agent_is_stated = "agent" in source.columns and "agent" in roles
    if not (agent_is_stated or "agent_a" in roles or PERIOD_COLUMN in table):
        _check_versions(table, roles, criteria)
    return roles


def check_versions_in_log(table: Table, source: Source) -> None:
    """Ask about a column of a log, such as a tag, that may name versions of the product."""
    if "agent" in source.columns or "agent_a" in table:
        return
    roles = {"agent": ["agent"]} if len(table.coded("agent").names) > 1 else {}
    verdicts, labels = (profiles(table, [role] if role in table else []) for role in GRADE_ROLES)
    _check_versions(table, roles, [CriterionColumns(verdicts, labels)])


def _check_versions(table: Table, roles: RoleColumns, criteria: list[CriterionColumns]) -> None:
    agents = roles.get("agent", [])
    for column in profiles(table, unassigned_columns(table, roles)):
        is_version = VERSION_NAME.fullmatch(" ".join(column.words))
        if is_version and _grades_differ(table, column.key, agents, criteria):
            raise _versions_question(table, column, agents)


def _versions_question(table: Table, column: ColumnProfile, agents: list[str]) -> AmbiguousError:
    choices = [column.name, ""]
    remedy = Message("Take each as an agent, or say that there is none to pool them.")
    if agents:
        [agent] = profiles(table, agents)
        choices = [column.name, agent.name]
        remedy = Message("Take each as an agent, or name the agents' own column to pool them.")
        if keys.n_distinct(table, [column.key, *agents]) > keys.n_distinct(table, [column.key]):
            choices = [agent.name]  # As the agent, a version would pool the agents that share it.
            remedy = Message(
                "To compare them, add each version to its agent's name. To pool them, name the "
                "agents' column."
            )
    doubt = Message(
        "{table}: {column} may name versions of the product, and their grades differ. {remedy}",
        table=table.name,
        column=quoted(column.name),
        remedy=remedy,
    )
    return AmbiguousError(doubt, [{"columns": {"agent": [name]}} for name in choices])


def _grades_differ(
    table: Table, key: str, agents: list[str], criteria: list[CriterionColumns]
) -> bool:
    """Whether an agent's verdicts or labels depend on a column, by Kruskal and Wallis's test."""
    version = table.coded(key)
    if not 1 < len(version.names) <= MAX_VERSIONS:
        return False
    agent = table.coded(agents[0]).codes if agents else 0
    rows = pd.DataFrame({"version": version.codes, "agent": agent})
    for grades in (
        table.coded(column.key) for column in all_columns(criteria) if column.table is table
    ):
        numbers = pd.to_numeric(pd.Series(grades.names), errors="coerce")
        values = numbers.fillna(pd.Series(numbers.index)).to_numpy()[grades.codes]
        p_values = [
            scipy.stats.kruskal(*(group for _, group in own.groupby("version")["value"])).pvalue
            for _, own in rows.assign(value=values)[~grades.blank].groupby("agent")
            if own["version"].nunique() > 1 and own["value"].nunique() > 1
        ]
        if p_values and min(p_values) < VERSIONS_ALPHA / len(p_values):
            return True
    return False


def _with_regrading_columns(
    table: Table, roles: RoleColumns, criteria: list[CriterionColumns], labels: Table | None
) -> RoleColumns:
    free = unassigned_columns(table, roles)
    named = [column for column in profiles(table, free) if _names_a_setup(column)]
    if not named or any(len(each.verdicts) != 1 for each in criteria):
        return roles
    texts = [*columns_for_role("output", free), *columns_for_role("text_hash", free)][:1]
    task = roles.get("task") or [*keys.id_columns(table, roles), *columns_for_role("prompt", free)]
    if not task:
        return roles
    item = [*(roles.get("task") or task[:1]), *keys.within_task_columns(roles)]
    item += [PERIOD_COLUMN] if PERIOD_COLUMN in table else []
    item += [key for key in free if labels is not None and key in labels and key not in texts]

    setups: list[str] = []
    for column in named:
        n_rows = keys.n_distinct(table, [*item, *setups, column.key])
        if keys.n_distinct(table, [*item, *setups]) < DOMINANT_SHARE * n_rows:
            setups.append(column.key)
    if not setups:
        return roles
    if texts:
        is_regraded = keys.n_distinct(table, [*item, *texts]) == keys.n_distinct(table, item)
    elif labels is not None or all(c.has_word(JUDGE_WORDS) for c in profiles(table, setups)):
        is_regraded = True  # A label that names no set-up is about one output for them all.
    elif criteria and criteria[0].labels:
        label = criteria[0].labels[0]
        is_regraded = all(
            keys.repeats_grades(label, [*item, *(other for other in setups if other != key)], key)
            for key in setups
        )
    else:
        is_regraded = False
    return roles | {"judge": [*roles.get("judge", []), *setups]} if is_regraded else roles


def _names_a_setup(column: ColumnProfile) -> bool:
    return bool(SETUP_NAME.fullmatch(" ".join(column.words)))


def setup_names(table: Table, columns: list[str]) -> list[str] | None:
    """Each row's judge, as in 'gpt-4o (temperature 0.7)', or `None` if one column suffices."""
    found = profiles(table, columns)
    are_numbers = [
        _names_a_setup(column) and column.kind in ("binary", "number") for column in found
    ]
    if len(found) < 2 and not any(are_numbers):
        return None
    parts = []
    for column, is_number in zip(found, are_numbers, strict=True):
        coded = table.coded(column.key)
        names = [f"{column.name} {name}" if name and is_number else name for name in coded.names]
        parts.append([names[code] for code in coded.codes.tolist()])
    rows = (list(filter(None, cells)) for cells in zip(*parts, strict=True))
    return [f"{row[0]} ({' / '.join(row[1:])})" if row[1:] else "".join(row) for row in rows]
