"""The phrases that depend on whether a high grade is known to be good.

Grades for which higher is worse were reversed when they were read, so they need no phrases of
their own. With an unknown direction, nothing may be called better, worse, favoured, a
pass or a failure.
"""

from dataclasses import dataclass

from judgecal.results.graded import GradedFigures


@dataclass(frozen=True)
class Phrases:
    """Words and templates for the two ends of an outcome. The defaults are for a known direction.

    Attributes:
        one: The name of the value 1, and `zero` that of 0.
        good: What an output with the label 1 is called, and `bad` one with the label 0.
    """

    one: str = "pass"
    zero: str = "fail"
    good: str = "good output"
    bad: str = "failure"
    quantity: str = "quality"
    better: str = "better"
    worse: str = "worse"
    best: str = "best"
    first: str = "first"
    ahead: str = "ahead"
    win: str = "win"
    favours: str = "favours {ahead} over {behind}"
    favour: str = "favour"
    favour_an_agent: str = "favour an agent"
    alike: str = "equally good"
    further_ahead: str = "further ahead of"
    leads: str = "leads"
    false_ones: str = "misses {share} of {total}"
    false_zeros: str = "fails {share} of {total}"
    s_and_f: str = "s: good outputs that it passes. f: bad ones that it passes."
    mean_on_ones: str = "mean on passes"
    mean_on_zeros: str = "mean on fails"
    judge_higher: str = "judge passes, label fails"
    judge_lower: str = "judge fails, label passes"
    pass_mark: str = "a pass is"


def phrases_for(result: GradedFigures) -> Phrases:
    """The phrases for a result."""
    if result.direction.is_known and result.rollup == "share":
        return Phrases(
            good="good part", s_and_f="s: good parts that it passes. f: bad ones that it passes."
        )
    if result.direction.is_known:
        return Phrases()
    return Phrases(
        one="yes",
        zero="no",
        good="'yes' label",
        bad="'no' label",
        quantity=result.subject,
        better="higher",
        worse="lower",
        best="highest",
        first="highest",
        ahead="higher",
        win="gap",
        favours="overstates {ahead} against {behind}",
        favour="bias",
        favour_an_agent="overstate one agent against another",
        alike="alike",
        further_ahead="further above",
        leads="is above",
        false_ones="says yes on {share} of {total}",
        false_zeros="says no on {share} of {total}",
        s_and_f="s: how often it says yes where people do. f: where they say no.",
        mean_on_ones="mean on yes",
        mean_on_zeros="mean on no",
        judge_higher="judge says yes, label no",
        judge_lower="judge says no, label yes",
        pass_mark="a yes is",
    )
