"""A comparison as one passage that is fit to quote."""

from judgecal.formatting import format_level, format_p_value
from judgecal.messages import count, listing
from judgecal.results.comparison import Comparison

UNCHECKED = " The grader is unchecked against labels."


def comparison_sentence(c: Comparison) -> str:
    """The conclusion, the gap with its interval and test, the size, the wins and the worst loss."""
    if c.baseline == c.candidate:
        return (
            f"{c.candidate} has {_figures(c)} over {_size(c)}. There is no other agent to compare."
        )
    if c.classes:
        return _of_classes(c)
    units = c.outcome.style.gap_units
    if c.gap.value is None:
        return f"{_opening(c)}: {c.gap.reason}."
    interval = f"{format_level(c.confidence)} interval {units.interval(c.gap).strip(' ()')}"
    detail = (c.gap.reason or interval) + _test(c, "; ")
    gap = f"the {_whose(c)} gap is {units.value(c.gap)}{units.unit_word} ({detail})"
    return f"{_opening(c)}: {gap}, over {_size(c)}. {_tally(c)}.{'' if c.corrected else UNCHECKED}"


def _figures(c: Comparison) -> str:
    style = c.judge_outcome.style
    if c.classes:
        units = c.outcome.style.mean_units
        shares = (f"{each.class_} {units.cell(each.candidate)}" for each in c.classes)
        return f"the {_whose(c)} shares {listing(shares)}"
    return f"a {style.mean_name} of {style.mean_units.phrase(c.agents[0].measured)}"


def _opening(c: Comparison) -> str:
    margin = c.outcome.style.gap_units.magnitude(c.margin or 0)
    relation = "differs from" if c.classes else "is better than"
    return {
        "better": f"{c.candidate} is better than {c.baseline}",
        "worse": f"{c.candidate} is worse than {c.baseline}",
        "different": f"{c.candidate} differs from {c.baseline}",
        "equivalent": f"{c.candidate} and {c.baseline} are equivalent to within {margin}",
        "not_known_yet": f"It is not known yet whether {c.candidate} {relation} {c.baseline}",
    }[c.conclusion]


def _of_classes(c: Comparison) -> str:
    largest = max(c.classes, key=lambda each: abs(each.gap.value or 0))
    named = [each for each in c.classes if each.differs] or [largest]
    gaps = listing(
        f"{c.outcome.style.gap_units.phrase(each.gap)} for {each.class_}" for each in named
    )
    which = "the" if largest.differs or len(named) > 1 else "the largest"
    test = _test(c, " (") + ")" if c.p_value is not None else ""
    unchecked = "" if c.corrected else UNCHECKED
    return (
        f"{_opening(c)}: {which} {_whose(c)} gap in share is {gaps}, over {_size(c)}{test}."
        f"{unchecked}"
    )


def _whose(c: Comparison) -> str:
    return "label-corrected" if c.corrected else "judged"


def _test(c: Comparison, before: str) -> str:
    return "" if c.p_value is None else f"{before}p {format_p_value(c.p_value)}, {c.test}"


def _tally(c: Comparison) -> str:
    units = c.judge_outcome.style.gap_units
    text = "In the judge's view it" if c.corrected else "It"
    text += f" is better on {count(c.better, 'task')}, worse on {c.worse:,}"
    text += f" and the same on {c.same:,}"
    for loss in c.worst_losses[:1]:
        text += f"; its worst loss is {loss.task} ({units.value(loss.difference)}{units.unit_word})"
    return text


def _size(c: Comparison) -> str:
    clusters = f" in {count(c.n_units, 'cluster')}" if c.n_units < c.n_tasks else ""
    runs = "run" if c.outcome.n_outputs == 1 else c.outcome.style.item_noun
    return (
        f"{count(c.n_tasks, 'task')}{clusters} and {count(sum(a.n_runs for a in c.agents), runs)}"
    )
