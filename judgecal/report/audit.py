"""An audit's report."""

from collections.abc import Iterator

from judgecal.analysis.audit_result import Audit
from judgecal.report import audit_charts as charts
from judgecal.report import audit_tables as tables
from judgecal.report import audit_words as words
from judgecal.report.document import Block, Grid, Report, Section

MAX_BRIEF_ROWS = 6
WORST_FIRST = ["tilted", "weak", "unproven", "trusted"]
TERMS = (
    ("measured", "The judge's own figure, on the outputs that it scored."),
    ("corrected", "What the labels would give if every output had one. Quote this one."),
    ("s", "How often the judge passes an output that the labels pass."),
    ("f", "How often the judge passes an output that the labels fail."),
    ("s − f", "How much of a real difference the judge shows: 1 is all of it, and 0 is none."),
    ("tilt", "The gap that the judge would show between two equally good agents."),
    ("excess", "The judge's gap minus the labels' gap, on the same outputs."),
    ("favours", "Tilt and excess both lie clear of zero on one side. The smaller is quoted."),
    ("rescaled", "The measured gap divided by s − f. It is right only if there is no tilt."),
    ("unscored", "The judge gave no verdict. For a gap: what those outputs add to it."),
    ("kappa", "Agreement beyond what chance gives: 1 is perfect, and 0 is chance."),
    ("survives", "The judge's gap is clear of zero, and so is the corrected one, on that side."),
)


def audit_report(audit: Audit, *, page: bool) -> Report:
    """Lay out an audit. The page's sections are left out unless `page` asks for them."""
    return Report(
        title="Judge audit",
        about=words.about(audit),
        answer=list(words.answer(audit)),
        next_step=words.next_step(audit),
        brief=list(_brief(audit)),
        sections=list(_sections(audit)) if page else (),
        notes=[notice.message for notice in audit.warnings],
        terms=TERMS,
    )


def _brief(audit: Audit) -> Iterator[Grid]:
    rates, n = tables.rates(audit), len(audit.judges)
    few_agents = words.n_labelled(audit) and n * len(audit.agents) <= MAX_BRIEF_ROWS
    few_gaps = n * len(audit.gaps) <= MAX_BRIEF_ROWS
    if not few_gaps:
        more = "For s, f and every gap, add --html FILE, or narrow with --judge and --agent."
        rates = Grid(rates.title, rates.columns, rates.rows, note=f"{rates.note} {more}".strip())
    yield rates
    if few_agents:
        yield tables.agreement(audit.judges, full=False)
    if few_gaps and audit.gaps:
        yield tables.gaps(audit.judges, full=False)


def _sections(audit: Audit) -> Iterator[Section]:
    judges = sorted(audit.judges, key=lambda judge: WORST_FIRST.index(judge.status))
    for position, judge in enumerate(judges):
        blocks: list[Block] = [
            charts.gaps(judge),
            charts.split(judge),
            charts.rates(audit, judge),
            charts.errors(audit, judge),
        ]
        yield Section(f"{judge.judge}: {judge.status}", blocks, folded=position > 0)
    yield Section("All pass rates", [tables.rates(audit)], folded=True)
    for judge in judges:
        figures = [
            tables.agreement([judge], full=True),
            tables.counts(judge),
            tables.gaps([judge], full=True),
        ]
        yield Section(f"Every figure for {judge.judge}", figures, folded=True)
        if judge.disagreements:
            title = f"Where {judge.judge} and the labels disagree ({judge.n_disagreements:,})"
            yield Section(title, [tables.disagreements(judge)], folded=True)
