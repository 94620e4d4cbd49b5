"""Validation of the settings that users pass.

`name` is how an error refers to the setting: a `Message`, or a template such as "`margin`".
"""

import math
from collections.abc import Sequence

from judgecal.messages import InputError, Message, Option, listing, quoted


def parse_proportion(value: float | str, name: str, low: float = 0.0, high: float = 1.0) -> float:
    """Read `0.06` or `6%` as a proportion between `low` and `high`."""
    text = str(value).strip().replace("−", "-")
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise InputError(
            "{name} is {value}. Write it as 0.06 or as 6%.", name=Message(name), value=quoted(value)
        ) from None
    if not low <= number <= high:
        hint = f" Did you mean {text}%?" if low <= number / 100 <= high and "%" not in text else ""
        raise InputError(
            "{name} is {text}, and must lie between {low:g} and {high:g}.{hint}",
            name=Message(name),
            text=text,
            low=low,
            high=high,
            hint=hint,
        )
    return number


def parse_amount(value: float | str, name: str, whole: float, most: float | None = None) -> float:
    """Read a size on a scale: `0.2` as it stands, or `5%` of the `whole`.

    The size must be less than the whole, unless `most` gives another upper limit.
    """
    if str(value).strip().endswith("%"):
        return parse_proportion(value, name, 0, 1 if most is None else most) * whole
    size = parse_proportion(value, name, 0, whole if most is None else most)
    if most is None and size == whole:
        raise InputError(
            "{name} is {value}, which is the whole range. Did you mean {value}%?",
            name=Message(name),
            value=value,
        )
    return size


def parse_confidence(value: float | str) -> float:
    """Read a confidence level."""
    return parse_proportion(value, "`confidence`", 0.5, 0.9999)


def check_choice(value: str | None, name: str, choices: Sequence[str]) -> None:
    """Raise `InputError` unless a setting is left out or is one of `choices`."""
    if value is not None and value not in choices:
        raise InputError(
            "{name} is {value}. Choose from {choices}.",
            name=Message(name),
            value=quoted(value),
            choices=listing(choices, 30),
        )


def check_range(value: float, name: str, least: float, most: float = math.inf) -> None:
    """Raise `InputError` unless a number lies in its range."""
    if not least <= value <= most:
        limits = f"from {least:,g} to {most:,.10g}" if most < math.inf else f"at least {least:,g}"
        raise InputError(
            "{name} is {value:,.10g}, and must be {limits}.",
            name=Message(name),
            value=value,
            limits=limits,
        )


def parse_count(value: str, name: str) -> tuple[int, int]:
    """Read a count such as `57/60`."""
    passes, _, trials = (part.strip() for part in value.partition("/"))
    are_counts = passes.isdecimal() and trials.isdecimal()
    if not are_counts or int(trials) == 0 or int(passes) > int(trials):
        raise InputError(
            "{name} is {value}. Write passes over trials, such as 57/60.",
            name=Message(name),
            value=quoted(value),
        )
    return int(passes), int(trials)


def select_names(names: Sequence[str], wanted: str | Sequence[str] | None, what: str) -> list[int]:
    """The positions of the `wanted` names, or of all of them if none is asked for."""
    if not wanted:
        return list(range(len(names)))
    wanted = [wanted] if isinstance(wanted, str) else wanted
    for name in wanted:
        if name not in names:
            raise InputError(
                "There is no {what} {name}. Choose from {names}.",
                what=what,
                name=quoted(name),
                names=listing(map(quoted, names), 30),
            )
    return sorted({names.index(name) for name in wanted})


def select_name(names: Sequence[str], wanted: str | None, what: str) -> int:
    """The position of the `wanted` name, which may be left out if there is only one."""
    chosen = select_names(names, None if wanted is None else [wanted], what)
    if len(chosen) > 1:
        raise InputError(
            "Choose one {what} with {option}, from {names}.",
            what=what,
            option=Option(what),
            names=listing(map(quoted, names), 30),
        )
    return chosen[0]


def select_pair(
    agents: Sequence[str], baseline: str | None, candidate: str | None
) -> tuple[int, int]:
    """The positions of the two agents. Names may be left out if there are at most two agents."""
    if None in (baseline, candidate) and len(agents) > 2:
        raise InputError(
            "Choose a `baseline` and a `candidate` from {agents}.",
            agents=listing(map(quoted, agents), 30),
        )
    if baseline is None:
        baseline = next((agent for agent in agents if agent != candidate), agents[0])
    if candidate is None:
        candidate = next((agent for agent in agents if agent != baseline), agents[0])
    return select_name(agents, baseline, "agent"), select_name(agents, candidate, "agent")
