"""An audit of one product, in plain words. It has no agents to tell apart, and so no gaps."""

from collections.abc import Iterator

from judgecal.formatting import DECIMAL, PERCENT, WHOLE_PERCENT
from judgecal.messages import count, listing
from judgecal.report.audit import annotators as people
from judgecal.report.audit import answer as audit_words
from judgecal.report.audit import cause_words, choice
from judgecal.report.audit import status as status_words
from judgecal.report.audit.classes import deciding_class
from judgecal.report.audit.tables import called
from judgecal.report.document import AnswerPart
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit, UnweightedMetrics


def about(audit: Audit) -> str:
    """The size of the data, and what is assumed of the labels."""
    size = count(audit.agents[0].n_outputs, "output")
    if audit.unit == "cluster":
        size += f" in {count(audit.n_units, 'group')}"
    return audit_words.about(
        audit, size + f", {len(audit.judges)} judges" * (len(audit.judges) > 1)
    )


def answer(audit: Audit) -> Iterator[AnswerPart]:
    """The plain count and the errors, then the estimate for all rows, then what is shown."""
    alone = len(audit.judges) == 1
    for judge in audit.judges:
        if judge.plain and alone:
            yield AnswerPart("Agreement", _agreement(audit, judge, judge.plain))
            yield from _errors(audit, judge, judge.plain)
    yield from choice.findings(audit)
    yield from people.findings(audit)
    if audit.n_labelled:
        yield AnswerPart("Estimate", _estimate(audit))
    for judge in choice.chosen_first(audit):
        text = " ".join([_status(audit, judge), *cause_words.why(judge, audit.judge_outcome.style)])
        yield AnswerPart(judge.status.upper(), text, status_words.TONES[judge.status])


def _who(audit: Audit) -> str:
    return status_words.WHO[audit.label_source]


def _agreement(audit: Audit, judge: JudgeAudit, plain: UnweightedMetrics) -> str:
    assert judge.counts
    n, agree = judge.counts.n, judge.counts.agree
    if agree is None or not plain.agreement:
        correlation = DECIMAL.phrase(plain.spearman) if plain.spearman else "unknown"
        return (
            f"{called(judge)} follows {_who(audit)} with a rank correlation of {correlation}, on "
            f"{count(n, 'label')}. The two grade on different scales."
        )
    exactly = "exactly " * bool(plain.mean_difference)
    return (
        f"{called(judge)} agrees {exactly}with {_who(audit)} on {agree:,} of {n:,}, or "
        f"{PERCENT.cell(plain.agreement)}. Always saying {plain.commonest_label} would score "
        f"{PERCENT.value(plain.commonest_share)}."
    )


def _errors(audit: Audit, judge: JudgeAudit, plain: UnweightedMetrics) -> Iterator[AnswerPart]:
    if confusion := judge.agents[0].confusion:
        missed, wronged = round(confusion.judge_only), round(confusion.people_only)
        n_bad = round(confusion.judge_only + confusion.both_fail)
        n_good = round(confusion.people_only + confusion.both_pass)
        parts = [f"misses {missed:,} of {count(n_bad, 'failure')}"] * bool(n_bad)
        parts += [f"fails {wronged:,} of {count(n_good, 'good output')}"] * bool(n_good)
        each_label = ", counting each person's label" * bool(audit.people.n_outputs)
        yield AnswerPart("Errors", f"It {', and '.join(parts)}{each_label}.")
    if plain.mean_difference and plain.mean_absolute_difference:
        units = audit.outcome.style.gap_units
        text = (
            f"It is off by {units.magnitude(plain.mean_absolute_difference)} on average. Its score "
            f"less the label averages {units.phrase(plain.mean_difference)}."
        )
        if plain.within_one:
            text += f" It is within one on {PERCENT.value(plain.within_one)}."
        yield AnswerPart("Errors", text)


def _estimate(audit: Audit) -> str:
    [product], style, first = audit.agents, audit.outcome.style, audit.judges[0].agents[0]
    rows = f"For all {count(product.n_outputs, 'output')}"
    if product.classes:
        shares = (f"{each.class_} {PERCENT.cell(each.corrected)}" for each in product.classes)
        text = f"{rows}, the corrected shares are {listing(shares)}."
    else:
        text = f"{rows}, the corrected {style.mean_name} is {style.mean_units.phrase(product.corrected)}."
    if len(audit.judges) > 1:
        return text + audit_words.source(audit)
    if not product.classes:
        text += (
            f" The judge alone gives {audit.judge_outcome.style.mean_units.value(first.measured)}."
        )
    if product.n_labelled < product.n_outputs and first.agreement.value is not None:
        those = "that it scored" if first.n_unscored else "of them"
        text += f" On all {those} it would agree on about {PERCENT.cell(first.agreement)}."
    return text


def _status(audit: Audit, judge: JudgeAudit) -> str:
    """The status, and what the labels do show."""
    [product], needed = judge.agents, WHOLE_PERCENT.value(audit.thresholds.min_s_minus_f)
    slopes = {each.class_: each.s_minus_f for each in product.classes} or {"": product.s_minus_f}
    limit = 1 if judge.status == "weak" else 0
    class_, slope = min(slopes.items(), key=lambda entry: entry[1].limits[limit])
    change = f"a real change in {f'the share of {class_}' if class_ else 'quality'}"
    if judge.status == "trusted":
        at_least = WHOLE_PERCENT.value(min(slope.limits[0], 1))
        return f"{called(judge)} can be trusted here. It shows at least {at_least} of {change}."
    if judge.off_on:
        class_, view = deciding_class(audit, judge) if product.classes else ("", audit)
        how_far = status_words.far_off(view, view.judge(judge.judge), class_)
        return f"{called(judge)} is too weak to rely on. {how_far}"
    if judge.status == "weak":
        shows = WHOLE_PERCENT.value(max(slope.value or 0, 0))
        return (
            f"{called(judge)} is too weak to rely on. It shows {shows} of {change}, and {needed} "
            "is needed."
        )
    if not judge.plain:
        return f"{called(judge)} is unchecked: no output that it graded has a label."
    doubt = judge.held_back
    if not doubt and slope.above(audit.thresholds.min_s_minus_f):
        view = deciding_class(audit, judge)[1] if product.classes else audit
        doubt = (
            status_words.may_be_off(view, view.judge(judge.judge)) or status_words.UNSCORED_MAY_HIDE
        )
    if not doubt and slope.value is None:
        doubt = f"It cannot be trusted yet, as {slope.reason}."
    doubt = (
        doubt
        or f"That is too few labels to tell if it picks up {needed} of {change}, as trust needs."
    )
    return " ".join(filter(None, [_what_is_shown(judge, judge.plain), doubt]))


def _what_is_shown(judge: JudgeAudit, plain: UnweightedMetrics) -> str:
    """The lower limits of the figures that matter most."""
    claims = {
        "agrees on at least {}": plain.agreement,
        "catches at least {} of failures": plain.tnr,
        "passes at least {} of good outputs": plain.tpr,
        "is within one on at least {}": plain.within_one,
    }
    shown = [
        claim.format(f"{int(100 * estimate.low)}%")
        for claim, estimate in claims.items()
        if estimate and estimate.low and estimate.low >= 0.01
    ]
    if plain.spearman and plain.spearman.above(0):
        shown.append(f"has a rank correlation of at least {DECIMAL.value(plain.spearman.low)}")
    assert judge.counts
    name = "the judge" if judge.judge == "judge" else judge.judge
    return f"From {count(judge.counts.n, 'label')}, {name} {listing(shown)}." if shown else ""
