"""An audit's answer, in plain words."""

from collections.abc import Iterator

from judgecal.formatting import POINTS, NumberFormat, format_level
from judgecal.messages import count, listing
from judgecal.report.audit import annotators as people
from judgecal.report.audit import cause_words, choice, class_words
from judgecal.report.audit.advice import has_outgrown_its_sheet
from judgecal.report.audit.status import TONES, WHO, status_sentence, wins
from judgecal.report.audit.tables import plain_count
from judgecal.report.document import AnswerPart
from judgecal.results.audit import Audit, GapHeadline

LABELS = {"people": "labels", "model": "model-made labels", "simulated": "simulated labels"}
DRAWN = {
    "random": "drawn at random",
    "by-verdict": "drawn at random within {judge}'s verdicts",
    "by-label": "drawn at random within passes and within fails",
    "unclear": "drawn at random, perhaps within verdicts or labels",
}


def about(audit: Audit, sizes: str = "") -> str:
    """The size of the data, and what is assumed of the labels."""
    tasks = count(audit.n_tasks, "task")
    if audit.unit == "cluster":
        tasks += f" in {count(audit.n_units, 'cluster')}"
    agents, judges = count(len(audit.agents), "agent"), count(len(audit.judges), "judge")
    sizes = sizes or f"{agents}, {judges}, {tasks}"
    if audit.judge_kind:
        sizes += f"; the judge gives {audit.judge_outcome.style.description}"
        sizes += f", and people {audit.outcome.style.description}"
    elif audit.scale or audit.categories:
        sizes += f", {audit.outcome.style.description}"
    cuts = [f"{score:g}" for score in (audit.pass_at, audit.label_pass_at) if score is not None]
    sizes += f"; a pass is {' or more, and for people '.join(cuts)} or more" * bool(cuts)
    if any(judge.pass_at is not None for judge in audit.judges):
        sizes += "; the labels picked the pass mark" + ", so figures are cross-validated" * (
            audit.split != "holdout"
        )
    labels = "no labels"
    if audit.n_labelled:
        drawn = DRAWN[audit.labels_drawn].format(judge=audit.drawn_by)
        items = count(audit.n_labelled, audit.outcome.style.item_noun)
        labels = f"{LABELS[audit.label_source]} on {items}, assumed {drawn}"
        labels = f"held-out {labels}" if audit.split == "holdout" else labels
    if audit.n_held_out:
        labels += f", of which {audit.n_held_out:,} are held out"
    return f"{sizes}; {labels}. Brackets hold {format_level(audit.confidence)} intervals."


def answer(audit: Audit) -> Iterator[AnswerPart]:
    """The real gaps, each judge's status, and whatever else was found."""
    if audit.n_labelled:
        yield class_words.headline(audit, source(audit)) if audit.categories else headline(audit)
    if len(audit.judges) == 1 and audit.n_labelled and (agreed := plain_count(audit.judges[0])):
        yield AnswerPart(
            "Agreement", f"The judge agrees with {WHO[audit.label_source]} on {agreed}."
        )
    yield from choice.findings(audit)
    for judge in choice.chosen_first(audit):
        is_chosen = not audit.side_by_side or audit.side_by_side.recommended == judge.judge
        parts = [
            status_sentence(audit, judge),
            wins(audit, judge) if is_chosen or len(audit.judges) <= 2 else "",
            *cause_words.why(judge, audit.judge_outcome.style),
        ]
        yield AnswerPart(judge.status.upper(), " ".join(filter(None, parts)), TONES[judge.status])
    yield from people.findings(audit)
    yield from cause_words.slices(audit, audit.outcome.style)


def real_gap(gap: GapHeadline, units: NumberFormat = POINTS) -> str:
    """One corrected gap as a sentence, from the side of the agent that is ahead."""
    if gap.corrected.value is None:
        return f"The gap of {gap.candidate} to {gap.baseline} is {units.phrase(gap.corrected)}."
    ahead, behind, lead = gap.candidate, gap.baseline, gap.corrected
    if gap.corrected.value < 0:
        ahead, behind, lead = behind, ahead, lead.scaled(-1)
    if lead.side:
        return f"{ahead} is better than {behind}, by {units.unsigned.phrase(lead)}."
    return f"Not known yet which is better: {ahead} minus {behind} is {units.phrase(lead)}."


def source(audit: Audit) -> str:
    """Which judges the corrected figures come from, and what they saved."""
    used, text = audit.headline_judges, ""
    if len(audit.judges) > 1:
        text += f" Corrected with {used[0] if len(used) == 1 else 'all the judges'}."
    if audit.precision and audit.precision.labels_saved >= 10 and not has_outgrown_its_sheet(audit):
        to_two_digits = float(f"{audit.precision.labels_saved:.2g}")
        text += f" Judging saved about {to_two_digits:,.0f} labels."
    return text


def headline(audit: Audit) -> AnswerPart:
    """The real gap, or the best agent."""
    units, made_from = audit.outcome.style, source(audit)
    if len(audit.gaps) == 1:
        unpaired = " That is on different tasks, and holds only if they are equally hard."
        text = real_gap(audit.gaps[0], units.gap_units) + unpaired * (
            not audit.judges[0].gaps[0].paired
        )
        return AnswerPart("Real gap", text + made_from)
    if not audit.gaps:
        only = audit.agents[0]
        text = (
            f"The {units.mean_name} of {only.agent} is {units.mean_units.phrase(only.corrected)}."
        )
        return AnswerPart("Really", text + made_from)
    first, *rest = (rank for rank in audit.ranking if rank.agent != audit.opponent)
    if apart := _never_set_against(first.agent, audit):
        text = (
            f"No order is known: nothing sets {first.agent} against {listing(apart, 3)}, directly "
            "or through others. Judge and label a pair across them."
        )
        return AnswerPart("Real gaps", text, "warn")
    figure = next(agent.corrected for agent in audit.agents if agent.agent == first.agent)
    rivals = [rank.agent for rank in rest if rank.best <= first.best]
    sure = f"but {listing(rivals, 3)} could be first too" if rivals else "and no other could be"
    figure_of = f"{units.mean_name}{f' against {audit.opponent}' * bool(audit.opponent)} of"
    text = (
        f"{first.agent} comes first, with a {figure_of} {units.mean_units.phrase(figure)}, {sure}."
    )
    return AnswerPart("Real gaps", text + made_from)


def _never_set_against(agent: str, audit: Audit) -> list[str]:
    """The agents with a corrected figure that no chain of corrected gaps leads to."""
    links = [{gap.baseline, gap.candidate} for gap in audit.gaps if gap.corrected.value is not None]
    reached = {agent}
    while further := set().union(*(link for link in links if link & reached)) - reached:
        reached |= further
    rated = (each.agent for each in audit.agents if each.corrected.value is not None)
    return [name for name in rated if name not in reached]
