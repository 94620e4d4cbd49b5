"""Pair the judges' columns with the people's, one criterion at a time.

Columns are paired by a topic that their names share, and failing that by the values that they
hold. Several columns on one side are judges if they differ by a model or a version, and people if
they differ only by a number or a letter. A `consensus`, `gold` or `final` column stands for several
people, and their mean is left out. In any other case the user is asked.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from judgecal.ingest.candidates import ColumnCandidates
from judgecal.ingest.column_questions import ambiguous_columns, choice_for_each, role_choice
from judgecal.ingest.columns import (
    SIDE_WORDS,
    ColumnProfile,
    Columns,
    column_listing,
    group_by_values,
    without_averages,
)
from judgecal.io import column_names as vocabulary
from judgecal.io.words import SLOT_NAMES
from judgecal.messages import InputError

LIST_ENTRY = re.compile(r"[^\W\d]\w*\.\d+\.[^\W\d]")
"""The name of a field in a numbered entry of a JSON list, such as `runs.1.score`."""
NUMBERED_CALL = re.compile(
    r"(?<=[^\W\d])\.(?P<entry>\d+)\.|(?<![a-z])(run|trial|repeat)[ _.-]?(?P<number>\d+)",
    re.IGNORECASE,
)
"""The part of a name that numbers a call, as in `terse.2.score` or `gpt4_trial_2`."""
MAX_OFFERED_JUDGES = 6
TOGETHER_POSITION = 2
"""The choice of all the columns together comes this early, so that a long list does not hide it."""


@dataclass(frozen=True)
class CriterionColumns:
    """The columns of one criterion. `topic` holds the words that both sides' names share."""

    verdicts: Columns
    labels: Columns
    topic: frozenset[str] = frozenset()

    def of(self, role: str) -> Columns:
        """The columns for `verdict` or for `label`."""
        return self.verdicts if role == "verdict" else self.labels

    @property
    def columns(self) -> Columns:
        """The verdicts, and then the labels."""
        return self.verdicts + self.labels

    @cached_property
    def repeats(self) -> dict[ColumnProfile, tuple[str, str]]:
        """The judge and the number of each verdict column, if the numbers count repeated calls.

        They do if they are called trials or repeats, or if other words tell the judges apart, as in
        `terse.1.score` and `strict.1.score`. Otherwise each may be a judge, and this is empty.
        """
        repeats = {}
        for column in self.verdicts:
            match = NUMBERED_CALL.search(column.name)
            if match is None:
                return {}
            words = vocabulary.name_words(NUMBERED_CALL.sub(" ", column.name, count=1))
            dropped = self.topic | vocabulary.GRADES | vocabulary.RUNS
            judge = vocabulary.join_words(word for word in words if word not in dropped)
            repeats[column] = (judge or "judge", match["entry"] or match["number"])
        judges = {judge for judge, _ in repeats.values()}
        are_named_so = all(c.has_word(vocabulary.RUNS - {"run", "runs"}) for c in self.verdicts)
        are_repeats = len(judges) < len(repeats) and (len(judges) > 1 or are_named_so)
        return repeats if are_repeats and len(set(repeats.values())) == len(repeats) else {}

    @property
    def name(self) -> str:
        """The criterion's name: the shared words, as the people's column spells them."""
        first = (self.labels or self.verdicts)[0]
        if len(self.labels) == 1 and self.topic >= set(first.words) - vocabulary.GRADES:
            return first.name
        spelled = vocabulary.WORD.findall(first.name)
        shared = [word for word in spelled if word.lower() in self.topic]
        without_side = [word for word in spelled if word.lower() not in SIDE_WORDS]
        return vocabulary.join_words(shared or without_side) or "overall"


def all_columns(criteria: Iterable[CriterionColumns]) -> Columns:
    """The verdicts and labels of all these criteria."""
    return [column for criterion in criteria for column in criterion.columns]


def pair_columns(
    judge: ColumnCandidates, people: ColumnCandidates, *, has_agents: bool
) -> list[CriterionColumns]:
    """The columns of every criterion that both sides graded.

    Args:
        has_agents: Whether several agents ran the same tasks. Such a table has a row for each
            agent, so several columns of grades are several graders.
    """
    by_topic = _group_by_topic(judge, people)
    criteria = [
        _without_unknown_graders(each, judge)
        for group in by_topic
        for each in _split_by_values(group, judge, people)
    ]

    paired = set(all_columns(by_topic))
    verdicts = [column for column in judge.all if column not in paired]
    labels = [column for column in people.likeliest if column not in paired]
    if not people.stated and any(column.has_generic_name for column in labels):
        # Beside `human_label`, a column such as `has_human_note` is not a label.
        grade_words = vocabulary.GRADES | vocabulary.ANNOTATORS
        labels = [column for column in labels if column.has_word(grade_words) or not column.topic]
    if criteria:  # Beside criteria, an overall grade counts only if both names say just that.
        verdicts = [c for c in verdicts if c in judge.named and c.topic <= {"overall"}]
        labels = [c for c in labels if c in people.named and c.topic <= {"overall"}]
    if verdicts and labels:
        for overall in _split_by_values(CriterionColumns(verdicts, labels), judge, people):
            criteria.append(_resolve_overall(overall, judge, people, has_agents=has_agents))

    if not (judge.stated and people.stated):
        _check_not_list_entries(criteria)
    return criteria


class NameMatch(NamedTuple):
    """How well two columns' names match. A larger tuple is a better match."""

    same_words: bool = False
    n_shared: int = 0


def _group_by_topic(judge: ColumnCandidates, people: ColumnCandidates) -> list[CriterionColumns]:
    """Two columns share a criterion if their names match, and neither matches another better."""
    topics, matches = {}, {}
    best: dict[ColumnProfile, NameMatch] = defaultdict(NameMatch)
    for verdict in judge.all:
        for label in people.all:
            if topic := verdict.shared_topic(label):
                match = NameMatch(verdict.specific_words == label.specific_words, len(topic))
                topics[verdict, label], matches[verdict, label] = topic, match
                best[verdict], best[label] = max(best[verdict], match), max(best[label], match)

    groups: dict[tuple[str, ...], CriterionColumns] = {}
    for (verdict, label), match in matches.items():
        shares_most = match.n_shared == best[verdict].n_shared == best[label].n_shared
        if shares_most and match in (best[verdict], best[label]):
            words = tuple(word for word in label.specific_words if word in topics[verdict, label])
            group = groups.setdefault(words, CriterionColumns([], [], frozenset(words)))
            if verdict not in group.verdicts:
                group.verdicts.append(verdict)
            if label not in group.labels:
                group.labels.append(label)
    return list(groups.values())


def _split_by_values(
    group: CriterionColumns, judge: ColumnCandidates, people: ColumnCandidates
) -> list[CriterionColumns]:
    """Pair columns that hold the same values: `human_pass` with `judge_pass`, not `judge_score`."""
    if people.stated and (judge.stated or len(group.verdicts) == 1):
        return [group]
    filled_labels = [column for column in group.labels if column.kind != "empty"]
    label_sets = group_by_values(filled_labels or group.labels)
    criteria = []
    for labels in label_sets:
        fitting = [column for column in group.verdicts if column.has_same_values_as_any(labels)]
        if fitting:
            verdicts = group.verdicts if judge.stated else fitting
            criteria.append(
                CriterionColumns(verdicts, _prefer_consensus(labels, people), group.topic)
            )

    # If the sides use different scales, only names can say which column is the judge's.
    named = [c for c in group.verdicts if group.topic or c in judge.named or c.has_generic_name]
    if named and not any(column in named for each in criteria for column in each.verdicts):
        if clear := [each for each in criteria if any(c.has_grade_words for c in each.verdicts)]:
            return clear
        return [CriterionColumns(named, _only_label_set(label_sets, named, people), group.topic)]
    return criteria[:1] if judge.stated else criteria


def _only_label_set(
    label_sets: list[Columns], verdicts: Columns, people: ColumnCandidates
) -> Columns:
    """The labels for verdicts that have the values of no set. Ask if there are several sets."""
    labels = _prefer_consensus([column for each in label_sets for column in each], people)
    if not people.stated and len(sets := group_by_values(labels)) > 1:
        doubt = f"{column_listing(labels)} could each be the people's"
        raise ambiguous_columns(doubt, [role_choice(verdicts, each) for each in sets])
    return labels


def _without_unknown_graders(group: CriterionColumns, judge: ColumnCandidates) -> CriterionColumns:
    """Beside `llm_tone`, `old_tone` is a judge's too, but `ana_tone` may be anyone's."""

    def is_version(column: ColumnProfile) -> bool:
        own = set(column.specific_words) - group.topic
        return not own.isdisjoint(vocabulary.VERSIONS)

    if not any(column in judge.named for column in group.verdicts):
        return group
    return replace(group, verdicts=[c for c in group.verdicts if c in judge.named or is_version(c)])


def _prefer_consensus(labels: Columns, people: ColumnCandidates) -> Columns:
    """The annotators' consensus if there is one, or else their own labels, but not an average."""
    if people.stated:
        return labels
    labels = without_averages(labels)
    return [c for c in labels if c.has_word(vocabulary.CONSENSUS | {"gold"})] or labels


def _resolve_overall(
    group: CriterionColumns, judge: ColumnCandidates, people: ColumnCandidates, *, has_agents: bool
) -> CriterionColumns:
    """Check that columns which share no topic are graders of one thing, and choose the judges."""
    labels = group.labels
    if not (people.stated or len(_by_topic(labels)) == 1) and not judge.named:
        raise InputError(
            "{table}: it is not clear which verdicts go with {labels}. Name a pair at a time, with "
            "`source(columns={{'verdict': 'NAME'}})` and `source(columns={{'label': 'NAME'}})`.",
            table=labels[0].table.name,
            labels=column_listing(labels),
        )
    verdicts = choose_judges(group.verdicts, labels, judge, has_agents=has_agents)
    if not people.stated:
        check_are_annotators(labels, verdicts)
    is_stated = judge.stated or people.stated
    if not is_stated and len(verdicts) == 1 and verdicts[0].differs_by_topic(labels[0]):
        doubt = f"{column_listing([*verdicts, *labels])} may grade different things"
        raise ambiguous_columns(doubt, [role_choice(verdicts, labels)])
    return replace(group, verdicts=verdicts)


def check_are_annotators(labels: Columns, verdicts: Columns) -> None:
    """Ask before pooling columns whose names differ in more than a number or a letter."""
    if len(topics := _by_topic(labels)) > 1:
        listed = column_listing(labels)
        doubt = f"{listed} could be several people's labels, or labels of several things"
        raise ambiguous_columns(doubt, [role_choice(verdicts, each) for each in (labels, *topics)])


def _by_topic(columns: Columns) -> list[Columns]:
    groups: dict[frozenset[str], Columns] = defaultdict(list)
    for column in columns:
        groups[column.topic].append(column)
    return list(groups.values())


def only_pair(verdicts: Columns, labels: Columns) -> CriterionColumns:
    """Each file's one column of grades, where neither names nor values pair them. Or else ask."""
    if len(verdicts) * len(labels) < 2:
        return CriterionColumns(verdicts, labels)
    doubt = (
        f"the judge's grades may be in {column_listing(verdicts)}, and the people's in "
        f"{column_listing(labels)}. It is not clear which to compare"
    )
    sets = _by_topic(labels)
    raise ambiguous_columns(doubt, [c for each in sets for c in choice_for_each(verdicts, each)])


def _check_not_list_entries(criteria: list[CriterionColumns]) -> None:
    """Without ids, the entries of two lists may be matching parts, or just runs and annotators."""
    for criterion in criteria:
        verdict, label = criterion.verdicts[:1], criterion.labels[:1]
        if verdict and all(LIST_ENTRY.search(column.name) for column in verdict + label):
            raise InputError(
                "{table}: it is not clear whether {verdict} goes with {label}. Give the entries "
                "of both lists an id, or name the columns with "
                "`source(columns={{'verdict': 'NAME'}})` and "
                "`source(columns={{'label': 'NAME'}})`.",
                table=verdict[0].table.name,
                verdict=column_listing(verdict),
                label=column_listing(label),
            )


# Several columns that could be verdicts


def choose_judges(
    columns: Columns, labels: Columns, judge: ColumnCandidates, *, has_agents: bool
) -> Columns:
    """Of the columns that could be set against the same labels, those that are judges' verdicts.

    Both the labels and the result may be empty.
    """
    if judge.stated:
        return columns
    named = [column for column in columns if column in judge.named]
    if named and has_agents:  # In a table of agents, any column of pass and fail is another judge.
        chosen = named + [c for c in columns if c not in named and c.holds_pass_fail]
    else:
        _check_predictions_have_no_rival(named, columns, labels)
        chosen = _best_named_verdicts(named or _likeliest_unnamed(columns, labels, judge), labels)
    if len(chosen) < 2:
        return chosen

    if labels and _may_score_a_pair(chosen, labels):
        doubt = (
            f"{column_listing(chosen)} may score the two outputs of a pair. If so, add a column "
            "with the judge's winner. Otherwise they are two judges"
        )
        raise ambiguous_columns(doubt, [role_choice(chosen, labels)])
    same_values = all(chosen[0].has_same_values(other) for other in chosen[1:])
    are_variants = (
        bool(named or labels)
        and all(column in named or column.specific_words for column in chosen)
        and all(column.is_judge_variant for column in chosen)
    )
    are_judges_of_agents = has_agents and not all(column.has_generic_name for column in chosen)
    judges = [column for column in chosen if column in named]
    may_be_criteria = any(a.differs_by_topic(b) for a, b in combinations(judges, 2))
    if same_values and (are_variants or are_judges_of_agents) and not may_be_criteria:
        return chosen

    if same_values and judge.has_own_file:  # Not every model's name is known.
        alike = [c for c in columns if c.has_grade_words and c.has_same_values(chosen[0])]
        chosen = list(dict.fromkeys(chosen + alike))
    listed = column_listing(chosen)
    if len(chosen) > MAX_OFFERED_JUDGES and not labels:
        raise InputError(
            "{table}: it is not clear which of {columns} hold verdicts. Name each with "
            "`source(columns={{'verdict': 'NAME'}})`, and any labels likewise.",
            table=chosen[0].table.name,
            columns=listed,
        )
    choices = choice_for_each(sorted(chosen, key=_is_partial_verdict), labels)
    if named and not labels and all(c.topic or c.has_word({"correct"}) for c in chosen):
        choices.insert(0, {"criterion": chosen})
    if same_values:
        choices.insert(0 if are_variants else TOGETHER_POSITION, role_choice(chosen, labels))
    if same_values and not (labels or named or has_agents):
        choices += [{"agent": chosen}, {"label": chosen}]
        raise ambiguous_columns(f"{listed} could be judges, agents or people", choices)
    raise ambiguous_columns(f"{listed} could be several judges, or grade different things", choices)


def _may_score_a_pair(verdicts: Columns, labels: Columns) -> bool:
    """Whether they are named like `llm_score_a` and `llm_score_b`, or `model1.x` and `model2.x`."""
    if len(verdicts) != 2 or len(verdicts[0].words) != len(verdicts[1].words):
        return False
    rows = zip(("", *verdicts[0].words), verdicts[0].words, verdicts[1].words, strict=False)
    differences = [(before, {one, other}) for before, one, other in rows if one != other]
    if len(differences) != 1 or differences[0][1] not in ({"a", "b"}, {"1", "2"}):
        return False
    [(before, sides)] = differences
    if before in (vocabulary.JUDGES - vocabulary.PREDICTIONS) | vocabulary.VERSIONS:
        return False
    if not any(column.kind == "number" for column in verdicts):
        return False
    names_a_winner = any(label.has_word(vocabulary.WINNERS) for label in labels)
    return "a" in sides or before in SLOT_NAMES or names_a_winner


def _is_partial_verdict(column: ColumnProfile) -> tuple[bool, bool]:
    """A sort key that puts an overall verdict first, and a single call's last."""
    is_overall = column.has_word(vocabulary.CONSENSUS | vocabulary.SUMMARIES)
    return not is_overall, bool(NUMBERED_CALL.search(column.name))


def _grade_words_in(columns: Columns) -> frozenset[str]:
    return vocabulary.GRADES.intersection(word for column in columns for word in column.words)


def _check_predictions_have_no_rival(named: Columns, columns: Columns, labels: Columns) -> None:
    """Beside `human_label`, `stored_label` is as likely to be the judge's as `run_pred`."""
    label_words = _grade_words_in(labels)
    rivals = [c for c in columns if c.has_word(label_words) and c.topic and c not in named]
    only_predictions = all(
        column.has_word(vocabulary.PREDICTIONS) and not column.has_word(label_words)
        for column in named
    )
    if named and rivals and only_predictions:
        doubt = f"{column_listing(rivals + named)} could each be the judge's"
        raise ambiguous_columns(doubt, choice_for_each(rivals + named, labels))


def _likeliest_unnamed(columns: Columns, labels: Columns, judge: ColumnCandidates) -> Columns:
    """The likeliest verdicts, when no name points to a judge. A mere flag is asked about."""
    all_final = all(c.has_word(vocabulary.CONSENSUS) and "label" in c.words for c in columns)
    if labels and all_final and not judge.has_own_file:
        doubt = f"{column_listing(columns)} may hold verdicts, or the labels that people settled on"
        raise ambiguous_columns(doubt, choice_for_each(columns, labels))

    generic = [column for column in columns if column.has_generic_name]
    if labels:
        varied = [column for column in generic if len(column.counts) > 1]
        in_words = [column for column in columns if column.has_grade_words]
        versions = [c for c in columns if c.topic and c.topic <= vocabulary.VERSIONS]
        likeliest = varied or in_words or versions or generic
    else:
        likeliest = generic or [column for column in columns if column.holds_pass_fail]
    if likeliest:
        return likeliest
    if len(columns) == 1 and judge.has_own_file:
        return columns
    if flags := [column for column in columns if labels or column.kind == "binary"]:
        doubt = f"{column_listing(flags)} may hold verdicts, or other facts"
        raise ambiguous_columns(doubt, choice_for_each(flags, labels))
    return []


def _best_named_verdicts(verdicts: Columns, labels: Columns) -> Columns:
    """Narrow down by name: of `judge_label` and `judge_correct`, the one named like the labels."""
    verdicts = without_averages(verdicts)
    if not labels:
        verdicts = [column for column in verdicts if column.kind != "words"] or verdicts
    label_words = _grade_words_in(labels)
    if any(column.has_word(label_words) for column in verdicts):
        verdicts = [c for c in verdicts if c.has_word(label_words) or not c.named_for_grades]
    overall = [column for column in verdicts if column.specific_words in ((), ("overall",))]
    if overall and (labels or not all(column.has_word({"correct"}) for column in overall)):
        return [column for column in verdicts if column in overall or column.is_judge_variant]
    return verdicts
