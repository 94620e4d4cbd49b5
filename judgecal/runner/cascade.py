"""`run` with a calibration: its first judges grade everything, and the last where they are unsure.

A calibration only chooses among the judges that the user gave, by name and fingerprint. It holds
no address and no code.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from judgecal.analysis.calibrate.route import pending_calls
from judgecal.io.verdict_columns import EXPECTED_SCORE, ID_COLUMNS, VERDICT_PROBABILITY
from judgecal.messages import InputError, Message, Notice, count, listing, quoted
from judgecal.results.calibration import CalibratedJudge, Calibration
from judgecal.results.run import DryRun, JudgePlan
from judgecal.runner.calls import Grader, StoredReplies
from judgecal.runner.cases import Cases
from judgecal.runner.job import EscalationError, Job, estimate_cost
from judgecal.runner.panel import choose_panel

PANEL_NOTICES = ("same_family", "even_panel", "judge_left_out")


@dataclass(frozen=True, eq=False)
class Cascade:
    """A calibration, and the cases of its judges."""

    calibration: Calibration
    cases: Cases

    @classmethod
    def of(cls, calibration: Calibration, offered: Cases, allow_same_family: bool) -> "Cascade":
        """Choose the calibration's judges, and check that they are unchanged and fair."""
        setup = offered.setup
        if len(setup.questions) > 1 or setup.of_parts:
            raise InputError(
                "A calibration is for one criterion. Give only its `rubric` or `prompt`, and no "
                "`checklist`."
            )
        by_name = {grader.judge.name: grader for grader in setup.graders}
        graders = [_matching_grader(judge, by_name) for judge in calibration.judges]
        repeats = {j.judge: _repeats(j, offered) for j in calibration.judges}
        notices = [notice for notice in setup.notices if notice.code not in PANEL_NOTICES]
        for stage in calibration.stages:  # Each gives verdicts, so each must be fair by itself.
            families = {name: by_name[name].family for name in stage.judges}
            notices += _check_families(setup.families, families, allow_same_family)
        if unused := [name for name in by_name if name not in repeats]:
            message = Message(
                "Not called, as the calibration does not use them: {names}.", names=listing(unused)
            )
            notices.append(Notice("judge_left_out", message))
        for judge, grader in zip(calibration.judges, graders, strict=True):
            if {VERDICT_PROBABILITY, EXPECTED_SCORE} & {each.column for each in judge.signals}:
                grader.judge.asks_probabilities = grader.judge.has_probabilities
        cases = replace(
            offered,
            setup=replace(setup, graders=graders, notices=list(dict.fromkeys(notices))),
            repeats=max(repeats.values()),
            repeats_by_judge=repeats,
            only={name: set() for name in repeats if name not in calibration.stages[0].judges},
        )
        return cls(calibration, cases)

    def escalate(self, answers: StoredReplies) -> None:
        """Give the last judge the cases on which the first ones' stored verdicts are unsure."""
        cases = self.cases
        if not cases.only:
            return
        for wanted in cases.only.values():
            wanted.clear()
        answers.scan(cases.setup.graders, cases.calls())
        needed = {*ID_COLUMNS, "judge", "repeat", "verdict", "fingerprint"}
        needed |= {name for grader in cases.setup.graders for name in grader.table_columns}
        needed |= {signal.column for judge in self.calibration.judges for signal in judge.signals}
        rows = ({k: cell for k, cell in row.items() if k in needed} for row in cases.rows(answers))
        table = pd.DataFrame(rows)
        if not table["verdict"].any():
            return
        try:
            pending = pending_calls(self.calibration, table)
        except InputError as error:
            raise EscalationError(error.message) from None
        for *ids, judge in pending.itertuples(index=False):
            cases.only[judge].add(tuple(ids))

    def estimate_cost(self, job: Job, notices: list[Notice]) -> DryRun:
        """The calls that are known to be needed, and the expected share of those that may be."""
        self.escalate(job.answers)
        known = estimate_cost(job, notices)
        undecided = {
            tuple(self.cases.ids(planned.case).values())
            for planned in self.cases.planned_calls()
            if planned.call.grader.judge.name not in self.cases.only
            and not job.answers.is_settled(planned.call)
        }
        if not (undecided and self.cases.only):
            return known
        for wanted in self.cases.only.values():
            wanted |= undecided
        most, share = estimate_cost(job, notices), self.calibration.stages[-1].share

        def expected(least: JudgePlan, most: JudgePlan) -> JudgePlan:
            calls = round(least.calls + share * (most.calls - least.calls))
            cost = most.typical_cost
            if cost is not None and least.typical_cost is not None:
                cost = least.typical_cost + share * (cost - least.typical_cost)
            return replace(most, calls=calls, typical_cost=cost)

        judges = tuple(map(expected, known.judges, most.judges))
        message = Message(
            "The calibration expects {share:.0%} of outputs to need {judges}. If all do, there "
            "are {calls}.",
            share=share,
            judges=listing(self.cases.only),
            calls=count(most.calls, "call"),
        )
        warnings = (*notices, Notice("expected_calls", message))
        return replace(known, calls=sum(j.calls for j in judges), judges=judges, warnings=warnings)


def _matching_grader(judge: CalibratedJudge, by_name: Mapping[str, Grader]) -> Grader:
    if not judge.fingerprint:
        raise InputError(
            "The calibration has no fingerprint for {judge}, so nothing shows that this run's "
            "judge is the same. Calibrate on verdicts from judgecal run.",
            judge=quoted(judge.judge),
        )
    if judge.judge not in by_name:
        raise InputError(
            "The calibration needs the judge {judge}, and this run has {given}. Give it under "
            "that name with `judge`.",
            judge=quoted(judge.judge),
            given=listing(map(quoted, by_name)),
        )
    grader = by_name[judge.judge]
    if grader.fingerprint != judge.fingerprint:
        raise InputError(
            "{judge} has changed since the calibration (fingerprint {then}, now {now}). Give the "
            "same model, rubric or prompt, and settings, or calibrate again.",
            judge=quoted(judge.judge),
            then=judge.fingerprint,
            now=grader.fingerprint,
        )
    return grader


def _repeats(judge: CalibratedJudge, offered: Cases) -> int:
    """How often the calibration asked a judge. The user must allow as many repeats."""
    repeats = math.ceil(judge.calls / offered.setup.questions[0].outcome.n_outputs)
    if repeats > offered.repeats:
        raise InputError(
            "The calibration asked {judge} {n} times. Set `repeats` to {n}.",
            judge=quoted(judge.judge),
            n=repeats,
        )
    return repeats


def _check_families(
    agents: Mapping[str, str], judges: Mapping[str, str], allow_same_family: bool
) -> list[Notice]:
    """Apply `choose_panel`, and raise if it would leave out a judge of the calibration."""
    panel, notices = choose_panel(agents, judges, allow_same_family)
    if related := [name for name in judges if name not in panel]:
        raise InputError(
            "The calibration needs {judges}, of an agent's own family, which it may favour. "
            "Calibrate with other judges, or add `allow_same_family`.",
            judges=listing(related),
        )
    return [notice for notice in notices if notice.code in PANEL_NOTICES]
