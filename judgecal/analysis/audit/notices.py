"""Notices about what an audit's data leave out."""

from collections.abc import Iterator, Sequence

import numpy as np

from judgecal.estimation.study import Study
from judgecal.messages import Notice, count, listing
from judgecal.results.judge import AgentAudit, GapAudit, JudgeAudit
from judgecal.sampling.identify import CENSUS_SHARE

MIN_NOTABLE_SHARE = 0.02
MIN_LABELS_FOR_NEVER_AGREES = 5


def audit_notices(study: Study, judges: Sequence[JudgeAudit]) -> Iterator[Notice]:
    """Say what is unscored, unlabelled or unpaired."""
    yield from study.covariates.notices
    yield from study.sampling.notices
    yield from study.annotator_warnings()
    yield from _unscored(study, judges)
    yield from _unlabelled(judges[0].agents)
    counts = judges[0].counts
    if (
        counts
        and counts.agree == 0
        and counts.n >= MIN_LABELS_FOR_NEVER_AGREES
        and not study.label_outcome.scale
    ):
        yield Notice(
            "never_agrees",
            "No label agrees with the judge. If only its mistakes were labelled, or a yes means "
            "the opposite in the two columns, these figures do not hold.",
        )
    yield from _examples(study)
    yield from _unshared(study, judges[0].gaps)
    unpaired = [f"{g.candidate} with {g.baseline}" for g in judges[0].gaps if not g.paired]
    if unpaired:
        yield Notice(
            "unpaired",
            f"Few tasks or none in common: {listing(unpaired, 3)}. These gaps are unpaired, and "
            "hold only if the two sets of tasks are equally hard.",
        )


def held_out_notices(n: int) -> list[Notice]:
    """Say what becomes of the labels that are held out."""
    message = (
        f"The {count(n, 'held-out label')} correct the product's own figures, and count for no "
        "judge. `split='holdout'` audits on them alone."
    )
    return [Notice("held_out", message)] if n else []


def _examples(study: Study) -> Iterator[Notice]:
    for judge in study.judges:
        if n := int(study.data.labelled[study.data.verdicts.examples[judge]].sum()):
            yield Notice(
                "examples",
                f"{study.data.judges[judge]} saw the labels of {count(n, 'output')} as examples. "
                "Those count neither for it, nor in the comparison of judges.",
            )


def _unshared(study: Study, gaps: Sequence[GapAudit]) -> Iterator[Notice]:
    if study.data.items.pairwise:
        return
    domains = map(study.by_judge[study.judges[0]].main.domain, study.agents)
    tasks = {domain.name: domain.subset.n_tasks for domain in domains}

    def left_out(gap: GapAudit) -> int:
        return max(tasks[gap.baseline], tasks[gap.candidate]) - gap.n_tasks if gap.paired else 0

    gap = max(gaps, key=left_out, default=None)
    if gap and left_out(gap):
        yield Notice(
            "unshared_tasks",
            "The agents ran different tasks. Rates are on each one's own, and gaps and ranks on "
            f"shared ones: {gap.candidate} and {gap.baseline} share {gap.n_tasks:,}, of "
            f"{tasks[gap.candidate]:,} and {tasks[gap.baseline]:,}.",
        )


def _outputs(agent: AgentAudit) -> int:
    return agent.n_judged + agent.n_unscored


def _unscored(study: Study, judges: Sequence[JudgeAudit]) -> Iterator[Notice]:
    parts, uneven, unknown = [], False, len(study.labelled_items) > 0
    for index, judge in zip(study.judges, judges, strict=True):
        shares = {a.agent: a.n_unscored / max(_outputs(a), 1) for a in judge.agents}
        if not any(shares.values()):
            continue
        unscored = study.items[np.isnan(study.data.verdicts.score[index, study.items])]
        n_unscored = len(unscored)
        unknown &= not study.data.labelled[unscored].any()
        part = f"{judge.judge} {n_unscored:,}" if len(judges) > 1 else count(n_unscored, "output")
        worst = max(shares, key=shares.__getitem__)
        if shares[worst] - min(shares.values()) >= MIN_NOTABLE_SHARE:
            part, uneven = f"{part} (unevenly: {shares[worst]:.0%} of {worst})", True
        parts.append(part)
    treated = "Only corrected figures cover them."
    if unknown:
        treated = "None has a label, so corrected figures count each as half, and allow for either."
    if parts:
        message = f"Left unscored: {listing(parts, 4)}. {treated}"
        yield Notice("uneven_unscored" if uneven else "unscored", message)


def _unlabelled(agents: Sequence[AgentAudit]) -> Iterator[Notice]:
    bare = [agent.agent for agent in agents if not agent.n_labelled]
    if bare:
        whose = f", for {listing(bare)}" if len(agents) > 1 else ""
        yield Notice("no_labels", f"No labels, and so no corrected figure{whose}.")
    labelled = [agent for agent in agents if agent.n_labelled]
    missing = sum(_outputs(agent) - agent.n_labelled for agent in labelled)
    if not labelled or missing > (1 - CENSUS_SHARE) * sum(map(_outputs, labelled)):
        return
    worst = min(labelled, key=lambda agent: agent.n_labelled / _outputs(agent))
    share = (_outputs(worst) - worst.n_labelled) / _outputs(worst)
    if share >= MIN_NOTABLE_SHARE:
        whose = worst.agent if len(agents) > 1 else "the estimate"
        yield Notice(
            "nearly_all_labelled",
            f"All but {count(missing, 'output')} are labelled. If those were not missed at "
            f"random, {whose} could be off by up to {100 * share:.0f} points.",
        )
