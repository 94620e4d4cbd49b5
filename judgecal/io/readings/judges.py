"""Of several columns that could be set against the same labels, which are judges' verdicts."""

from judgecal.io import hints
from judgecal.io.readings.columns import ColumnProfile
from judgecal.io.readings.questions import RoleChoice, ambiguous_columns, column_listing
from judgecal.io.readings.sides import ColumnCandidates
from judgecal.messages import InputError

MOST_TO_OFFER = 6


def judges_among(
    columns: list[ColumnProfile], labels: list[ColumnProfile], side: ColumnCandidates, *, has_agents: bool
) -> list[ColumnProfile]:
    """The columns that are judges of one thing, which may be none. `labels` may be none too."""
    if side.stated:
        return columns
    named = [column for column in columns if column in side.named]
    if named and has_agents:  # In a table of agents, a column of pass and fail is another judge.
        chosen = named + [
            c for c in columns if c not in named and c.has_grade_words and c.kind != "words"
        ]
    else:
        _ask_if_predictions_have_rivals(named, columns, labels)
        chosen = _of_one_sort(named or _likeliest_unnamed(columns, labels, side), labels)
    alike = all(chosen[0].has_same_values(other) for other in chosen[1:])
    are_judges = bool(named or labels) and all(c.specific_words for c in chosen if c not in named)
    are_judges &= all(column.is_judge_variant for column in chosen)
    are_judges |= has_agents and not all(column.has_generic_name for column in chosen)
    if len(chosen) < 2 or (alike and are_judges):
        return chosen

    if len(chosen) > MOST_TO_OFFER and not labels:
        raise InputError(
            f"{chosen[0].table.name}: it is not clear which of {column_listing(chosen)} hold verdicts. Name "
            "each with `source(columns={'verdict': 'NAME'})`, and any labels likewise."
        )
    choices = [_choice([column], labels) for column in chosen]
    if alike:
        choices.append(_choice(chosen, labels))
    if alike and not (labels or named or has_agents):
        others: list[RoleChoice] = [{"agent": chosen}, {"label": chosen}]
        raise ambiguous_columns(f"{column_listing(chosen)} could be judges, agents or people", [*choices, *others])
    raise ambiguous_columns(f"{column_listing(chosen)} could be several judges, or grade different things", choices)


def _choice(verdicts: list[ColumnProfile], labels: list[ColumnProfile]) -> RoleChoice:
    return {"verdict": verdicts} | ({"label": labels} if labels else {})


def _likeliest_unnamed(columns: list[ColumnProfile], labels: list[ColumnProfile], side: ColumnCandidates) -> list[ColumnProfile]:
    """Those named as grades, or that spell them out. True and false may be any fact, so ask."""
    settled = [c for c in columns if c.has_word(hints.CONSENSUS) and "label" in c.words]
    if labels and settled == columns and not side.in_its_own_file:
        doubt = f"{column_listing(settled)} may hold verdicts, or the labels that people settled on"
        raise ambiguous_columns(doubt, [_choice([column], labels) for column in settled])
    as_grades = [column for column in columns if column.has_generic_name]
    varied = [column for column in as_grades if len(column.counts) > 1 or not labels]
    spelled = [c for c in columns if c.has_grade_words and (labels or c.kind != "words")]
    only_one = columns if len(columns) == 1 and side.in_its_own_file else []
    versions = [c for c in columns if labels and c.topic and c.topic <= hints.VERSIONS]
    if found := varied or spelled or versions or as_grades or only_one:
        return found
    if flags := [column for column in columns if labels or column.kind == "binary"]:
        doubt = f"{column_listing(flags)} may hold verdicts, or other facts"
        raise ambiguous_columns(doubt, [_choice([column], labels) for column in flags])
    return []


def _ask_if_predictions_have_rivals(
    named: list[ColumnProfile], columns: list[ColumnProfile], labels: list[ColumnProfile]
) -> None:
    """Beside `human_label`, `stored_label` may be the judge's as well as `run_pred`."""
    wanted = _grade_words(labels)
    rivals = [c for c in columns if c.has_word(wanted) and c.topic and c not in named]
    if named and rivals and all(c.has_word(hints.PREDICTIONS) and not c.has_word(wanted) for c in named):
        choices = [_choice([column], labels) for column in rivals + named]
        raise ambiguous_columns(f"{column_listing(rivals + named)} could each be the judge's", choices)


def _grade_words(columns: list[ColumnProfile]) -> frozenset[str]:
    return hints.GRADES.intersection(word for column in columns for word in column.words)


def _of_one_sort(verdicts: list[ColumnProfile], labels: list[ColumnProfile]) -> list[ColumnProfile]:
    """Of `judge_label` and `judge_correct`, the one that is named as the people's column is."""
    verdicts = [c for c in verdicts if not c.has_word(hints.AVERAGES)] or verdicts
    if not labels:
        verdicts = [c for c in verdicts if c.kind != "words"] or verdicts
    wanted = _grade_words(labels)
    if any(column.has_word(wanted) for column in verdicts):
        verdicts = [c for c in verdicts if c.has_word(wanted) or not c.has_word(hints.GRADES)]
    overall = [c for c in verdicts if c.specific_words in ((), ("overall",))]
    return [c for c in verdicts if c in overall or c.is_judge_variant] if overall else verdicts
