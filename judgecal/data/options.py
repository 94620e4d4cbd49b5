"""The options that the analyses share, and their descriptions for `help()`."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Literal, TypedDict, cast

Rollup = Literal["share", "all"]
PartsOf = Literal["task", "output"]

DESCRIPTIONS = {
    "criterion": "Take only this criterion.",
    "higher_is": '`"better"` or `"worse"`: what a yes, a 1 or a high score says of an output. '
    "Grades for which higher is worse are reversed, so that a higher figure is always better. "
    'A mapping gives it by criterion, or for one side: `"verdict"` or `"label"`.',
    "scale": 'The range of the judge\'s scores, such as `"1-5"`. By default it is inferred.',
    "label_scale": 'The range of the people\'s scores, or `"pass/fail"`, if it is another.',
    "pass_at": "Turn scores into pass/fail, where this score or a better one is a pass. "
    'In `audit`, `"auto"` picks the score that agrees best with the labels.',
    "label_pass_at": "The pass mark for the people's scores, if they are on another scale.",
    "categories": "All the categories, in order. By default they are the words in the tables.",
    "value": 'The meaning of words or codes, as in `{"ok": "pass", "partly": 0.5, "-1": "none"}`.',
    "rollup": 'How an output\'s parts make its score: `"share"`, the default, is points met over '
    'positive points. With `"all"` it passes if every positive part is met and no penalty is.',
    "parts_of": '`"task"` if all outputs on a task have the same parts, so that any other is '
    'missing; `"output"` if each has its own, as with claims.',
    "labels_drawn": "How the labelled outputs were chosen: `random`, `by-verdict` or `by-label`. "
    "By default it is read from the data.",
    "drawn_by": "The judge whose verdicts the labels were drawn by.",
    "finite_population": "Make claims about the outputs in the file, as for a fixed suite, so that "
    "only the error from labelling a sample remains. By default they are about the population "
    "that the tasks were drawn from.",
    "earlier": "Files of labels on earlier outputs, oldest first. Each label counts for every "
    "output with its task and its text.",
    "confidence": "The level of every interval.",
    "seed": "The seed of the random draws.",
    "rng": "A NumPy generator, or its seed, to use in place of `seed`.",
    "project": "A project file. Its settings, and its facts about the tables that are given as "
    "paths, apply where no argument does. None is read unless it is named here.",
}


class DefaultShare(str):
    """A share to hold out only if the labels have no split of their own, as a sheet's may."""


class ValueOptions(TypedDict, total=False):
    """The keywords that say what the values in the tables mean, as a dictionary."""

    criterion: str | None
    higher_is: str | Mapping[str, str] | None
    scale: str | Sequence[float] | None
    label_scale: str | Sequence[float] | None
    pass_at: float | Literal["auto"] | None
    label_pass_at: float | None
    categories: str | Sequence[str] | None
    value: Mapping[str, str | float] | None
    rollup: Rollup | None
    parts_of: PartsOf | None
    project: str | PathLike[str] | None


class LabelOptions(ValueOptions, total=False):
    """`ValueOptions`, how the labelled outputs were chosen, and what they stand for."""

    labels_drawn: str | None
    drawn_by: str | None
    finite_population: bool | None


def stated_options(arguments: Mapping[str, object]) -> LabelOptions:
    """The `LabelOptions` that are set among a public function's `locals()`."""
    names = LabelOptions.__annotations__
    return cast(LabelOptions, {n: arguments[n] for n in names if arguments.get(n) is not None})


def with_descriptions(function: Callable[..., object], descriptions: Mapping[str, str]) -> str:
    """A function's docstring, with an entry under `Args:` for each shared option that lacks one."""
    docstring = inspect.getdoc(function) or ""
    section = re.search(r"^Args:\n(?: .*\n)*", docstring, re.MULTILINE)
    if section is None:
        return docstring
    entries = [
        textwrap.fill(
            f"{name}: {descriptions[name]}", 96, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
        + "\n"
        for name in inspect.signature(function).parameters
        if name in descriptions and f"\n    {name}:" not in section[0]
    ]
    return docstring[: section.end()] + "".join(entries) + docstring[section.end() :]
