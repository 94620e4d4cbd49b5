"""What the parts of an audit's report share: orders, names, and rows of figures.

Categories are expanded here, once. `agent_rows` and `gap_rows` give one row for each agent or
pair, or one for each of its classes, so that the same table or chart serves every outcome.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from judgecal.data.outcomes.kinds import AGREEMENT_TOLERANCE
from judgecal.data.verdicts import DEFAULT_JUDGE
from judgecal.formatting import PERCENT
from judgecal.report.phrases import excerpt
from judgecal.results.audit import Audit, ChangedOutput, ContestedItem, LabelAudit
from judgecal.results.judge import (
    AgentAudit,
    AgreementCounts,
    ClassAudit,
    ClassGapAudit,
    Disagreement,
    GapAudit,
    JudgeAudit,
)
from judgecal.stats.intervals import Estimate

MAX_BRIEF_ROWS = 6
MAX_BRIEF_CLASS_ROWS = 24
MAX_PAGE_ROWS = 1000
N_BRIEF_EXAMPLES = 5
MAX_AGENTS_NAMED = 3
UNRELIABLE = ("tilted", "weak")
"""The statuses of a judge that is shown to fail a requirement."""
JOINT = "joint"
"""The remark on an interval that is simultaneous over several comparisons."""
WEIGHTED_NOTE = "Weighted agreement is an estimate for all outputs. The count is unweighted."
LABELLERS = {"people": "people", "model": "the model's labels", "simulated": "the simulated labels"}


def is_single_product(audit: Audit) -> bool:
    """Whether there is one agent, and so nothing to compare.

    A result of release 0.1.0 lacks the unweighted counts that the parts for one product show, so
    it gets the tables by agent.
    """
    is_alone = len(audit.agents) == 1 and audit.outcome.n_outputs == 1
    return is_alone and audit.judges[0].counts is not None


def fits_terminal(audit: Audit, n_rows: int) -> bool:
    """Whether a table of this many rows is short enough for the terminal."""
    return n_rows <= (MAX_BRIEF_CLASS_ROWS if audit.categories else MAX_BRIEF_ROWS)


def recommended_first(audit: Audit) -> list[JudgeAudit]:
    """The judges, with the recommended one moved to the front."""
    recommended = audit.side_by_side.recommended if audit.side_by_side else None
    return sorted(audit.judges, key=lambda judge: judge.judge != recommended)


def graded_a_subset(judge: JudgeAudit) -> bool:
    """Whether it was not asked about many labelled outputs, as the last judge of a cascade is."""
    return any(reason.code == "graded_subset" for reason in judge.reasons)


def best_first(audit: Audit) -> list[int]:
    """The agents' positions, ordered by corrected rank and then by the first judge's rank."""
    first_judge, unranked = audit.judges[0].judge, len(audit.agents) + 1
    ranks = {
        rank.agent: (rank.rank or unranked, rank.judge_ranks[first_judge] or unranked)
        for rank in audit.ranking
    }
    return sorted(range(len(audit.agents)), key=lambda i: ranks.get(audit.agents[i].agent, (0, 0)))


@dataclass(frozen=True)
class AgentRow:
    """The figures of one agent, or of one of its classes.

    Attributes:
        class_: Empty unless the outcome is categories.
        corrected: The audit's best estimate, which may draw on all the judges.
        by_judge: Each judge's own figures, by its name.
    """

    agent: str
    class_: str
    n_labelled: int
    corrected: Estimate
    by_judge: Mapping[str, AgentAudit | ClassAudit]


def agent_rows(audit: Audit) -> list[AgentRow]:
    """A row for each agent and class, best first. A fixed opponent has no figure of its own."""
    rows = []
    for i in best_first(audit):
        agent = audit.agents[i]
        if agent.agent == audit.opponent:
            continue
        by_judge = {judge.judge: judge.agents[i] for judge in audit.judges}
        if not agent.classes:
            rows.append(AgentRow(agent.agent, "", agent.n_labelled, agent.corrected, by_judge))
        for k, each in enumerate(agent.classes):
            by_class = {name: figures.classes[k] for name, figures in by_judge.items()}
            rows.append(
                AgentRow(agent.agent, each.class_, agent.n_labelled, each.corrected, by_class)
            )
    return rows


@dataclass(frozen=True)
class GapRow:
    """One judge's figures for one pair of agents, or for one class of that pair.

    Attributes:
        pair: The judge's record of the pair, which names the agents.
        class_: Empty unless the outcome is categories.
        figures: That record, or its part for the class.
        corrected: The audit's best estimate, which may draw on all the judges.
    """

    judge: str
    pair: GapAudit
    class_: str
    figures: GapAudit | ClassGapAudit
    corrected: Estimate


def gap_rows(audit: Audit, judges: Sequence[JudgeAudit]) -> list[GapRow]:
    """A row for each of these judges, pair of agents and class."""
    rows = []
    for judge in judges:
        for pair, headline in zip(judge.gaps, audit.gaps, strict=True):
            if not pair.classes:
                rows.append(GapRow(judge.judge, pair, "", pair, headline.corrected))
            for figures, best in zip(pair.classes, headline.classes, strict=True):
                rows.append(GapRow(judge.judge, pair, figures.class_, figures, best.corrected))
    return rows


def n_gap_rows(audit: Audit) -> int:
    """How many rows `gap_rows` gives for each judge."""
    return len(audit.gaps) * max(len(audit.categories), 1)


def judge_name(judge: JudgeAudit) -> str:
    """A judge's name within a sentence."""
    return "the judge" if judge.judge == DEFAULT_JUDGE else judge.judge


def judge_subject(judge: JudgeAudit) -> str:
    """A judge's name at the start of a sentence."""
    return "The judge" if judge.judge == DEFAULT_JUDGE else judge.judge


def pass_mark_clause(audit: Audit, judge: JudgeAudit) -> str:
    """The pass mark at which a judge's status holds, to end a sentence. Empty if it has none."""
    mark = audit.pass_at if judge.pass_at is None else judge.pass_at
    if mark is None:
        return ""
    side = "less" if audit.judge_direction.is_reversed else "more"
    return f", with the pass mark at {mark:g} or {side}"


def item_noun(audit: Audit | LabelAudit) -> str:
    """What one verdict or label is about: an output, a comparison or a part."""
    return "part" if audit.rollup == "share" else audit.outcome.style.item_noun


def item_name(item: ChangedOutput | ContestedItem | Disagreement, *, with_agent: bool) -> str:
    """The ids of an output, a pair or a part, for a row of a list."""
    agents = item.agent if with_agent else ""
    if item.opponent:
        agents = f"{item.agent} and {item.opponent}"
    run = f"run {item.run}" if item.run else ""
    return ", ".join(filter(None, [agents, excerpt(item.task), run, excerpt(item.part)]))


def agreement_count(counts: AgreementCounts | None) -> str:
    """How many labels equal the verdict, as in '43 of 46'. Empty if that cannot be counted."""
    return f"{counts.agree:,} of {counts.n:,}" if counts and counts.agree is not None else ""


def is_weighted(audit: Audit, agreement: Estimate, counts: AgreementCounts | None) -> bool:
    """Whether weights make an estimate of agreement print differently from the plain count.

    Scores and pairs have no count to set beside it: a count is of exact matches alone.
    """
    if not counts or not counts.n or counts.agree is None or agreement.value is None:
        return False
    differs = PERCENT.value(agreement) != PERCENT.value(counts.agree / counts.n)
    return differs and not audit.scale and audit.outcome.n_outputs == 1


def rounding_note(audit: Audit) -> str:
    """For scores on one scale, what counts as agreement."""
    if not audit.scale or audit.judge_kind:
        return ""
    tolerance = AGREEMENT_TOLERANCE * audit.outcome.span
    return f"Agreement allows for rounding: a score may be up to {tolerance:g} from the label."


def within_scale(audit: Audit, bias: Estimate) -> Estimate:
    """A bias cut to the largest gap that the judge's scale has room for."""
    span = audit.judge_outcome.span
    value, low, high = (
        None if each is None else min(max(each, -span), span)
        for each in (bias.value, bias.low, bias.high)
    )
    return replace(bias, value=value, low=low, high=high)


def human_agreement_note(audit: Audit) -> str:
    """How often two labels agree. Empty if no output has two."""
    people = audit.people
    if not people.n_outputs:
        return ""
    no_ties = ""
    if people.without_ties is not None:
        no_ties = f" ({PERCENT.value(people.without_ties)} without ties)"
    return f"Two labels agree {PERCENT.value(people.agreement)} of the time{no_ties}."


def has_warning(audit: Audit, code: str) -> bool:
    """Whether the audit has a warning with this code."""
    return any(notice.code == code for notice in audit.warnings)
