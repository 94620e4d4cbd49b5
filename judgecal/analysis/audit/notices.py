"""An audit's warnings about what its data leave out: unscored, unlabelled or unpaired outputs."""

from collections.abc import Iterator, Sequence

import numpy as np

from judgecal.analysis.audit.consistency import trial_notices
from judgecal.estimation.study import Study
from judgecal.messages import Message, Notice, count, listing
from judgecal.results.judge import AgentAudit, GapAudit, JudgeAudit
from judgecal.sampling.balance import CENSUS_SHARE

MIN_NOTABLE_SHARE = 0.02
"""A share of missing outputs, or a difference in one, that is too small to move a rate by two
points gets no special mention."""
MIN_LABELS_FOR_NEVER_AGREES = 5
"""With fewer labels, even a judge that guesses often misses them all."""


def audit_notices(study: Study, judges: Sequence[JudgeAudit], n_held_out: int) -> Iterator[Notice]:
    """Every warning of an audit. Which outputs are labelled or paired is the same for any judge."""
    yield from study.data.notices
    yield from study.covariates.notices
    yield from study.sampling.notices
    yield from study.annotator_warnings()
    yield from trial_notices(study)
    yield from _unscored(study, judges)
    yield from _no_labels(judges[0].agents)
    yield from _nearly_all_labelled(study, judges[0].agents)
    yield from _never_agrees(study, judges[0])
    yield from _examples(study)
    yield from _unshared_tasks(study, judges[0].gaps)
    yield from _unpaired(judges[0].gaps)
    yield from _held_out(n_held_out)


def label_audit_notices(study: Study) -> Iterator[Notice]:
    """Every warning of an audit of labels alone."""
    about_a_judge = ("skipped_labels", "half_done")
    yield from (notice for notice in study.data.notices if notice.code not in about_a_judge)
    if n_held_out := int((~study.reportable).sum()):
        template = "Held out, and so not among the outputs that people split on: {n:,}."
        yield Notice("held_out", Message(template, n=n_held_out))
    message = Message(
        "No column holds a judge's verdicts. If one does, name it with "
        "`source(columns={'verdict': 'NAME'})`."
    )
    yield Notice("no_verdicts", message)


def item_noun(study: Study) -> str:
    """What one verdict is about: an output, a comparison or a part."""
    return "part" if study.data.items.parts else study.label_outcome.style.item_noun


def _n_outputs(agent: AgentAudit) -> int:
    return agent.n_judged + agent.n_unscored


def _unscored(study: Study, judges: Sequence[JudgeAudit]) -> Iterator[Notice]:
    unscored = np.isnan(study.data.verdicts.score[study.judges])[:, study.items]
    if not unscored.any():
        return
    counts, is_uneven, noun = [], False, item_noun(study)
    for judge, n in zip(judges, unscored.sum(axis=1).tolist(), strict=True):
        if not n:
            continue
        text = f"{judge.judge} {n:,}" if len(judges) > 1 else count(n, noun)
        shares = {a.agent: a.n_unscored / max(_n_outputs(a), 1) for a in judge.agents}
        worst = max(shares, key=shares.__getitem__)
        if shares[worst] - min(shares.values()) >= MIN_NOTABLE_SHARE:
            text += f" (unevenly: {shares[worst]:.0%} of {worst})"
            is_uneven = True
        counts.append(text)

    labelled = study.data.labelled[study.items]
    if labelled.any() and not unscored[:, labelled].any():
        effect = "None has a label, so corrected figures count each as half, and allow for either."
    else:
        effect = "Only corrected figures cover them."
    message = Message("Left unscored: {counts}. {effect}", counts=listing(counts, 4), effect=effect)
    yield Notice("uneven_unscored" if is_uneven else "unscored", message)


def _no_labels(agents: Sequence[AgentAudit]) -> Iterator[Notice]:
    if unlabelled := [agent.agent for agent in agents if not agent.n_labelled]:
        which = f", for {listing(unlabelled)}" if len(agents) > 1 else ""
        message = Message("No labels, and so no corrected figure{which}.", which=which)
        yield Notice("no_labels", message)


def _nearly_all_labelled(study: Study, agents: Sequence[AgentAudit]) -> Iterator[Notice]:
    """If almost every output has a label, the rest were probably skipped, and not at random."""
    labelled = [agent for agent in agents if agent.n_labelled]
    n_outputs = sum(map(_n_outputs, labelled))
    n_missing = n_outputs - sum(agent.n_labelled for agent in labelled)
    if not labelled or n_missing > (1 - CENSUS_SHARE) * n_outputs:
        return
    missing_share = {a.agent: (_n_outputs(a) - a.n_labelled) / _n_outputs(a) for a in labelled}
    worst = max(missing_share, key=missing_share.__getitem__)
    if missing_share[worst] >= MIN_NOTABLE_SHARE:
        message = Message(
            "All but {outputs} are labelled. If those were not missed at random, {figure} could "
            "be off by up to {points:.0f} points.",
            outputs=count(n_missing, "part" if study.data.items.parts else "output"),
            figure=worst if len(agents) > 1 else "the estimate",
            points=100 * missing_share[worst],
        )
        yield Notice("nearly_all_labelled", message)


def _never_agrees(study: Study, judge: JudgeAudit) -> Iterator[Notice]:
    counts = judge.counts
    if study.label_outcome.scale or not counts:
        return
    if counts.agree == 0 and counts.n >= MIN_LABELS_FOR_NEVER_AGREES:
        message = Message(
            "No label agrees with the judge. If only its mistakes were labelled, or a yes means "
            "the opposite in the two columns, these figures do not hold."
        )
        yield Notice("never_agrees", message)


def _examples(study: Study) -> Iterator[Notice]:
    for judge in study.judges:
        if n := int(study.data.labelled[study.data.verdicts.examples[judge]].sum()):
            message = Message(
                "{judge} saw the labels of {outputs} as examples. Those count neither for it, nor "
                "in the comparison of judges.",
                judge=study.data.judges[judge],
                outputs=count(n, item_noun(study)),
            )
            yield Notice("examples", message)


def _unshared_tasks(study: Study, gaps: Sequence[GapAudit]) -> Iterator[Notice]:
    if study.data.items.pairwise:
        return
    domains = map(study.by_judge[study.judges[0]].domain, study.agents)
    n_tasks = {domain.name: domain.n_tasks for domain in domains}

    def n_left_out(gap: GapAudit) -> int:
        return max(n_tasks[gap.baseline], n_tasks[gap.candidate]) - gap.n_tasks

    worst = max((gap for gap in gaps if gap.paired), key=n_left_out, default=None)
    if worst is not None and n_left_out(worst):
        message = Message(
            "The agents ran different tasks. Rates are on each one's own, and gaps and ranks on "
            "shared ones: {candidate} and {baseline} share {n_shared:,}, of {n_candidate:,} and "
            "{n_baseline:,}.",
            candidate=worst.candidate,
            baseline=worst.baseline,
            n_shared=worst.n_tasks,
            n_candidate=n_tasks[worst.candidate],
            n_baseline=n_tasks[worst.baseline],
        )
        yield Notice("unshared_tasks", message)


def _unpaired(gaps: Sequence[GapAudit]) -> Iterator[Notice]:
    if pairs := [f"{gap.candidate} with {gap.baseline}" for gap in gaps if not gap.paired]:
        message = Message(
            "Few tasks or none in common: {pairs}. These gaps are unpaired, and hold only if the "
            "two sets of tasks are equally hard.",
            pairs=listing(pairs, 3),
        )
        yield Notice("unpaired", message)


def _held_out(n: int) -> Iterator[Notice]:
    if n:
        message = Message(
            "The {labels} correct the product's own figures, and are not used to assess any "
            "judge. `split='holdout'` audits on them alone.",
            labels=count(n, "held-out label"),
        )
        yield Notice("held_out", message)
