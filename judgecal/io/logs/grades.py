"""A tracing platform's grades become verdicts and labels.

A *score* is all the grades under one name, such as `correctness`. `finalise` chooses the scores
that hold the verdicts and the labels, pairs them into criteria, and gives each grade its row. A
judge's grade is never a label and a person's never a verdict. Where the source does not say who
graded, the user is asked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from operator import attrgetter
from typing import Any, Literal

from judgecal.io import column_names
from judgecal.io.families import family_of
from judgecal.io.json_files import Record
from judgecal.io.logs.log import MAX_LISTED_SCORES, Log, group_rows
from judgecal.io.sources import Source
from judgecal.io.table import GradeColumn
from judgecal.io.verdict_columns import COMPUTED_COLUMNS, HIGHER_IS, OVERRIDDEN, WAS_DISPUTED
from judgecal.io.words import EMPTY, MAX_CATEGORY_LENGTH, is_non_grade, parse_number
from judgecal.messages import AmbiguousError, InputError, Message, Option, count, listing, quoted

Grader = Literal["judge", "code", "person", "person by default", "expectation", "unknown"]
"""Who gave a grade. An expectation is usually a reference answer, but can be a label."""
ROLE_OF_GRADER = {"judge": "verdict", "code": "verdict", "person": "label"}
ROLES = ("verdict", "label")
GRADER_WORDS = (
    column_names.PEOPLE
    | column_names.JUDGES
    | column_names.VERSIONS
    | {"score", "label", "rating", "grade", "verdict", "eval", "review", "feedback"}
)
"""In a score's name, these do not say what is graded."""
API_MARK, EXPECTATION_MARK = " (API)", " (expectation)"
VERSION_DIGITS = 8
FAILED_TRACE, NOT_GRADED, EDITED = "trace ended in an error", "not graded", "edited after grading"
"""The errors that are not the grader's own. Each is also the reason why a row is unscored."""
MAX_CODED_WORDS = 10
"""With more words than this beside the numbers, the words are comments."""
FIELD_OF_ROLE = {
    "task": "task",
    "agent": "agent",
    "cluster": "cluster",
    "judge": "model",
    "annotator": "author",
}
"""The roles for which a column that the user names replaces a field of each `GradeRecord`."""
RESERVED_COLUMNS = {
    *column_names.KNOWN_NAMES,
    *COMPUTED_COLUMNS,
    *("override", "label_scale", "timestamp", "graded_at", HIGHER_IS, WAS_DISPUTED),
}
"""These have a meaning in a table, which a tag or a key of the metadata need not have."""


@dataclass(slots=True)
class GradeRecord:
    """One grade of one output, by a judge, a person or code.

    Attributes:
        name: Its score's name. A record with none only says that its trace exists.
        trace: The id of what was graded.
        span: The step within it, if any.
        evaluation: The id of the evaluation run that made the trace, if any.
        inputs: A hash of the trace's inputs. With several agents or evaluations, it is the task.
        number: The grade as a number, where a platform keeps that beside its `word`.
        error: Anything that shows that the grader failed.
        author: The person, if it was one.
        model: The judge's model, if it was one.
        version: The version of the judge's prompt or code.
        overrides: The id of the grade that this one replaces.
        started: When the trace began. `created` and `updated` are the times of the grade.
        direction: `minimize` if the platform says that a low number is good.
        columns: The record's other fields, tags and metadata.
        role: `verdict` or `label`, once it is chosen. Its `criterion` is set with it.
    """

    id: str = ""
    name: str = ""
    grader: Grader = "unknown"
    trace: str = ""
    span: str = ""
    cluster: str = ""
    task: str = ""
    agent: str = ""
    evaluation: str = ""
    inputs: str = ""
    prompt: Any = None
    output: Any = None
    number: str = ""
    word: str = ""
    error: str = ""
    comment: str = ""
    author: str = ""
    model: str = ""
    version: str = ""
    overrides: str = ""
    is_superseded: bool = False
    direction: str = ""
    columns: Record = field(default_factory=dict)
    started: str = ""
    created: str = ""
    updated: str = ""
    skip_reason: str = ""
    role: str = ""
    criterion: str = ""

    @property
    def has_value(self) -> bool:
        """Whether the grader gave a grade."""
        return bool(self.number or self.word) and not self.error

    @property
    def score(self) -> str:
        """The name by which the user chooses its score. It is marked if the grader is unknown."""
        if self.grader in ROLE_OF_GRADER:
            return self.name
        return self.name + (EXPECTATION_MARK if self.grader == "expectation" else API_MARK)


def finalise(log: Log, source: Source) -> None:
    """Turn a log whose rows each hold a `_grade` into rows of verdicts and labels."""
    every: list[GradeRecord] = [row["_grade"] for row in log.rows]
    _apply_stated_columns(log, every, source)
    _skip_repeated(every)
    grades = [grade for grade in every if grade.name and not grade.skip_reason]
    _resolve_graders(grades)
    _ScoreChoice(log, grades, source).apply()
    _skip_superseded(grades)
    _skip_regraded(log, grades)
    if "label" not in source.columns:
        _skip_lone_overrides(log, grades)

    log.rows = list(_with_ungraded_traces(log.rows))
    _skip_ungraded_if_asked(log, source)
    log.skipped += Counter(filter(None, (row["_grade"].skip_reason for row in log.rows)))
    # Labels are often the newest records, which says nothing of where their outputs lie.
    used = [row for row in log.rows if not row["_grade"].skip_reason]
    log.rows = sorted(used, key=lambda row: row["_grade"].role == "label")

    criteria = group_rows(log.rows, lambda row: row["_grade"].criterion)
    judges_scores = {grade.name for grade in grades if grade.role == "verdict"}
    is_one_judge = len(judges_scores) == len(criteria) > 1
    for rows in criteria.values():
        _add_ids(rows)
        _add_values(rows)
        _add_judges([row for row in rows if row["_grade"].role == "verdict"], is_one_judge)
        _add_annotators([row for row in rows if row["_grade"].role == "label"])
    if all(row["cluster"] == row["task"] for row in log.rows):
        for row in log.rows:
            del row["cluster"]
    _add_other_columns(log.rows, source)
    _add_criteria(log)
    _mark_overrides(log, grades)
    judged, labelled = ({g.trace for g in grades if g.role == role} for role in ROLES)
    if judged and labelled and judged.isdisjoint(labelled):
        log.remarks.append(
            "No labelled output has a verdict. Check that people and the judge graded the same "
            "spans or runs."
        )


def _apply_stated_columns(log: Log, grades: list[GradeRecord], source: Source) -> None:
    """Take the task, the agent or the grader from the columns that the user named."""
    keys = {column_names.normalise_name(key): key for grade in grades for key in grade.columns}
    for role, attribute in FIELD_OF_ROLE.items():
        names = [column_names.normalise_name(name) for name in source.columns.get(role, ())]
        if not names or not keys.keys() >= set(names) - {""}:
            continue
        log.used_roles += (role,)
        for grade in grades:
            cells = (grade.columns.get(keys[name]) for name in names if name)
            setattr(grade, attribute, " / ".join(filter(None, cells)))


# Which grades count


def _skip_repeated(grades: list[GradeRecord]) -> None:
    """Pages and exports can overlap. Of the copies of a record, the latest counts."""
    latest = {grade.id: grade for grade in sorted(grades, key=attrgetter("updated"))}
    for grade in grades:
        if grade.id and latest[grade.id] is not grade:
            grade.skip_reason = "repeated"


def _resolve_graders(grades: list[GradeRecord]) -> None:
    """Settle the graders that the other grades show."""
    judged = {grade.name for grade in grades if grade.grader == "judge"}
    for grade in grades:
        if grade.grader == "person by default":
            # Beside a judge that was marked as one, the default was hardly left by mistake.
            names_people = column_names.has_word(grade.name, column_names.PEOPLE)
            grade.grader = "person" if grade.name in judged or names_people else "unknown"
        elif grade.error and grade.name in judged and grade.grader != "person":
            grade.grader = "judge"


def _skip_superseded(grades: list[GradeRecord]) -> None:
    """Skip grades that were replaced. A verdict that a person overrode is still the judge's."""
    replacement = {grade.overrides: grade for grade in grades if grade.overrides}
    for grade in grades:
        is_overridden = grade.id in replacement and replacement[grade.id].role != "verdict"
        if grade.role == "label" and not grade.has_value:
            grade.skip_reason = "of people, with no value"
        elif grade.role and grade.is_superseded and not (grade.role == "verdict" and is_overridden):
            grade.skip_reason = "superseded"

    vote_of = attrgetter("trace", "span", "name", "author")
    votes = [g for g in grades if g.grader == "person" and g.author and not g.skip_reason]
    latest = {vote_of(grade): grade for grade in sorted(votes, key=attrgetter("updated"))}
    for grade in votes:
        if latest[vote_of(grade)] is not grade:
            grade.skip_reason = "superseded"


def _skip_regraded(log: Log, grades: list[GradeRecord]) -> None:
    """Where a judge graded an output again, its latest verdict stands, as it may have changed.

    Verdicts are repeats, and all count, if they are of one day and the judge's rounds overlap in
    time: it had not finished the earlier ones when it began the last.
    """

    def time(grade: GradeRecord) -> str:
        return grade.created or grade.updated

    def day(time: str) -> str:
        return time[: len("2000-01-01")]

    scores = defaultdict(list)
    for grade in sorted(grades, key=time):
        if grade.role == "verdict" and not grade.skip_reason:
            scores[grade.name].append(grade)
    for verdicts in scores.values():
        by_output = defaultdict(list)
        for grade, setup in zip(verdicts, _setups(verdicts), strict=True):
            by_output[grade.trace, grade.span, setup].append(grade)
        earlier = [(grade, time(last)) for *others, last in by_output.values() for grade in others]
        if not earlier:
            continue
        overlap = max(time(grade) for grade, _ in earlier) >= min(last for _, last in earlier)
        for grade, last in earlier:
            if not (overlap and day(time(grade)) == day(last)):
                grade.skip_reason = "regraded"
    if any(grade.skip_reason == "regraded" for grade in grades):
        log.remarks.append("Where the judge graded an output again, its latest verdict stands.")


def _skip_lone_overrides(log: Log, grades: list[GradeRecord]) -> None:
    """Labels that only correct the judge say nothing of how often it is right, so skip them."""
    output_of, value_of = attrgetter("trace", "span", "criterion"), attrgetter("number", "word")
    used = [grade for grade in grades if not grade.skip_reason]
    overridden = {
        output_of(g): value_of(g) for g in used if g.role == "verdict" and g.is_superseded
    }

    def corrects_the_judge(label: GradeRecord) -> bool:
        verdict = overridden.get(output_of(label))
        return bool(label.overrides) and verdict not in (None, value_of(label))

    labels = [grade for grade in used if grade.role == "label"]
    reviewed = {label.criterion for label in labels if not corrects_the_judge(label)}
    for label in labels:
        if label.criterion not in reviewed:
            label.skip_reason = "overrides"
            remark = Message(
                "People only overrode the verdicts that they disagreed with, which are not a "
                "random sample. Label such a sample, or use these anyway with {option}.",
                option=Option("columns", {"label": label.score}, of_source=True),
            )
            log.remarks.append(remark)


def _with_ungraded_traces(rows: list[Record]) -> Iterator[Record]:
    """The rows, with a record of a trace replaced by an unscored verdict for each missing score.

    A score is missing if it graded the agent's other traces, or if the trace ended in an error.
    """
    grades: list[GradeRecord] = [row["_grade"] for row in rows]
    verdicts = [grade for grade in grades if grade.role == "verdict"]
    criteria = {grade.name: grade.criterion for grade in verdicts}
    graded_traces = {(grade.trace, grade.name) for grade in verdicts}
    graded_agents = {(grade.agent, grade.name) for grade in verdicts}
    with_any_grade = {grade.trace for grade in grades if grade.name}
    for row, grade in zip(rows, grades, strict=True):
        if grade.name:
            yield row
            continue
        missing = [
            name
            for name in criteria
            if (grade.trace, name) not in graded_traces
            and (grade.error == FAILED_TRACE or (grade.agent, name) in graded_agents)
        ]
        if grade.trace and missing and not grade.skip_reason:
            unscored = replace(grade, role="verdict", error=grade.error or NOT_GRADED)
            for name in missing:
                yield row | {"_grade": replace(unscored, name=name, criterion=criteria[name])}
        elif grade.trace not in with_any_grade:
            grade.skip_reason = grade.skip_reason or "with no grade"
            yield row


def _skip_ungraded_if_asked(log: Log, source: Source) -> None:
    """With `skip_ungraded`, skip the ungraded traces and their labels. Otherwise suggest it."""
    output_of = attrgetter("trace", "criterion")
    used: list[GradeRecord] = [row["_grade"] for row in log.rows if not row["_grade"].skip_reason]
    ungraded = {output_of(grade) for grade in used if grade.error == NOT_GRADED}
    if not ungraded:
        return
    if not source.skip_ungraded:
        remark = Message(
            "If the judge graded a random sample of the traces, add `source(skip_ungraded=True)`."
        )
        log.remarks.append(remark)
        return
    ungraded -= {output_of(g) for g in used if g.role == "verdict" and g.error != NOT_GRADED}
    for grade in used:
        if grade.error == NOT_GRADED or output_of(grade) in ungraded:
            grade.skip_reason = NOT_GRADED


# Which scores hold the verdicts and the labels


def _unmarked(score: str) -> str:
    return score.removesuffix(API_MARK).removesuffix(EXPECTATION_MARK)


@cache
def _subject(score: str) -> tuple[str, ...]:
    """The words of a score's name that say what is graded."""
    words = column_names.name_words(_unmarked(score))
    return tuple(word for word in words if word not in GRADER_WORDS and not word.isdigit())


class _ScoreChoice:
    """Chooses the scores for each role: those that the user named, or else the evident ones."""

    def __init__(self, log: Log, grades: list[GradeRecord], source: Source) -> None:
        self._log, self._grades = log, grades
        self._scores: dict[str, set[str]] = defaultdict(set)
        for grade in grades:
            if grade.has_value or grade.grader != "person":  # Not a note.
                self._scores[grade.grader].add(grade.score)
        self._known = {
            "verdict": self._scores["judge"] | self._scores["code"],
            "label": self._scores["person"],
        }
        self._doubtful = {
            "verdict": self._scores["unknown"],
            "label": self._scores["unknown"] | self._scores["expectation"],
        }
        self._stated = {
            role: self._resolve(role, source.columns[role])
            for role in ROLES
            if role in source.columns
        }

    def apply(self) -> None:
        """Give each grade its role and criterion, or its reason to be skipped."""
        chosen: dict[tuple[str, str], str] = {}
        for verdicts, labels in self._criteria():
            names = [_unmarked(score) for score in (*verdicts, *labels)]
            criterion = min(names, key=lambda name: (not _subject(name), name not in verdicts))
            chosen |= {("verdict", score): criterion for score in verdicts}
            chosen |= {("label", score): criterion for score in labels}
            if verdicts and labels and verdicts != labels:
                remark = Message(
                    "The verdicts are from {verdicts}, and the labels from {labels}.",
                    verdicts=listing(map(quoted, verdicts)),
                    labels=listing(map(quoted, labels)),
                )
                self._log.remarks.append(remark)
        for grade in self._grades:
            roles = [ROLE_OF_GRADER[grade.grader]] if grade.grader in ROLE_OF_GRADER else ROLES
            grade.role = next((role for role in roles if (role, grade.score) in chosen), "")
            if grade.role:
                grade.criterion = chosen[grade.role, grade.score]
            else:
                grade.skip_reason = "of other scores"
        if unused := sorted({grade.score for grade in self._grades if not grade.role}):
            scores = listing(map(quoted, unused), MAX_LISTED_SCORES)
            self._log.remarks.append(Message("Not used: {scores}.", scores=scores))

    def _resolve(self, role: str, names: Iterable[str]) -> list[str]:
        """The scores that the user means. An empty name says that no score has the role."""
        available = self._known[role] | self._doubtful[role]
        scores = []
        for name in filter(None, names):
            spellings = (name, name + API_MARK, name + EXPECTATION_MARK)
            if score := next((each for each in spellings if each in available), None):
                scores.append(score)
            elif self._known[role]:  # Otherwise the name may be meant for another file.
                raise InputError(
                    "{log} has no score {name} that could hold the {role}s. Name one of {scores} "
                    "with {option}.",
                    log=self._log.name,
                    name=quoted(name),
                    role=role,
                    scores=listing(map(quoted, sorted(available)), MAX_LISTED_SCORES),
                    option=Option("columns", {role: "NAME"}, of_source=True),
                )
        self._log.used_roles += (role,)
        return scores

    def _criteria(self) -> list[tuple[list[str], list[str]]]:
        """For each criterion, the scores of its verdicts and of its labels."""
        verdicts, labels = (self._stated.get(role, sorted(self._known[role])) for role in ROLES)
        self._check_graders_are_known(verdicts, labels)
        subjects = sorted(set(map(_subject, verdicts)) & set(map(_subject, labels)))
        stated = [score for scores in self._stated.values() for score in scores]
        if subjects and all(_subject(score) in subjects for score in stated):
            return [(_about(subject, verdicts), _about(subject, labels)) for subject in subjects]

        if "verdict" not in self._stated:
            verdicts = sorted(self._scores["judge"]) or verdicts
        sides = dict(zip(ROLES, (verdicts, labels), strict=True))
        if any(len(scores) > 1 and role not in self._stated for role, scores in sides.items()):
            raise self._question("It has several scores.")
        if not verdicts and not labels:
            return []
        is_stated = len(self._stated) == len(ROLES)
        if not is_stated and all(any(map(_subject, scores)) for scores in sides.values()):
            raise self._question("The judge and the people may have graded different things.")
        return [(verdicts, labels)]

    def _check_graders_are_known(self, verdicts: list[str], labels: list[str]) -> None:
        """Ask about scores of unknown graders, unless they are plainly about something else."""
        if both := self._doubtful["verdict"].intersection(verdicts, labels):
            raise InputError(
                "{name} does not say which grades of {score} are the judge's, and which people's. "
                "Log them under two names, or with their sources.",
                name=self._log.name,
                score=quoted(min(both)),
            )
        if self._stated:
            return
        subjects = set(map(_subject, verdicts + labels))
        doubtful = {score for score in self._doubtful["label"] if _subject(score) in subjects}
        if not set(map(_subject, verdicts)) & set(map(_subject, labels)):
            doubtful |= self._scores["unknown"]
        if doubtful:
            scores = listing(map(quoted, sorted(doubtful)), MAX_LISTED_SCORES)
            raise self._question(
                Message("Either a judge or a person may have given {scores}.", scores=scores)
            )

    def _question(self, doubt: str) -> AmbiguousError:
        """Offer each pair of scores, those on the same subject first, and then each alone."""
        verdicts, labels = (
            self._stated.get(role) or sorted(self._known[role]) + sorted(self._doubtful[role])
            for role in ROLES
        )
        pairs = [
            (verdict, label)
            for verdict, label in product(verdicts, labels)
            if verdict != label or verdict not in self._doubtful["verdict"]
        ]
        pairs.sort(key=lambda pair: _subject(pair[0]) != _subject(pair[1]))
        # People's labels leave out the judge's mistakes, if they overrode those with no source.
        overriding = {grade.score for grade in self._grades if grade.overrides}
        choices = [
            {"verdict": [verdict], "label": [label, verdict + API_MARK]}
            for verdict, label in pairs
            if verdict + API_MARK in overriding and label in self._known["label"]
        ]
        # Labels that another judge's score is about are the least likely, after no labels at all.
        judged = set(filter(None, map(_subject, self._known["verdict"])))
        unlikely = [pair for pair in pairs if _subject(pair[1]) in judged - {_subject(pair[0])}]
        likely = [pair for pair in pairs if pair not in unlikely]
        alone = [(verdict, "") for verdict in verdicts]
        choices += [
            {"verdict": [verdict], "label": [label]} for verdict, label in likely + alone + unlikely
        ]
        if not self._known["verdict"]:
            choices += [{"label": [label]} for label in labels]
        message = Message(
            "Which scores of {name} hold the verdicts and the labels? {doubt}",
            name=self._log.name,
            doubt=doubt,
        )
        return AmbiguousError(message, [{"columns": choice} for choice in choices])


def _about(subject: tuple[str, ...], scores: list[str]) -> list[str]:
    return [score for score in scores if _subject(score) == subject]


# The rows of one criterion


def _add_ids(rows: list[Record]) -> None:
    """A grade of a trace and one of its only graded span are about the same output."""
    spans: dict[str, set[str]] = defaultdict(set)
    known: dict[str, Record] = defaultdict(dict)
    for row in reversed(rows):  # The verdicts come last, so that what they record stands.
        grade = row["_grade"]
        if grade.span:
            spans[grade.trace].add(grade.span)
        for name in ("task", "agent", "evaluation", "inputs", "cluster", "started", "created"):
            if value := getattr(grade, name):
                known[grade.trace][name] = value
    has_trace_times = all("started" in fields for fields in known.values())
    evaluations = {(fields.get("agent"), fields.get("evaluation")) for fields in known.values()}
    for row in rows:
        grade = row["_grade"]
        fields = known[grade.trace]
        task = fields.get("task") or (fields.get("inputs") if len(evaluations) > 1 else None)
        step = f"/{grade.span}" if grade.span and len(spans[grade.trace]) > 1 else ""
        row |= {
            "task": f"{task or grade.trace}{step}",
            "agent": fields.get("agent", "agent"),
            "cluster": task or fields.get("cluster", grade.trace),
            "run": grade.trace if task else 1,
        }
        if has_trace_times and "started" in fields:
            row["timestamp"] = fields["started"]
        elif "created" in fields:
            row["graded_at"] = fields["created"]


def _add_values(rows: list[Record]) -> None:
    """Give each row its word or its number. `unsure` is no grade, whatever its code."""

    def is_grade(grade: GradeRecord) -> bool:
        word = grade.word.lower()
        is_blank = word in EMPTY - {"", "none"}
        return grade.has_value and not is_blank and not is_non_grade(word)

    use_numbers = _numbers_are_scores([row["_grade"] for row in rows if is_grade(row["_grade"])])
    for row in rows:
        grade = row["_grade"]
        value = grade.number if use_numbers and is_grade(grade) else grade.word or grade.number
        row[grade.role] = value if grade.has_value else ""
        if grade.direction == "minimize" and value and value == grade.number:
            row[HIGHER_IS] = "worse"


def _numbers_are_scores(grades: list[GradeRecord]) -> bool:
    """Whether the numbers are the grades, and not just codes that may be in any order.

    They are if the words are comments, or name the points of a scale that others give as numbers.
    """
    codes = {(grade.word, grade.number) for grade in grades if grade.word}
    words = {word for word, _ in codes}
    if not all(grade.number for grade in grades):
        return False
    if len(words) > MAX_CODED_WORDS or any(len(word) > MAX_CATEGORY_LENGTH for word in words):
        return True
    bare_numbers = {parse_number(grade.number) for grade in grades if not grade.word}
    return len(codes) == len(words) > 2 and any(n > 0 and n != 1 for n in bare_numbers)


def _add_judges(rows: list[Record], is_one_judge: bool) -> None:
    """Each model and version of a score is a judge. One that grades an output again is repeated.

    Args:
        is_one_judge: Whether the scores' names are those of the criteria, and not of judges.
    """
    repeats: Counter[object] = Counter()
    for score, score_rows in group_rows(rows, lambda row: row["_grade"].name).items():
        name = "judge" if is_one_judge else score
        setups = _setups([row["_grade"] for row in score_rows])
        models, versions = map(set, zip(*set(setups), strict=True))
        judges = {}
        for model, version in set(setups):
            details = [model] if len(models) > 1 else []
            details += [version[-VERSION_DIGITS:]] if len(versions) > 1 else []
            judge = f"{name} ({', '.join(details)})" if any(details) else name
            judges[model, version] = judge, family_of(model)
        for row, setup in zip(score_rows, setups, strict=True):
            grade, (judge, family) = row["_grade"], judges[setup]
            call = row["task"], row["agent"], row["run"], judge
            repeats[call] += 1
            row |= {"judge": judge, "repeat": repeats[call], "unscored": _unscored_reason(grade)}
            row["explanation"] = grade.comment
            if family:
                row["judge_family"] = family


def _setups(grades: list[GradeRecord]) -> list[tuple[str, str]]:
    """Each grade's model and version. A failure may record neither, and takes the likeliest."""
    setup_of = attrgetter("model", "version")
    graded = [grade for grade in grades if grade.has_value]
    setups = sorted(set(map(setup_of, graded)))
    if len({grade.model for grade in graded}) == len(graded) > 1:
        return [("", "")] * len(grades)  # These are the ids of records, and not of models.
    answered = {(grade.trace, setup_of(grade)) for grade in graded}

    def likeliest(grade: GradeRecord) -> tuple[str, str]:
        if setup_of(grade) in setups or not setups:
            return setup_of(grade)
        return min(setups, key=lambda s: (s[1] != grade.version, (grade.trace, s) in answered))

    return list(map(likeliest, grades))


def _unscored_reason(grade: GradeRecord) -> str:
    if grade.error:
        is_graders_own = grade.error not in (FAILED_TRACE, NOT_GRADED, EDITED)
        return "grader failed" if is_graders_own else grade.error
    return "" if grade.has_value else "with no value"


def _add_annotators(rows: list[Record]) -> None:
    """Labels of one output that name the same author, or none, are numbered."""
    votes: Counter[object] = Counter()
    for row in rows:
        author = row["_grade"].author or "annotator"
        vote = row["task"], row["agent"], row["run"], author
        votes[vote] += 1
        row["annotator"] = f"{author} #{votes[vote]}" if votes[vote] > 1 else author


def _add_other_columns(rows: list[Record], source: Source) -> None:
    """Give every row of a trace its other fields. A reserved name is prefixed, unless stated."""
    stated = {
        column_names.normalise_name(name)
        for role, names in source.columns.items()
        for name in names
        if role not in FIELD_OF_ROLE
    }
    reserved = (RESERVED_COLUMNS - stated).union(*rows)

    @cache
    def column(key: str) -> str:
        return f"metadata.{key}" if column_names.normalise_name(key) in reserved else key

    known: dict[str, Record] = defaultdict(dict)
    for row in reversed(rows):  # The verdicts come last, so that what they record stands.
        known[row["_grade"].trace] |= row["_grade"].columns
    for row in rows:
        row |= {column(key): cell for key, cell in known[row["_grade"].trace].items()}


def _add_criteria(log: Log) -> None:
    """Record the criteria, and the scores' names, which may show whether high is good."""
    grades: list[GradeRecord] = [row["_grade"] for row in log.rows]
    has_verdicts = any(grade.role == "verdict" for grade in grades)
    columns = dict.fromkeys((grade.role, grade.name, grade.criterion) for grade in grades)
    log.grade_columns = tuple(
        GradeColumn(role, name, criterion if has_verdicts else None)
        for role, name, criterion in columns
    )
    if has_verdicts:  # Labels alone may be for verdicts that have another name.
        for row in log.rows:
            row["criterion"] = row["_grade"].criterion


def _mark_overrides(log: Log, grades: list[GradeRecord]) -> None:
    """Mark the outputs whose verdict was overridden, since their labels are not a random sample.

    Args:
        grades: Every grade, including overrides that are not used as labels.
    """
    used: list[GradeRecord] = [row["_grade"] for row in log.rows]
    output_of = attrgetter("trace", "criterion")
    overridden = {grade.overrides for grade in grades if grade.role != "verdict"}
    labelled = {grade.criterion for grade in used if grade.role == "label"}
    disputed = {
        output_of(grade)
        for grade in used
        if grade.role == "verdict"
        and grade.is_superseded
        and grade.id in overridden
        and grade.criterion in labelled
    }
    if not disputed:
        return
    for row in log.rows:
        row[WAS_DISPUTED] = OVERRIDDEN if output_of(row["_grade"]) in disputed else "kept"
    log.remarks.append(
        f"People overrode {count(len(disputed), 'verdict')}, so the labels are not a random "
        "sample, unless the outputs to review were."
    )
