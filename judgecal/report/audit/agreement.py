"""How well a judge agrees with the labels: the answer's parts, the tables and the chart.

One product gets a classifier's usual metrics, unweighted, on its labelled outputs. Several agents
get estimates for all of their outputs, agent by agent.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from judgecal.data.verdicts import CALIBRATED_JUDGE
from judgecal.formatting import DECIMAL, PERCENT, WHOLE_PERCENT, NumberFormat
from judgecal.messages import Message, count
from judgecal.report.audit.common import (
    LABELLERS,
    WEIGHTED_NOTE,
    agreement_count,
    best_first,
    fits_terminal,
    human_agreement_note,
    is_single_product,
    is_weighted,
    item_noun,
    judge_subject,
    rounding_note,
)
from judgecal.report.direction import phrases_for
from judgecal.report.document import AnswerPart, IntervalChart, ReportTable, applicable
from judgecal.report.phrases import sentences, undefined_note
from judgecal.results.audit import Audit
from judgecal.results.judge import AgentAudit, JudgeAudit, UnweightedMetrics
from judgecal.stats.intervals import Estimate

MAX_BRIEF_CLASSES = 12
MAX_CONFUSION_TABLES = 12
MAX_NARROW_COLUMNS = 6
OTHER_NAMES = "s is the true positive rate (TPR, recall), and f the false positive rate (1 − TNR)."

# The answer


def agreement_part(audit: Audit) -> AnswerPart | None:
    """For a single judge, how often it agrees with the labels."""
    if len(audit.judges) > 1 or not audit.n_labelled:
        return None
    [judge] = audit.judges
    subject, labellers, metrics = judge_subject(judge), LABELLERS[audit.label_source], judge.plain
    agreed = agreement_count(judge.counts)
    if agreed and judge.judge == CALIBRATED_JUDGE and audit.labels_drawn == "by-verdict":
        # Its sheet has the least sure outputs first, so a plain count would be far too low.
        share, item = PERCENT.cell(judge.agreement), item_noun(audit)
        text = f"{subject} agrees with {labellers} on {share} of {item}s, weighted for the draw."
    elif agreed and metrics and metrics.agreement is not None:
        agrees = "agrees" if metrics.mean_difference is None else "agrees exactly"
        text = (
            f"{subject} {agrees} with {labellers} on {agreed}, or "
            f"{PERCENT.cell(metrics.agreement)}. Always saying {metrics.commonest_label} would "
            f"score {PERCENT.value(metrics.commonest_share)}."
        )
    elif metrics and judge.counts:
        correlation = "unknown" if metrics.spearman is None else DECIMAL.phrase(metrics.spearman)
        text = (
            f"{subject} follows {labellers} with a rank correlation of {correlation}, on "
            f"{count(judge.counts.n, 'label')}. The two grade on different scales."
        )
    elif agreed and judge.agreement.value is None:  # It is withheld for the unlabelled outputs.
        agrees = "agrees exactly" if audit.scale else "agrees"
        text = f"{subject} {agrees} with {labellers} on {agreed}."
    elif agreed and (audit.scale or audit.outcome.n_outputs > 1):  # As the tables have it.
        share, item = PERCENT.cell(judge.agreement), item_noun(audit)
        text = sentences(
            f"{subject} agrees with {labellers} on {share} of {item}s.", rounding_note(audit)
        )
    elif agreed and not is_single_product(audit):
        text = f"{subject} agrees with {labellers} on {agreed}."
    else:
        return None
    return AnswerPart("Agreement", text)


def describe_agreement(audit: Audit, judge: JudgeAudit) -> str:
    """For one of several judges, its agreement as the table of judges has it."""
    standings = audit.side_by_side.standings if audit.side_by_side else ()
    standing = next((each for each in standings if each.judge == judge.judge), None)
    if not standing or audit.judge_kind:
        return ""
    labellers, item = LABELLERS[audit.label_source], item_noun(audit)
    return f"It agrees with {labellers} on {PERCENT.value(standing.agreement)} of {item}s."


def describe_errors(audit: Audit, judge: JudgeAudit) -> str:
    """For one product, the kinds or the size of a judge's errors."""
    if not judge.plain:
        return ""
    [agent], phrases, clauses = judge.agents, phrases_for(audit), []
    if not (counts := agent.confusion):
        return _score_errors(audit, judge.plain)
    one_minus_s = agent.s.scaled(-1, 1)
    for template, noun, n_wrong, n_right, rate in (
        (phrases.false_ones, phrases.bad, counts.judge_only, counts.both_fail, agent.f),
        (phrases.false_zeros, phrases.good, counts.people_only, counts.both_pass, one_minus_s),
    ):
        share, total = f"{round(n_wrong):,}", count(round(n_wrong + n_right), noun)
        if audit.labels_drawn == "by-verdict":  # Such a draw distorts the counts.
            share, total = f"about {WHOLE_PERCENT.value(rate)}", f"{noun}s"
        if n_wrong + n_right:
            clauses.append(template.format(share=share, total=total))
    by_vote = ", counting each person's label" if audit.people.n_outputs else ""
    return f"It {', and '.join(clauses)}{by_vote}." if clauses else ""


def _score_errors(audit: Audit, metrics: UnweightedMetrics) -> str:
    if metrics.mean_difference is None or metrics.mean_absolute_difference is None:
        return ""
    units = audit.outcome.style.gap_units
    is_reversed = audit.direction.is_reversed or audit.judge_direction.is_reversed
    its = "Once reversed, its" if is_reversed else "Its"
    text = (
        f"It is off by {units.magnitude(metrics.mean_absolute_difference)} on average. "
        f"{its} score minus the label averages {units.phrase(metrics.mean_difference)} on the "
        "labelled outputs."
    )
    if metrics.within_one is not None:
        text += f" It is within one on {PERCENT.value(metrics.within_one)}."
    return text


# Counts of labels by verdict


def confusion_table(
    audit: Audit, judge: JudgeAudit, *, agent: str | None = None, brief: bool = False
) -> ReportTable | None:
    """The labels counted by verdict, for one product or for categories.

    Args:
        agent: The agent to count. By default, all of them.
    """
    if brief and len(audit.judges) > 1:
        return None
    if judge.plain:
        if brief and len(audit.categories) > MAX_BRIEF_CLASSES:
            return None
        matrices = [judge.plain.table] if judge.plain.table else []
    else:
        matrices = [a.table for a in judge.agents if a.table and agent in (None, a.agent)]
    if not matrices or not audit.n_labelled:
        return None
    labels = list(matrices[0])
    verdicts = list(matrices[0][labels[0]])
    rows = [
        [label, *(f"{sum(each[label][verdict] for each in matrices):,}" for verdict in verdicts)]
        for label in labels
    ]
    title = _titled("Counts", audit, judge) + (f", on {agent}" if agent else "")
    return ReportTable(title, ["label", *(f"judge: {verdict}" for verdict in verdicts)], rows)


def class_confusion_tables(audit: Audit, judge: JudgeAudit) -> list[ReportTable]:
    """For categories and several agents, the counts for all of them and then for each."""
    if is_single_product(audit):
        return []
    has_room = 1 < len(judge.agents) <= MAX_CONFUSION_TABLES
    agents = [None, *(each.agent for each in judge.agents if has_room)]
    return applicable(confusion_table(audit, judge, agent=agent) for agent in agents)


def _titled(title: str, audit: Audit, judge: JudgeAudit) -> str:
    return f"{title}: {judge.judge}" if len(audit.judges) > 1 else title


# One product


def product_tables(audit: Audit, judge: JudgeAudit) -> list[ReportTable]:
    """For one product's page, a judge's counts and metrics, side by side if they fit."""
    if not judge.plain:
        return []
    confusion = confusion_table(audit, judge)
    narrow = confusion is None or len(confusion.columns) <= MAX_NARROW_COLUMNS
    tables = applicable([confusion, metrics_table(audit, judge)])
    return [replace(table, narrow=narrow) for table in tables]


def metrics_table(audit: Audit, judge: JudgeAudit, *, brief: bool = False) -> ReportTable | None:
    """For one product, a judge's unweighted metrics with their intervals."""
    if not judge.plain or (brief and len(audit.judges) > 1):
        return None
    metrics = _named_metrics(audit, judge.plain)
    note = sentences(
        f"{phrases_for(audit).s_and_f} {OTHER_NAMES}" if "s" in metrics else "",
        "Kappa has quadratic weights." if "weighted kappa" in metrics else "",
        undefined_note(estimate for estimate, _ in metrics.values()),
        human_agreement_note(audit),
    )
    rows = [[name, units.cell(estimate)] for name, (estimate, units) in metrics.items()]
    title = _titled(f"On the labelled {item_noun(audit)}s", audit, judge)
    return ReportTable(title, ["figure", "value"], rows, note=note)


def _named_metrics(
    audit: Audit, metrics: UnweightedMetrics
) -> dict[str, tuple[Estimate, NumberFormat]]:
    """The metrics that this outcome has, with their usual names and their formats.

    A metric that is not listed here comes last, as a decimal under the name of its field.
    """
    style = audit.outcome.style
    names_and_formats = {
        "agreement": (
            "agreement" if metrics.mean_difference is None else "exact agreement",
            PERCENT,
        ),
        "within_one": ("within one", PERCENT),
        "tpr": ("s", DECIMAL),
        "tnr": ("f", DECIMAL),
        "precision": ("precision", PERCENT),
        "f1": ("F1", DECIMAL),
        "mean_difference": ("mean difference", style.gap_units),
        "mean_absolute_difference": ("mean absolute difference", style.gap_units.unsigned),
        "pearson": ("Pearson", DECIMAL),
        "spearman": ("Spearman", DECIMAL),
        "kappa": (style.kappa_name, DECIMAL),
    }
    estimates = {field: each for field, each in vars(metrics).items() if isinstance(each, Estimate)}
    if metrics.tnr is not None:
        estimates["tnr"] = metrics.tnr.scaled(-1, 1)  # It is shown as f, which is 1 − TNR.
    for field in estimates:
        names_and_formats.setdefault(field, (field.replace("_", " "), DECIMAL))
    return {
        name: (estimates[field], units)
        for field, (name, units) in names_and_formats.items()
        if field in estimates
    }


def class_metrics_table(
    audit: Audit, judge: JudgeAudit, *, brief: bool = False
) -> ReportTable | None:
    """For one product's categories, each class's s and precision."""
    matrix = judge.plain.table if judge.plain else None
    is_too_long = len(audit.judges) > 1 or len(audit.categories) > MAX_BRIEF_CLASSES
    if not audit.categories or not matrix or (brief and is_too_long):
        return None

    def share(hits: int, total: int) -> str:
        return f"{hits:,} of {total:,}, {PERCENT.value(hits / total)}" if total else ""

    rows = []
    for name, by_verdict in matrix.items():
        n_labelled, n_predicted = sum(by_verdict.values()), sum(r[name] for r in matrix.values())
        hits = by_verdict[name]
        rows.append([name, share(hits, n_labelled), share(hits, n_predicted)])
    note = Message(
        "s, or recall, is out of the outputs that people put in the class, and precision out of "
        "those that the judge does."
    )
    if len(rows) == 2:
        note += Message(" For a pass rate, map the two to pass and fail with `value`.")
    title = _titled("Each class", audit, judge)
    return ReportTable(title, ["class", "s", "precision"], rows, note=note)


def overview_table(audits: Sequence[Audit]) -> ReportTable | None:
    """For one product, a row for each criterion and judge, unless another table compares them."""
    if not all(map(is_single_product, audits)):
        return None
    several_criteria = len(audits) > 1
    several_judges = any(len(audit.judges) > 1 for audit in audits)
    has_uncompared_judges = several_judges and audits[0].n_labelled and not audits[0].side_by_side
    if not (several_criteria or has_uncompared_judges):
        return None
    rows = []
    for audit in audits:
        for judge in audit.judges:
            row = {
                "criterion": str(audit.criterion) if several_criteria else "",
                "judge": judge.judge if several_judges else "",
                "status": judge.status,
                "agrees on": agreement_count(judge.counts),
                **_overview_cells(audit, judge.plain),
            }
            if several_criteria and audit.n_labelled and not audit.categories:
                row["corrected"] = audit.outcome.style.mean_units.cell(audit.agents[0].corrected)
            rows.append(row)
    on_labelled = f"On the labelled {item_noun(audits[0])}s"
    return ReportTable.from_rows(
        "Each criterion on its own" if several_criteria else on_labelled,
        rows,
        left=("criterion", "judge", "status"),
        note="baseline: the agreement of always giving the most common label.",
    )


def _overview_cells(audit: Audit, metrics: UnweightedMetrics | None) -> dict[str, str]:
    cells = dict.fromkeys(("baseline", "s", "f", "within one", "kappa", "Spearman"), "")
    if metrics and audit.judge_kind:
        cells["Spearman"] = DECIMAL.value(metrics.spearman)
    elif metrics:
        named = _named_metrics(audit, metrics).items()
        shown = ("s", "f", "within one")
        cells |= {name: units.value(each) for name, (each, units) in named if name in shown}
        cells["baseline"] = WHOLE_PERCENT.value(metrics.commonest_share)
        cells["kappa"] = DECIMAL.value(metrics.kappa)
    return cells


# Several agents


def by_agent_table(
    audit: Audit, judges: Sequence[JudgeAudit], *, brief: bool = False
) -> ReportTable | None:
    """How each of these judges agrees with the labels on each agent."""
    fits = audit.n_labelled and fits_terminal(audit, len(judges) * len(audit.agents))
    if is_single_product(audit) or (brief and not fits):
        return None
    one_agent = len(audit.agents) == 1
    weighted = any(is_weighted(audit, judge.agreement, judge.counts) for judge in judges)
    rows = []
    for judge in judges:
        for agent, headline in zip(judge.agents, audit.agents, strict=True):
            row = {
                "judge": judge.judge if len(judges) > 1 else "",
                "agent": agent.agent,
                "labels equal": agreement_count(judge.counts) if one_agent else "",
                **_agreement_cells(audit, agent, brief=brief, weighted=weighted),
            }
            if audit.people.n_outputs and not brief:
                row["two labels agree"] = PERCENT.cell(headline.people_agreement)
            rows.append(row)

    agents = [agent for judge in judges for agent in judge.agents]
    shown = [] if audit.categories else [rate for agent in agents for rate in (agent.s, agent.f)]
    shown += [] if audit.judge_kind else [agent.kappa for agent in agents]
    notes = [undefined_note(shown), rounding_note(audit)]
    if audit.judge_kind:
        notes.append("Agreement and kappa are undefined across two scales.")
    counts = {judge.judge: agreement_count(judge.counts) for judge in judges}
    is_comparable = not audit.scale and audit.outcome.n_outputs == 1
    if any(counts.values()) and is_comparable and len(audit.judges) > 1 and not one_agent:
        listed = "; ".join(f"{name} {agreed}" for name, agreed in counts.items() if agreed)
        notes.append(f"Labels that equal the verdict: {listed}.")
    if weighted:
        notes.append(WEIGHTED_NOTE)
    return ReportTable.from_rows(
        "Agreement with the labels", rows, left=("judge", "agent"), note=sentences(*notes)
    )


def _agreement_cells(
    audit: Audit, agent: AgentAudit, *, brief: bool, weighted: bool
) -> dict[str, str]:
    """One agent's cells. In a `brief` table only the error rates keep their intervals."""
    percent: Callable[[Estimate], str] = PERCENT.value if brief else PERCENT.cell
    decimal: Callable[[Estimate], str] = DECIMAL.value if brief else DECIMAL.cell
    style, same_scale = audit.outcome.style, not audit.judge_kind
    cells = {}
    if same_scale:
        cells["weighted agreement" if weighted else "agreement"] = percent(agent.agreement)
    if agent.offset is not None and not (brief and style.s_and_f_names):
        cells["offset"] = style.gap_units.cell(agent.offset)
    if not style.s_and_f_names:
        cells["slope"] = DECIMAL.cell(agent.s_minus_f)
    elif not same_scale:
        judge_units = audit.judge_outcome.style.mean_units
        cells[f"s ({phrases_for(audit).mean_on_ones})"] = judge_units.cell(agent.s)
        cells[f"f ({phrases_for(audit).mean_on_zeros})"] = judge_units.cell(agent.f)
    elif not agent.classes:
        s_name, f_name = style.s_and_f_names
        cells[f"s ({s_name})"] = DECIMAL.cell(agent.s)
        cells[f"f ({f_name})"] = DECIMAL.cell(agent.f)
    if agent.rank_correlation is not None:
        cells["rank corr."] = decimal(agent.rank_correlation)
    if same_scale:
        cells[style.kappa_name] = decimal(agent.kappa)
    return cells


def class_errors_table(
    audit: Audit, judges: Sequence[JudgeAudit], *, brief: bool = False
) -> ReportTable | None:
    """For categories and several agents, each class's s and f."""
    n_rows = len(judges) * len(audit.agents) * len(audit.categories)
    fits = audit.n_labelled and fits_terminal(audit, n_rows)
    if not audit.categories or is_single_product(audit) or (brief and not fits):
        return None
    rows, rates = [], []
    for judge in judges:
        for agent in judge.agents:
            for each in agent.classes:
                rates += [each.s, each.f]
                rows.append(
                    {
                        "judge": judge.judge if len(judges) > 1 else "",
                        "agent": agent.agent if len(audit.agents) > 1 else "",
                        "class": each.class_,
                        "s": DECIMAL.cell(each.s),
                        "f": DECIMAL.cell(each.f),
                    }
                )
    meaning = "s: how often the judge gives a class where people do. f: where they give another."
    return ReportTable.from_rows(
        "Each class against the rest",
        rows,
        left=("judge", "agent", "class"),
        note=sentences(meaning, undefined_note(rates)),
    )


def counts_table(audit: Audit, judge: JudgeAudit) -> ReportTable | None:
    """For several agents, the counts that each one's figures rest on."""
    if audit.categories or is_single_product(audit):
        return None
    rows = []
    for agent, headline in zip(judge.agents, audit.agents, strict=True):
        counts: dict[str, float] = {
            "judged": agent.n_judged,
            "unscored": agent.n_unscored,
            "labelled": agent.n_labelled,
        }
        if agent.confusion:
            counts[f"both {phrases_for(audit).one}"] = agent.confusion.both_pass
            counts["judge only"] = agent.confusion.judge_only
            counts["label only"] = agent.confusion.people_only
            counts[f"both {phrases_for(audit).zero}"] = agent.confusion.both_fail
        rows.append(
            {
                "agent": agent.agent,
                **{name: f"{round(n, 1):,.10g}" for name, n in counts.items()},
                "measured": audit.judge_outcome.style.mean_units.cell(agent.measured),
                "corrected": audit.outcome.style.mean_units.cell(headline.corrected),
            }
        )
    return ReportTable.from_rows("Counts and figures", rows)


def errors_chart(audit: Audit, judge: JudgeAudit) -> IntervalChart | None:
    """For several agents, each one's s and f or, where those are not rates, its slope."""
    if audit.categories or is_single_product(audit):
        return None
    agents = [judge.agents[i] for i in best_first(audit) if judge.agents[i].n_labelled]
    style, note = audit.outcome.style, "With no bias, the agents' markers line up."
    if audit.judge_kind or not style.s_and_f_names:
        return IntervalChart(
            "How much of a real difference it shows",
            ["slope"],
            [(agent.agent, [agent.s_minus_f]) for agent in agents],
            DECIMAL,
            "slope, 1 is all",
            reference=0,
            note=note,
        )
    s_name, f_name = style.s_and_f_names
    return IntervalChart(
        f"How often it {style.rate_phrase}",
        [f"{f_name} (f)", f"{s_name} (s)"],
        [(agent.agent, [agent.f, agent.s]) for agent in agents],
        PERCENT,
        "by the judge, %",
        note=note,
    )
