"""Set each judge's column against the people's for the same criterion."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from judgecal.io import hints
from judgecal.io.readings.columns import SIDE_WORDS, ColumnProfile
from judgecal.io.readings.judges import judges_among
from judgecal.io.readings.questions import RoleChoice, ambiguous_columns, column_listing
from judgecal.io.readings.sides import ColumnCandidates
from judgecal.messages import InputError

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


def pair_columns(judge: ColumnCandidates, people: ColumnCandidates, *, has_agents: bool) -> list[CriterionColumns]:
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
    return [CriterionColumns([*vs], [*labels], frozenset(topic)) for topic, (vs, labels) in groups.items()]


def _shared_topic(verdict: ColumnProfile, label: ColumnProfile) -> frozenset[str]:
    """The words that both have, if one's lie within the other's. So `q1` counts, and `1` not."""
    if verdict.specific_words == label.specific_words and len(label.specific_words) > 1:
        return frozenset(label.specific_words)
    ours, theirs = (set(map(hints.stem, column.topic)) for column in (verdict, label))
    shared = ours & theirs if ours <= theirs or theirs <= ours else set()
    return frozenset(word for word in label.topic if hints.stem(word) in shared)


def _by_kind(group: CriterionColumns, judge: ColumnCandidates, people: ColumnCandidates) -> list[CriterionColumns]:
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


def _settled(pairing: CriterionColumns, judge: ColumnCandidates, people: ColumnCandidates, has_agents: bool) -> CriterionColumns:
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
    twins = [(v, c) for v in verdicts for c in labels if c.specific_words and v.specific_words == c.specific_words]
    if len(twins) > 1 and not (people.stated or all(c.has_word(hints.ANNOTATORS) for c in labels)):
        apart: list[RoleChoice] = [{"verdict": [v], "label": [label]} for v, label in twins]
        doubt = f"{column_listing(labels)} could grade different things, or be several people's labels"
        raise ambiguous_columns(doubt, [*apart, {"verdict": verdicts, "label": labels}])
    if len(labels) > 1 and not (people.stated or several_people or has_agents):
        each = [{"verdict": verdicts, "label": [label]} for label in labels]
        doubt = f"{column_listing(labels)} could be several people's labels, or labels of several things"
        raise ambiguous_columns(doubt, [{"verdict": verdicts, "label": labels}, *each])
    return replace(pairing, verdicts=verdicts)
