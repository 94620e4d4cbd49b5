"""A run's criteria, from the user's rubrics, prompts and parsers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, TypedDict, TypeVar

import numpy as np

from judgecal.data.outcomes import outcome_from_stated
from judgecal.data.outcomes.base import Outcome
from judgecal.data.outcomes.cells import OutcomeSpec
from judgecal.data.outcomes.kinds import MetOrNot
from judgecal.data.outcomes.scale import Scale
from judgecal.ingest.values import value_mapping
from judgecal.io import words
from judgecal.io.table import Table
from judgecal.messages import InputError, Message, Option, listing, quoted
from judgecal.runner.parsers import CustomParser, ReplyParser, SchemaParser
from judgecal.runner.prompts import ChatMessages, Question
from judgecal.runner.providers.base import Judge
from judgecal.runner.providers.function import FunctionJudge
from judgecal.runner.rubrics import Rubric, RubricPrompt, RubricSource, read_rubric
from judgecal.runner.user_prompts import (
    PromptSource,
    UserPrompt,
    available_placeholders,
    output_only_prompt,
    read_prompt,
)

T = TypeVar("T")
Rubrics = RubricSource | Sequence[RubricSource]
Prompts = PromptSource | Sequence[PromptSource] | Mapping[str, PromptSource]
Range = str | Sequence[float]
Names = str | Sequence[str]


class ReplyOptions(TypedDict, total=False):
    """The keywords that say how a judge's replies are read."""

    parse: str | Sequence[str] | Mapping[str, str] | None
    value: Mapping[str, str | float] | None
    scale: Range | Mapping[str, Range] | None
    categories: Names | Mapping[str, Names] | None


@dataclass(frozen=True)
class GradingCriterion:
    """A question, and the parser for replies that have no fixed schema."""

    question: Question
    parser: CustomParser

    def parser_for(self, judge: Judge) -> ReplyParser:
        """The parser for a judge's replies. A model with a rubric must follow its schema."""
        if not isinstance(self.question, RubricPrompt):
            return self.parser
        if not isinstance(judge, FunctionJudge):
            return SchemaParser(self.question)
        return replace(self.parser, in_fingerprint=bool(self.parser.spec or self.parser.meanings))


def build_criteria(
    rubric: Rubrics | None,
    prompt: Prompts | None,
    judges: Sequence[Judge],
    table: Table,
    pairwise: bool,
    options: ReplyOptions,
    *,
    of_parts: bool = False,
) -> list[GradingCriterion]:
    """Read the rubrics and prompts, and give each its outcome and its parser."""
    rubrics, prompts = _read_rubrics(rubric), _read_prompts(prompt)
    parse, meanings = options.get("parse"), value_mapping(options.get("value") or {})
    models = [judge.name for judge in judges if not isinstance(judge, FunctionJudge)]
    if not rubrics and not prompts:
        if models:
            raise InputError(
                "Say what to ask {models}: give `rubric` or `prompt`.", models=listing(models)
            )
        prompts = [(judges[0].name, output_only_prompt(pairwise))]
    if (parse or meanings) and not prompts and len(models) == len(judges):
        raise InputError(
            "`parse` and `value` go with `prompt`. A rubric has its own form of reply."
        )
    if isinstance(parse, Mapping) and len(prompts) == 1 and prompts[0][0] not in parse:
        prompts = [(name, prompts[0][1]) for name in parse]  # One reply grades several criteria.

    sources: list[tuple[str, Rubric | ChatMessages]] = [*((r.name, r) for r in rubrics), *prompts]
    names = _require_distinct([name for name, _ in sources])
    parsers = _parser_specs(parse, names[len(rubrics) :] or names)
    scales: Mapping[str, Any] = _by_criterion(options.get("scale"), names, "scale")
    categories = _by_criterion(options.get("categories"), names, "categories")
    cells, criteria = available_placeholders(table, pairwise), []
    for name, source in sources:
        stated = _stated_outcome(pairwise, scales.get(name), categories.get(name), source)
        if stated == OutcomeSpec() and len(sources) == 1 and not isinstance(source, Rubric):
            stated = _implied_outcome(list(meanings.values()))
        outcome = outcome_from_stated(stated)
        if of_parts:
            outcome = _part_outcome(outcome, len(sources))
        question = (
            RubricPrompt(name, outcome, source)
            if isinstance(source, Rubric)
            else UserPrompt(name, outcome, source, cells)
        )
        criteria.append(
            GradingCriterion(question, CustomParser(outcome, parsers.get(name), meanings))
        )
    _check_meanings(meanings, [criterion.question.outcome for criterion in criteria])
    return criteria


def _part_outcome(stated: Outcome, n_criteria: int) -> Outcome:
    if not stated.binary or n_criteria > 1:
        raise InputError(
            "`checklist` asks whether each item is met or not. Give at most one `rubric` or "
            "`prompt`, with no `scale` or `categories`."
        )
    return MetOrNot()


def _read_rubrics(given: Rubrics | None) -> list[Rubric]:
    sources = [given] if isinstance(given, str | PathLike | Mapping) else given or []
    return [read_rubric(source) for source in sources]


def _read_prompts(given: Any) -> list[tuple[str, ChatMessages]]:
    if isinstance(given, Mapping):
        return [(name, read_prompt(source)[1]) for name, source in given.items()]
    if not given:
        return []
    is_one = isinstance(given, str | PathLike) or isinstance(given[0], Mapping)
    return [read_prompt(source) for source in ([given] if is_one else given)]


def _require_distinct(names: list[str]) -> list[str]:
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                "Two criteria are named {name}. A rubric goes by its 'name', and a prompt by "
                "the name of its file. Rename one.",
                name=quoted(name),
            )
    return names


def _parser_specs(
    given: str | Sequence[str] | Mapping[str, str] | None, names: list[str]
) -> Mapping[str, str]:
    if given is None or isinstance(given, str | Mapping):
        return _by_criterion(given, names, "parse")
    if len(given) != len(names):
        raise InputError(
            "`parse` is given {n} times, for {names}. Give one for all, or name each one's "
            "criterion, as in `parse={{'NAME': 'json:FIELD'}}`.",
            n=len(given),
            names=listing(map(quoted, names)),
        )
    return dict(zip(names, given, strict=True))


def _by_criterion(
    given: T | Mapping[str, T] | None, names: list[str], option: str
) -> Mapping[str, T]:
    """An option by criterion, whether it was given for all or for some by name."""
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(names, given)
    if unknown := given.keys() - set(names):
        raise InputError(
            "{option} names {name}. The criteria are {names}.",
            option=Option(option),
            name=quoted(min(unknown)),
            names=listing(map(quoted, names)),
        )
    return given


def _stated_outcome(
    pairwise: bool, scale: Range | None, categories: Names | None, source: Rubric | ChatMessages
) -> OutcomeSpec:
    given = {"pairwise": pairwise, "scale": scale is not None, "categories": categories}
    options = [Option(name) for name in given if given[name]]
    if len(options) > 1:
        raise InputError("Give {one} or {other}, not both.", one=options[0], other=options[1])
    if pairwise:
        return OutcomeSpec(n_outputs=2)
    if scale is not None:
        return OutcomeSpec(scale=Scale.parse(scale, Message("`scale`")))
    if isinstance(source, Rubric):
        if categories:
            raise InputError("A rubric lists its own categories. Leave out `categories`.")
        return OutcomeSpec(categories=tuple(source.categories))
    listed = words.parse_list(categories) if isinstance(categories, str) else categories or ()
    return OutcomeSpec(categories=tuple(filter(None, map(str.strip, listed))))


def _implied_outcome(meanings: list[str]) -> OutcomeSpec:
    """The outcome that the meanings in `value` imply: scores, categories, or else none."""
    meanings = [meaning for meaning in dict.fromkeys(meanings) if meaning != words.SKIP]
    pass_fail = outcome_from_stated(OutcomeSpec())
    others = [meaning for meaning in meanings if not pass_fail.canonical_verdict(meaning.lower())]
    numbers = [words.parse_number(meaning) for meaning in meanings]
    if others and not any(map(math.isnan, numbers)):
        return OutcomeSpec(scale=replace(Scale.infer(np.array(numbers)), inferred=False))
    # One other word beside pass or fail is more likely a typo.
    are_categories = len(others) > 1 or (others and len(meanings) > 2)
    return OutcomeSpec(categories=tuple(meanings)) if are_categories else OutcomeSpec()


def _check_meanings(meanings: Mapping[str, str], outcomes: list[Outcome]) -> None:
    for meaning in meanings.values():
        is_verdict = any(outcome.canonical_verdict(meaning.lower()) for outcome in outcomes)
        if meaning != words.SKIP and not is_verdict:
            raise InputError(
                "`value` gives a word the meaning {meaning}, which is not {allowed_text}. Fix "
                "it, or give `scale` or `categories`.",
                meaning=quoted(meaning),
                allowed_text=outcomes[0].allowed_text,
            )
