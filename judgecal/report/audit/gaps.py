"""An audit's tables of pairs of agents."""

from collections.abc import Sequence

from judgecal.formatting import DECIMAL, PERCENT
from judgecal.report.audit import naming
from judgecal.report.audit.tables import MAX_PAIR_ROWS
from judgecal.report.document import ReportTable, gap_name, table_from_rows, undefined_note
from judgecal.results.audit import Audit
from judgecal.results.judge import JudgeAudit

TWO_SCALES = "Measured, tilt and excess are on the judge's scale, and the rest on the people's."


def gaps(audit: Audit, judges: Sequence[JudgeAudit], *, full: bool) -> ReportTable:
    """Each measured gap, its parts and its correction. `full` gives every interval."""
    pairs = [(judge.judge, gap) for judge in judges for gap in judge.gaps]
    units, own = audit.outcome.style.gap_units, naming.own_correction(audit, *judges)
    best = {(gap.baseline, gap.candidate): gap.corrected for gap in audit.gaps}
    shows_both = full and own == naming.ONE_JUDGE
    note = undefined_note(e for _, g in pairs for e in (g.corrected, g.tilt, g.rescaled))
    if len(pairs) > MAX_PAIR_ROWS:
        note += f" These are the {MAX_PAIR_ROWS:,} largest tilts; the JSON has every pair."
        pairs = sorted(pairs, key=lambda pair: -abs(pair[1].tilt.value or 0))[:MAX_PAIR_ROWS]
    judged = audit.judge_outcome.style.gap_units
    points = judged.cell if full else judged.value
    only = len(audit.gaps) == 1 and gap_name(audit.gaps[0].baseline, audit.gaps[0].candidate)
    rows = [
        {
            "judge": name if len(judges) > 1 else "",
            "gap": ""
            if only
            else gap_name(g.baseline, g.candidate) + " (unpaired)" * (not g.paired),
            "measured": points(g.measured),
            "s − f": DECIMAL.value(g.s_minus_f),
            "tilt": points(g.tilt),
            "from length": judged.value(g.tilt_from_length) if g.tilt_from_length else "",
            "excess": points(g.excess),
            "reverse tilt": units.cell(g.reverse_tilt) if full and g.reverse_tilt else "",
            "rescaled": units.value(g.rescaled),
            "unscored": units.value(g.unscored_effect) if g.unscored_effect else "",
            own: units.cell(g.corrected),
        }
        | ({"corrected": units.cell(best[g.baseline, g.candidate])} if shows_both else {})
        for name, g in pairs
    ]
    title = f"{only or 'Gaps'}{', in points' if units.unit_word and judged.unit_word else ''}"
    identity = TWO_SCALES if audit.judge_kind else f"measured = {own} × (s − f) + tilt."
    meaning = naming.ONE_JUDGE_MEANS * (own == naming.ONE_JUDGE)
    note = " ".join(filter(None, [identity, meaning, note.strip()]))
    return table_from_rows(title, rows, (not only) + (len(judges) > 1), note)


def head_to_head(audit: Audit, judge: JudgeAudit) -> ReportTable:
    """For pairs: wins, ties and losses, and agreement, for each pair of agents."""
    rows, own = [], naming.own_correction(audit, judge)
    for gap, headline in list(zip(judge.gaps, audit.gaps, strict=True))[:MAX_PAIR_ROWS]:
        if h := gap.head_to_head:
            row = {
                "pair": f"{gap.candidate} against {gap.baseline}",
                "labelled": f"{h.n_labelled:,}",
            }
            for name, o in {"measured": h.measured, own: h.corrected}.items():
                row[f"{name} wins / ties / losses"] = " / ".join(
                    map(PERCENT.value, (o.wins, o.ties, o.losses))
                )
            row |= {
                "weighted agreement": PERCENT.cell(h.agreement),
                "without ties": PERCENT.value(h.without_ties),
            }
            row["two labels agree"] = PERCENT.value(headline.people_agreement)
            rows.append(row | {"s": DECIMAL.value(h.s), "f": DECIMAL.value(h.f)})
    return table_from_rows(
        "Head to head", rows, note=naming.ONE_JUDGE_MEANS * (own == naming.ONE_JUDGE)
    )
