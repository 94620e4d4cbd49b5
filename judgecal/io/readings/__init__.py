"""Work out what tables of verdicts and labels can mean. With several readings, the user is asked.

Structure comes first: a verdict and its label draw on the same values or share a topic, a column
that says whether two others are equal is neither, and a key is unique. Names tell the sides apart.
"""

from dataclasses import replace

from judgecal.io.readings import joins, keys, shapes, sides, unlabelled
from judgecal.io.readings.arms import with_a_row_for_each_arm
from judgecal.io.readings.by_criterion import with_a_row_for_each_criterion, with_labels_by_row
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.readings.judges import judges_among
from judgecal.io.readings.pairing import CriterionColumns, pair_columns
from judgecal.io.readings.reading import ColumnMapping
from judgecal.io.readings.shared_facts import without_shared_facts
from judgecal.io.readings.sides import ColumnCandidates
from judgecal.io.readings.wrapped import extract_grades
from judgecal.io.roles import RoleColumns, check_unique_names, stated_roles, columns_for_role
from judgecal.io.sources import Source
from judgecal.io.table import Table
from judgecal.messages import InputError

GRADE_ROLES = ("verdict", "label")


def read_one(table: Table, source: Source) -> Table:
    """A table of verdicts, which may hold the labels too."""
    table = shapes.just_the_rows(table)
    table = table if source.columns else shapes.with_sides_apart(table)
    table = with_labels_by_row(table, source)
    found = stated_roles(table, source, "verdicts")
    [table] = extract_grades([table], [found])
    judge, people = sides.in_one_file(table, found)
    if len(found.get("agent", ())) > 1:  # A column of verdicts for each agent.
        paired = []
    elif "agrees" in found or "overrides" in found:
        paired = _verdicts_alone(table, found, judge)
    else:
        paired = pair_columns(judge, people, has_agents=_has_agents(table, found))
        paired = paired or _without_labels(table, found, judge, people)
    found = _other_roles(table, found, paired, "verdicts")
    keys.add_key(table, found)
    if paired and paired[0].labels and "agent" not in source.columns:
        keys.check_agents_are_not_judges(table, found, paired[0].labels[0].key)
    return _reading(table, found, paired, GRADE_ROLES, judge.named + people.named).long_table()


def read_labels_alone(table: Table, source: Source) -> Table:
    """A table of labels whose verdicts are not at hand, such as one file of a folder."""
    table = shapes.just_the_rows(table)
    found = stated_roles(table, source, "labels")
    people = sides.in_its_own_file(table, found, "label")
    paired = [CriterionColumns([], labels)] if (labels := people.likeliest) else []
    found = _other_roles(table, found, paired, "labels")
    keys.add_key(table, found)
    return _reading(table, found, paired, ("label",), []).long_table()


def read_two(judged: Table, labelled: Table, sources: tuple[Source, Source]) -> tuple[Table, Table]:
    """The judge's table and the people's."""
    how_judged, how_labelled = sources
    judged, labelled = map(shapes.just_the_rows, (judged, labelled))
    if "verdict" not in how_judged.columns and sides.look_reversed(judged, labelled):
        raise InputError(
            f"{judged.name} looks like the people's file, and {labelled.name} like the judge's. "
            "Give the judge's first. If it is, name its column with "
            "`source(columns={'verdict': 'NAME'})`."
        )
    judged = with_a_row_for_each_arm(judged, labelled)
    labelled = with_a_row_for_each_criterion(labelled, judged, how_labelled)
    of_verdicts = stated_roles(judged, how_judged, "verdicts")
    of_labels = stated_roles(labelled, how_labelled, "labels")
    of_verdicts.pop("label", None)
    of_labels.pop("verdict", None)
    judged, labelled = extract_grades([judged, labelled], [of_verdicts, of_labels])
    judge = sides.in_its_own_file(judged, of_verdicts, "verdict")
    people = sides.in_its_own_file(labelled, of_labels, "label")
    judge, people = without_shared_facts(judge, people)
    if len(of_verdicts.get("agent", ())) > 1:
        labels_are_wide = len(of_labels.get("agent", ())) > 1
        paired = [] if labels_are_wide else [CriterionColumns([], people.likeliest)]
    else:
        paired = pair_columns(judge, people, has_agents=_has_agents(judged, of_verdicts))
        paired = paired or [CriterionColumns(judge.likeliest[:1], people.likeliest[:1])]
    of_verdicts = _other_roles(judged, of_verdicts, paired, "verdicts")
    of_labels = _other_roles(labelled, of_labels, paired, "labels")
    by_row = how_judged.by_row or how_labelled.by_row
    joins.add_join((judged, labelled), (of_verdicts, of_labels), by_row=by_row)
    criterion = of_verdicts.get("criterion", [])
    if criterion and criterion[0] in labelled:
        of_labels.setdefault("criterion", criterion)
    return (
        _reading(judged, of_verdicts, paired, ("verdict",), judge.named).long_table(),
        _reading(labelled, of_labels, paired, ("label",), people.named).long_table(),
    )


def _has_agents(table: Table, found: RoleColumns) -> bool:
    """Whether several agents ran the same tasks, as in a benchmark."""
    columns = [
        c for r in ("agent", "agent_a") for c in found.get(r) or columns_for_role(r, table.columns)
    ]
    task = found.get("task") or columns_for_role("task", table.columns)[:1]
    return bool(columns) and (columns[0] == "agent" or not keys.is_unique(table, task))


def _verdicts_alone(table: Table, found: RoleColumns, judge: ColumnCandidates) -> list[CriterionColumns]:
    verdicts = judges_among(judge.all, [], judge, has_agents=_has_agents(table, found))
    return [CriterionColumns(verdicts, [])] if verdicts else []


def _without_labels(table: Table, found: RoleColumns, judge: ColumnCandidates, people: ColumnCandidates) -> list[CriterionColumns]:
    """No column is plainly the people's. Some may be, or may say if the judge is right."""
    if people.named and not judge.all:
        return [CriterionColumns([], people.named)]
    notes = sides.notes_on_the_judge(table, found)
    noted = [column.key for column in notes]
    others = replace(
        judge,
        named=[column for column in judge.named if column.key not in noted],
        unnamed=[column for column in judge.unnamed if column.key not in noted],
    )
    sure = [column for column in notes if column.named_for_people and column.rates_the_judge]
    if len(sure) == 1 and others.all:
        found["agrees"] = [sure[0].key]
        return _verdicts_alone(table, found, others)
    in_doubt = not judge.stated and not _has_agents(table, found)
    if in_doubt and others.named:
        unlabelled.ask_if_labels_are_unnamed(others, notes)
    if in_doubt:
        columns = sides.candidates(table, found)
        unlabelled.refuse_unread_labels([c for c in columns if c.key not in noted])
    paired = _verdicts_alone(table, found, others if others.named else judge)
    if in_doubt and paired and not others.named:
        unlabelled.ask_if_either_side(paired[0].verdicts[0], judge.unnamed)
    return paired


def _other_roles(table: Table, stated: RoleColumns, paired: list[CriterionColumns], what: str) -> RoleColumns:
    """Every role but the key, with the columns of grades set aside."""
    found = {role: columns for role, columns in stated.items() if role not in GRADE_ROLES}
    found = {r: cs if r in ("task", "agent") else cs[:1] for r, cs in found.items()}
    graded = [c for pairing in paired for c in pairing.verdicts + pairing.labels]
    found[keys.GRADED] = [column.key for column in graded if column.table is table]
    keys.add_who(table, found, what)
    return found


def _reading(
    table: Table, found: RoleColumns, paired: list[CriterionColumns], held: tuple[str, ...], named: list[ColumnProfile]
) -> ColumnMapping:
    graded = found.pop(keys.GRADED)
    taken = {*graded, *(column for columns in found.values() for column in columns)}
    check_unique_names(table, taken - set(found.get("explanation", [])))
    unused = tuple(column for column in named if column.key not in taken)
    return ColumnMapping(table, found, paired, held, unused)
