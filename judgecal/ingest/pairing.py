"""Of several columns that could be set against the same labels, which are judges' verdicts."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from judgecal.ingest.candidates import ColumnCandidates
from judgecal.ingest.columns import (
    SIDE_WORDS,
    ColumnProfile,
    RoleChoice,
    ambiguous_columns,
    column_listing,
)
from judgecal.io import column_names as hints
from judgecal.messages import InputError, quoted

# merged from io.readings.judges: Of several columns that could be set against the same labels, which are judges' verdicts.

MOST_TO_OFFER = 6


def judges_among(
    columns: list[ColumnProfile],
    labels: list[ColumnProfile],
    side: ColumnCandidates,
    *,
    has_agents: bool,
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
        raise ambiguous_columns(
            f"{column_listing(chosen)} could be judges, agents or people", [*choices, *others]
        )
    raise ambiguous_columns(
        f"{column_listing(chosen)} could be several judges, or grade different things", choices
    )


def _choice(verdicts: list[ColumnProfile], labels: list[ColumnProfile]) -> RoleChoice:
    return {"verdict": verdicts} | ({"label": labels} if labels else {})


def _likeliest_unnamed(
    columns: list[ColumnProfile], labels: list[ColumnProfile], side: ColumnCandidates
) -> list[ColumnProfile]:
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
    if (
        named
        and rivals
        and all(c.has_word(hints.PREDICTIONS) and not c.has_word(wanted) for c in named)
    ):
        choices = [_choice([column], labels) for column in rivals + named]
        raise ambiguous_columns(
            f"{column_listing(rivals + named)} could each be the judge's", choices
        )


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


# merged from io.readings.pairing: Set each judge's column against the people's for the same criterion.

IN_A_LIST = re.compile(r"[^\W\d]\w*\.\d+\.[^\W\d]")
"""The name of a field in a numbered entry of a list, such as `runs.1.score`."""


@dataclass(frozen=True)
class CriterionColumns:
    """The columns of one criterion. `topic` holds the words that the two sides' names share."""

    verdicts: list[ColumnProfile]
    labels: list[ColumnProfile]
    topic: frozenset[str] = frozenset()

    @property
    def criterion(self) -> str:
        """The shared words, as the people's column has them."""
        first = self.labels[0]
        if self.topic >= set(first.words) - hints.GRADES and len(self.labels) == 1:
            return first.name
        spelled = hints.WORD.findall(first.name)
        words = [word for word in spelled if word.lower() in self.topic]
        return (
            hints.join_words(words or [word for word in spelled if word.lower() not in SIDE_WORDS])
            or "overall"
        )


def pair_columns(
    judge: ColumnCandidates, people: ColumnCandidates, *, has_agents: bool
) -> list[CriterionColumns]:
    """Every criterion that both sides graded. It raises if the names leave that open."""
    by_topic = _by_topic(judge, people)
    found = [p for group in by_topic for p in _by_kind(group, judge, people)]
    matched = {column for group in by_topic for column in group.verdicts + group.labels}
    labels = [c for c in people.likeliest if c not in matched]
    if not people.stated and any(c.has_generic_name for c in labels):  # And not `has_human_note`.
        labels = [c for c in labels if c.has_word(hints.GRADES | hints.ANNOTATORS) or not c.topic]
    verdicts = [c for c in judge.all if c not in matched]
    if found:  # Beside criteria, an overall grade counts only if both names say just that.
        labels = [c for c in labels if c in people.named and c.topic <= {"overall"}]
        verdicts = [c for c in verdicts if c in judge.named and c.topic <= {"overall"}]
    if labels and verdicts:
        overall = _by_kind(CriterionColumns(verdicts, labels), judge, people)
        found += [_settled(each, judge, people, has_agents) for each in overall]
    if not (judge.stated and people.stated):
        _refuse_two_lists(found)
    return found


def _refuse_two_lists(found: list[CriterionColumns]) -> None:
    """With no ids, entries of two lists may be parts in one order, or just runs and people."""
    for pairing in found:
        verdict, label = pairing.verdicts[:1], pairing.labels[:1]
        if verdict and all(IN_A_LIST.search(column.name) for column in verdict + label):
            raise InputError(
                f"{verdict[0].table.name}: it is not clear whether {column_listing(verdict)} goes with "
                f"{column_listing(label)}. Give the entries of both lists an id, or name the columns with "
                "`source(columns={'verdict': 'NAME'})` and `source(columns={'label': 'NAME'})`."
            )


class NameMatch(NamedTuple):
    """How well two columns' names go together."""

    same_words: bool = False
    n_shared: int = 0


def _by_topic(judge: ColumnCandidates, people: ColumnCandidates) -> list[CriterionColumns]:
    """Two columns share a criterion if their names fit, and neither fits another better."""
    shared = {(v, label): _shared_topic(v, label) for v in judge.all for label in people.all}
    fits = {
        (verdict, label): NameMatch(verdict.specific_words == label.specific_words, len(words))
        for (verdict, label), words in shared.items()
        if words
    }
    best: dict[ColumnProfile, NameMatch] = defaultdict(NameMatch)
    for pair, fit in fits.items():
        best |= {column: max(best[column], fit) for column in pair}
    groups: dict[tuple[str, ...], tuple[dict[ColumnProfile, None], dict[ColumnProfile, None]]] = {}
    for (verdict, label), fit in fits.items():
        shares_most = fit.n_shared == best[verdict].n_shared == best[label].n_shared
        if shares_most and fit in (best[verdict], best[label]):
            topic = tuple(word for word in label.specific_words if word in shared[verdict, label])
            verdicts, labels = groups.setdefault(topic, ({}, {}))
            verdicts[verdict] = labels[label] = None
    return [
        CriterionColumns([*vs], [*labels], frozenset(topic))
        for topic, (vs, labels) in groups.items()
    ]


def _shared_topic(verdict: ColumnProfile, label: ColumnProfile) -> frozenset[str]:
    """The words that both have, if one's lie within the other's. So `q1` counts, and `1` not."""
    if verdict.specific_words == label.specific_words and len(label.specific_words) > 1:
        return frozenset(label.specific_words)
    ours, theirs = (set(map(hints.stem, column.topic)) for column in (verdict, label))
    shared = ours & theirs if ours <= theirs or theirs <= ours else set()
    return frozenset(word for word in label.topic if hints.stem(word) in shared)


def _by_kind(
    group: CriterionColumns, judge: ColumnCandidates, people: ColumnCandidates
) -> list[CriterionColumns]:
    """Like goes with like: `judge_pass`, and not `judge_score`, with `human_pass`."""
    if people.stated and (judge.stated or len(group.verdicts) == 1):
        return [group]
    kinds: list[list[ColumnProfile]] = []
    for label in [c for c in group.labels if c.kind != "empty"] or group.labels:
        if same := next((kind for kind in kinds if kind[0].has_same_values(label)), None):
            same.append(label)
        else:
            kinds.append([label])
    found = []
    for labels in kinds:
        alike = [c for c in group.verdicts if any(c.has_same_values(label) for label in labels)]
        if alike:
            verdicts = group.verdicts if judge.stated else alike
            found.append(CriterionColumns(verdicts, _consensus(labels, people), group.topic))
    # Across two scales, only names can say which column is the judge's.
    named = [c for c in group.verdicts if group.topic or c in judge.named or c.has_generic_name]
    if named and not any(c in named for each in found for c in each.verdicts):
        trusted = [each for each in found if any(c.has_grade_words for c in each.verdicts)]
        on_two_scales = [replace(group, verdicts=named, labels=_consensus(kinds[0], people))]
        return trusted or on_two_scales
    return found[:1] if judge.stated else found


def _consensus(labels: list[ColumnProfile], people: ColumnCandidates) -> list[ColumnProfile]:
    """Beside each person's label, the one that they settled on is the label."""
    settled = [c for c in labels if c.has_word(hints.CONSENSUS | {"gold"})]
    own = [c for c in labels if not c.has_word(hints.AVERAGES)]
    if people.stated:
        return labels
    return [c for c in settled if c in own] or own or labels


def _settled(
    pairing: CriterionColumns, judge: ColumnCandidates, people: ColumnCandidates, has_agents: bool
) -> CriterionColumns:
    """A pairing that no shared topic backs, once it is clear what its several columns are."""
    labels = pairing.labels
    several_people = all(not c.topic or c.has_word(hints.ANNOTATORS) for c in labels)
    if len(labels) > 1 and not (people.stated or several_people or has_agents or judge.named):
        raise InputError(
            f"{labels[0].table.name}: it is not clear which verdicts go with {column_listing(labels)}. Name "
            "a pair at a time, with `source(columns={'verdict': 'NAME'})` and "
            "`source(columns={'label': 'NAME'})`."
        )
    verdicts = judges_among(pairing.verdicts, labels, judge, has_agents=has_agents)
    twins = [
        (v, c)
        for v in verdicts
        for c in labels
        if c.specific_words and v.specific_words == c.specific_words
    ]
    if len(twins) > 1 and not (people.stated or all(c.has_word(hints.ANNOTATORS) for c in labels)):
        apart: list[RoleChoice] = [{"verdict": [v], "label": [label]} for v, label in twins]
        doubt = (
            f"{column_listing(labels)} could grade different things, or be several people's labels"
        )
        raise ambiguous_columns(doubt, [*apart, {"verdict": verdicts, "label": labels}])
    if len(labels) > 1 and not (people.stated or several_people or has_agents):
        each = [{"verdict": verdicts, "label": [label]} for label in labels]
        doubt = f"{column_listing(labels)} could be several people's labels, or labels of several things"
        raise ambiguous_columns(doubt, [{"verdict": verdicts, "label": labels}, *each])
    return replace(pairing, verdicts=verdicts)


# merged from io.readings.unlabelled: No labels were paired with the verdicts. Ask before going on, if some column may hold them.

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
        {
            "verdict": list(filter(labels[0].has_same_values, judge.named)) or judge.named,
            "label": labels,
        }
        for labels in each
    ]
