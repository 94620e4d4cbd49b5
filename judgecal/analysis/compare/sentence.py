"""A comparison as a short passage that can be quoted: its `sentence` field."""

from judgecal.analysis.audit.estimates import JudgeEstimates
from judgecal.analysis.compare.paired_gap import WIDENED_FOR_MARGIN, PairedGap
from judgecal.formatting import format_level, format_p_value
from judgecal.messages import count, listing
from judgecal.results.audit import Thresholds
from judgecal.results.comparison import Comparison

UNCHECKED = "The grader is unchecked against labels."
WEIGHTED = "Tasks are weighted, except in counts."
FINITE_POPULATION = "This holds for these outputs only, not for other tasks or runs."
FINITE_AND_UNCHECKED = "This holds for these outputs only, and only if the grader makes no errors."
JUDGE_SETUPS_DIFFER = (
    "The two were judged under different set-ups, which can make a gap or hide one. Grade both "
    "with one, or label both."
)


def comparison_sentence(result: Comparison, paired: PairedGap) -> str:
    """The conclusion, the gap with its interval and test, the sample size and any caveats."""
    if result.baseline == result.candidate:
        sentences = [
            f"{result.candidate} has {_own_figures(result, paired)} over {_sample_size(result)}."
        ]
        if result.corrected and not result.classes:
            units = result.judge_outcome.style.mean_units
            sentences.append(f"The judge alone gives {units.value(result.agents[0].measured)}.")
        sentences.append("There is no other agent to compare.")
    elif not result.classes and result.gap.value is None:
        sentences = [f"{_conclusion(result)}: {result.gap.reason}."]
    else:
        sentences = [_class_gaps(result)] if result.classes else [_gap(result), _tally(result)]
        if conflict := _judge_against_labels(result, paired):
            sentences.append(conflict)
        if result.margin is not None and not result.classes and paired.is_wider_for_margin:
            sentences.append(WIDENED_FOR_MARGIN)
        if not result.corrected:
            sentences.append(UNCHECKED)
    if paired.study.data.items.task_weight is not None:
        sentences.append(WEIGHTED)
    if result.finite_population:
        sentences.append(FINITE_POPULATION if result.corrected else FINITE_AND_UNCHECKED)
    if paired.judge_setups_differ:
        sentences.append(JUDGE_SETUPS_DIFFER)
    return " ".join(sentences)


def _own_figures(result: Comparison, paired: PairedGap) -> str:
    if result.classes:
        units = result.outcome.style.mean_units
        shares = (f"{each.class_} {units.cell(each.candidate)}" for each in result.classes)
        return f"the {_source(result)} shares {listing(shares)}"
    if paired.corrected_view:
        style = result.outcome.style
        rate = paired.corrected_view.corrected_rate(paired.pair[0], result.confidence)
        if rate.value is None:
            return f"no label-corrected {style.mean_name} ({rate.reason})"
        return f"a label-corrected {style.mean_name} of {style.mean_units.phrase(rate)}"
    style = result.judge_outcome.style
    return f"a {style.mean_name} of {style.mean_units.phrase(result.agents[0].measured)}"


def _conclusion(result: Comparison) -> str:
    baseline, candidate = result.baseline, result.candidate
    margin = result.outcome.style.gap_units.magnitude(result.margin or 0)
    relation = "differs from" if result.classes else "is better than"
    return {
        "better": f"{candidate} is better than {baseline}",
        "worse": f"{candidate} is worse than {baseline}",
        "different": f"{candidate} differs from {baseline}",
        "equivalent": f"{candidate} and {baseline} are equivalent to within {margin}",
        "not_known_yet": f"It is not known yet whether {candidate} {relation} {baseline}",
    }[result.conclusion]


def _gap(result: Comparison) -> str:
    units, gap = result.outcome.style.gap_units, result.gap
    limits = units.interval(gap).strip(" ()")
    details = gap.reason or f"{format_level(result.confidence)} interval {limits}"
    if test := _test(result):
        details += f"; {test}"
    return (
        f"{_conclusion(result)}: the {_source(result)} gap is {units.value(gap)}{units.unit_word} "
        f"({details}), over {_sample_size(result)}."
    )


def _judge_against_labels(result: Comparison, paired: PairedGap) -> str:
    """If the judge names a winner that the labels do not: which way they point, and its favour."""
    side = result.measured.side
    if not (result.corrected and side) or result.gap.side == side or result.classes:
        return ""
    ahead, behind = (result.candidate, result.baseline)[::side]
    lead = result.judge_outcome.style.gap_units.magnitude(result.measured)
    is_opposite = (result.gap.value or 0) * side < 0
    labels = f"point the other way, to {behind}" if is_opposite else "do not confirm that"
    text = f"The judge alone puts {ahead} {lead} ahead, but the labels {labels}"
    study = paired.study
    if len(study.judges) == 1:
        [gap] = JudgeEstimates(study, study.judges[0], Thresholds()).gap_records
        if gap.favours == ahead:
            text += f", and show that the judge favours {ahead}"
    return f"{text}."


def _class_gaps(result: Comparison) -> str:
    """The gaps of the classes that differ or, if none does, the largest."""
    units = result.outcome.style.gap_units
    largest = max(result.classes, key=lambda each: abs(each.gap.value or 0))
    named = [each for each in result.classes if each.differs] or [largest]
    gaps = listing(f"{units.phrase(each.gap)} for {each.class_}" for each in named)
    article = "the" if largest.differs or len(named) > 1 else "the largest"
    text = (
        f"{_conclusion(result)}: {article} {_source(result)} gap in share is {gaps}, "
        f"over {_sample_size(result)}"
    )
    test = _test(result)
    return f"{text} ({test})." if test else f"{text}."


def _tally(result: Comparison) -> str:
    subject = "In the judge's view it" if result.corrected else "It"
    text = (
        f"{subject} is better on {count(result.better, 'task')}, worse on {result.worse:,} and "
        f"the same on {result.same:,}"
    )
    if not result.worst_losses:
        return f"{text}."
    loss, units = result.worst_losses[0], result.judge_outcome.style.gap_units
    size = f"{units.value(loss.difference)}{units.unit_word}"
    return f"{text}; its worst loss is {loss.task} ({size})."


def _source(result: Comparison) -> str:
    return "label-corrected" if result.corrected else "judged"


def _test(result: Comparison) -> str | None:
    return None if result.p_value is None else f"p {format_p_value(result.p_value)}, {result.test}"


def _sample_size(result: Comparison) -> str:
    tasks = count(result.n_tasks, "task")
    if result.n_units < result.n_tasks:
        tasks += f" in {count(result.n_units, 'cluster')}"
    noun = "run" if result.outcome.n_outputs == 1 else result.outcome.style.item_noun
    return f"{tasks} and {count(sum(agent.n_runs for agent in result.agents), noun)}"
