"""What a judge's bias goes with: position, length, its own family, and a stretch of every gap.

Only position is varied by experiment, so the others are worded as associations.
"""

from collections.abc import Iterator
from dataclasses import replace

from judgecal.formatting import DECIMAL, PERCENT, NumberFormat
from judgecal.messages import listing
from judgecal.report.audit.common import JOINT, MAX_AGENTS_NAMED, is_single_product, within_scale
from judgecal.report.document import IntervalChart, ReportTable, applicable
from judgecal.results.audit import Audit
from judgecal.results.findings import Cause, Stretch
from judgecal.results.judge import JudgeAudit

MIN_POSITION_CONSISTENCY = 0.7
"""A judge whose two orders are shown to agree less often than this is called inconsistent."""
TRAITS = {"length": "twice as long", "family": "of the judge's family"}
JOINT_NOTE = "The intervals are joint."

# The answer


def found_biases(audit: Audit, judge: JudgeAudit) -> list[str]:
    """A sentence for each check that found a bias. Each marks its interval as joint."""
    return [_describe_cause(audit, cause, judge) for cause in _causes_found(judge)]


def other_findings(judge: JudgeAudit) -> Iterator[str]:
    """A sentence for whatever could be mistaken for such a bias."""
    found = _causes_found(judge)
    if stretch := shown_stretch(judge):
        yield from _describe_stretch(judge, stretch)
    position = judge.position
    has_position_bias = any(cause.cause == "position" for cause in found)
    if position and position.consistent.below(MIN_POSITION_CONSISTENCY) and not has_position_bias:
        fault = "is inconsistent"
        if position.first_twice.low is not None:
            fault = "is noisy, with neither position shown to be picked more"
        share = PERCENT.value(position.consistent)
        yield f"It {fault}: both orders agree on only {share} of pairs."


def describe_repeats(judge: JudgeAudit) -> str:
    """How often it agrees with itself. Empty if it was never asked twice."""
    if judge.repeat_agreement is None:
        return ""
    return f"Asked again, it says the same {PERCENT.value(judge.repeat_agreement)} of the time."


def _causes_found(judge: JudgeAudit) -> list[Cause]:
    return [cause for cause in judge.causes if cause.finding == "found"]


def shown_stretch(judge: JudgeAudit) -> Stretch | None:
    """Its stretch, if it is shown to widen the gaps."""
    return judge.stretch if judge.stretch and judge.stretch.factor.above(1) else None


def _describe_stretch(judge: JudgeAudit, stretch: Stretch) -> Iterator[str]:
    family = next(cause for cause in judge.causes if cause.cause == "family")
    caveat = ""
    if family.effect.value is not None and family.finding != "found":
        caveat = ", its own family's included, which alone is not self-preference"
    yield f"It stretches the gaps by a factor of {DECIMAL.phrase(stretch.factor, JOINT)}{caveat}."
    if stretch.could_be_noise:
        yield "Or noise in the labels narrows the people's gaps by as much."
    moves = []
    for verb, side in {"overrates": 1, "underrates": -1}.items():
        if agents := [each.agent for each in stretch.favoured if each.effect.side == side]:
            moves.append(f"{verb} {listing(agents, MAX_AGENTS_NAMED)}")
    if moves:
        yield f"Beyond that, it {', and '.join(moves)}."


def _describe_cause(audit: Audit, cause: Cause, judge: JudgeAudit) -> str:
    side, units = cause.effect.side, audit.judge_outcome.style.gap_units
    size = units.unsigned.phrase(within_scale(audit, cause.effect.scaled(side)), JOINT)
    if cause.cause == "position":
        position = "first" if side > 0 else "second"
        return f"Position bias: it prefers whichever is shown {position}, by {size}."
    if cause.cause == "family":
        return f"Self-preference: it rates its own family higher than the labels do, by {size}."
    where = f" in {cause.shown_for}" if cause.shown_for else ""
    return (
        f"Length bias: it rates longer outputs {'higher' if side > 0 else 'lower'} than the labels "
        f"do, by {size} for twice as long{where}{_tilt_explained(judge, units)}."
    )


def _tilt_explained(judge: JudgeAudit, units: NumberFormat) -> str:
    """How much length could explain of the tilt in the pair with the clearest favour."""
    favoured = [(gap.favour.limits[0], gap) for gap in judge.gaps if gap.favour is not None]
    if not favoured:
        return ""
    _, gap = max(favoured, key=lambda entry: entry[0])
    if gap.tilt_from_length is None or gap.tilt_from_length.side != gap.tilt.side:
        return ""
    part, whole = units.magnitude(gap.tilt_from_length), units.magnitude(gap.tilt)
    return f", which could explain {part} of that tilt of {whole}"


# Tables


def summary_table(audit: Audit) -> ReportTable:
    """A row for each judge, with the checks that were conclusive for any of them."""
    units = audit.judge_outcome.style.gap_units
    conclusive = {
        cause.cause
        for judge in audit.judges
        for cause in judge.causes
        if cause.finding != "not_enough_data"
    }
    rows = []
    for judge in audit.judges:
        cells: dict[str, str] = {
            cause.cause: _outcome(audit, cause)
            for cause in judge.causes
            if cause.cause in conclusive
        }
        cells |= _position_cells(judge)
        if cells:
            rows.append({"judge": judge.judge, **cells})
    any_found = any(map(_causes_found, audit.judges))
    title = "Signs of bias, in points" if units.unit_word else "Signs of bias"
    table = ReportTable.from_rows(title, rows, note=JOINT_NOTE if any_found else "")
    return replace(table, joint=any_found)


def _outcome(audit: Audit, cause: Cause) -> str:
    """How a check ended, in a few words."""
    units = audit.judge_outcome.style.gap_units
    if cause.finding == "found":
        return f"found: {units.cell(within_scale(audit, cause.effect))}"
    if cause.ruled_out_above == 0:
        return "ruled out"
    if cause.ruled_out_above is not None:
        return f"ruled out above {units.unsigned.value(cause.ruled_out_above)}"
    return "not enough data"


def _position_cells(judge: JudgeAudit) -> dict[str, str]:
    if not judge.position:
        return {}
    shares = {
        "consistent": judge.position.consistent,
        "first twice": judge.position.first_twice,
        "second twice": judge.position.second_twice,
    }
    return {name: PERCENT.value(each) for name, each in shares.items() if each.value is not None}


def checks_table(audit: Audit, judge: JudgeAudit) -> ReportTable | None:
    """For several agents, how each of a judge's checks ended, and why any was inconclusive."""
    if audit.categories or is_single_product(audit):
        return None
    units = audit.judge_outcome.style.gap_units
    rows = [
        {
            "cause": cause.cause,
            "finding": _outcome(audit, cause),
            "remark": cause.reason or "",
            "effect": units.cell(within_scale(audit, cause.effect)),
        }
        for cause in judge.causes
    ]
    return ReportTable.from_rows(
        "Checks for bias", rows, left=("cause", "finding", "remark"), note=JOINT_NOTE
    )


# Charts


def charts(audit: Audit, judge: JudgeAudit) -> list[IntervalChart]:
    """For several agents, the effect of order and a chart for each other cause that was found."""
    if is_single_product(audit):
        return []
    by_trait = (
        _trait_chart(audit, cause) for cause in _causes_found(judge) if cause.cause in TRAITS
    )
    return applicable([position_chart(judge), *by_trait])


def position_chart(judge: JudgeAudit) -> IntervalChart | None:
    """For pairs that were shown in both orders, what becomes of the verdict."""
    position = judge.position
    if not position or position.first_twice.value is None:
        return None
    return IntervalChart(
        "When the order is swapped",
        ["share"],
        [
            ("same verdict", [position.consistent]),
            ("first shown twice", [position.first_twice]),
            ("second shown twice", [position.second_twice]),
            ("a tie only once", [position.tie_once]),
        ],
        PERCENT,
        "pairs, %",
        reference=0,
        note="Noise picks each position twice equally often. A bias picks one more often.",
    )


def _trait_chart(audit: Audit, cause: Cause) -> IntervalChart:
    units = audit.judge_outcome.style.gap_units
    rows = [(each.agent, [within_scale(audit, each.effect)]) for each in cause.agents]
    if not cause.shown_for:
        rows.insert(0, ("all agents", [within_scale(audit, cause.effect)]))
    return IntervalChart(
        f"How much higher it rates outputs that are {TRAITS[cause.cause]}",
        ["difference"],
        rows,
        units,
        "beyond the labels, points" if units.unit_word else "beyond the labels",
        reference=0,
        note="" if cause.shown_for else "The interval for all agents is joint.",
    )
