"""No labels were paired with the verdicts. Ask before going on, if some column may hold them."""

from judgecal.io import hints
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.readings.questions import RoleChoice, ambiguous_columns, column_listing
from judgecal.io.readings.sides import ColumnCandidates
from judgecal.messages import InputError, quoted

OR_NO_LABELS = "name just the verdicts with `source(columns={'verdict': 'NAME'})`"


def ask_if_labels_are_unnamed(judge: ColumnCandidates, notes: list[ColumnProfile]) -> None:
    """Beside the judge's column, one named for neither side, or a note, may be the people's."""
    choices = _if_labels(judge, [c for c in judge.spare if c.key not in [n.key for n in notes]])
    choices += [{"verdict": judge.named[:1], role: [c]} for c in notes for role in _roles_of(c)]
    if choices:
        doubt = "no column plainly holds the people's labels, but some may."
        raise ambiguous_columns(f"{doubt} If none does, {OR_NO_LABELS}", choices)


def ask_if_either_side(verdict: ColumnProfile, unnamed: list[ColumnProfile]) -> None:
    """No name says whose `verdict` is, so another column of the same grades may be the judge's."""
    others = [c for c in unnamed if c is not verdict and _may_be_labels(c, [verdict])]
    if not others:
        return
    alike = sorted([verdict, *others], key=lambda column: column.has_word(hints.CONSENSUS))
    choices: list[RoleChoice] = []
    for judged in alike:
        rest = [column for column in alike if column is not judged]
        settled = [column for column in rest if column.has_word(hints.CONSENSUS)]
        choices.append({"verdict": [judged], "label": settled or rest})
    doubt = f"any of {column_listing(alike)} could be the judge's, or the people's"
    raise ambiguous_columns(doubt, [*choices, {"verdict": [verdict]}])


def refuse_unread_labels(columns: list[ColumnProfile]) -> None:
    """Stop at a column that is plainly named for people's grades, and is filled in."""
    for column in columns:
        named = column.has_word(hints.GRADES | {"annotations"})
        plainly = named and not column.has_word(hints.REFERENCES)
        if not (column.named_for_people and plainly and column.counts):
            continue
        table = column.table
        if column.kind:
            raise InputError(
                f"{table.name}: it is not clear which verdicts go with {quoted(column.name)}. Name "
                f"them with `source(columns={{'verdict': 'NAME'}})`. It has {table.column_list}."
            )
        cells = table.coded(column.key).texts()
        longest = max(cells, key=len)
        raise InputError(
            f"{table.location(cells.index(longest))}: {quoted(longest)} is not a label, though "
            f"{quoted(column.name)} is named for them. Put a grade in each cell, or {OR_NO_LABELS}."
        )


def _roles_of(note: ColumnProfile) -> tuple[str, ...]:
    if note.has_word(hints.OVERRIDES):
        return ("overrides",)
    return ("agrees",) if note.has_word(hints.AGREES | hints.JUDGES) else ("agrees", "label")


def _may_be_labels(column: ColumnProfile, verdicts: list[ColumnProfile]) -> bool:
    """Whether it has the verdicts' values, and something shows that it is no mere fact."""
    alike = list(filter(column.has_same_values, verdicts))
    graded = column.has_grade_words or column.has_word(hints.GRADES) or "yes" in column.spellings
    return bool(alike) and (graded or any(map(column.mostly_equals, alike)))


def _if_labels(judge: ColumnCandidates, unnamed: list[ColumnProfile]) -> list[RoleChoice]:
    """The readings in which columns that are named for neither side are the people's."""
    alike = [c for c in unnamed if any(map(c.has_same_values, judge.named))]
    topical = [c for c in alike if any(c.topic and c.topic <= v.topic for v in judge.named)]
    if topical:
        verdicts = [v for v in judge.named if any(c.topic <= v.topic for c in topical)]
        return [{"verdict": verdicts, "label": topical}]
    graded = [column for column in alike if _may_be_labels(column, judge.named)]
    graded = graded or [column for column in unnamed if column.key == "verdict"]
    each = [[column] for column in graded]
    if len(graded) > 1 and not any(column.has_word(hints.GRADES) for column in graded):
        each.insert(0, graded)  # Columns called alice and bob are likely to be two people.
    return [
        {"verdict": list(filter(labels[0].has_same_values, judge.named)) or judge.named, "label": labels}
        for labels in each
    ]
