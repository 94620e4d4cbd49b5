"""`judgecal.route`: apply a calibration to new verdicts, and say which outputs need a person.

An output that needs a person keeps its likeliest verdict. Outputs that the calibration was fitted
to are marked, and their labels do not count for the judge `calibrated`. For a last check on the
same outputs, give `calibrate` a `holdout` and audit on that split. If ids repeat from day to day,
route each day's file by itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from judgecal.analysis.calibrate import model, shift
from judgecal.analysis.calibrate.compatibility import require_compatible
from judgecal.data.dataset import Dataset
from judgecal.data.items import PAIR_COLUMNS, Items
from judgecal.data.options import ValueOptions
from judgecal.data.verdicts import CALIBRATED_JUDGE
from judgecal.ingest.datasets import build_datasets, only_criterion
from judgecal.ingest.inputs import VerdictSources, read_inputs
from judgecal.ingest.mapping import WIDE_PREFIX
from judgecal.ingest.project import ProjectSource, values_of
from judgecal.ingest.roles import reply_field_columns
from judgecal.io import verdict_columns as columns
from judgecal.io.column_names import is_text_name
from judgecal.io.input_index import with_input_index
from judgecal.io.output_file import OutputFile
from judgecal.io.sources import unwrap_source
from judgecal.io.table import UNTRIMMED_COLUMNS, CodedColumn, Table
from judgecal.io.write import check_table_suffix, write_arrow_csv
from judgecal.messages import InputError, Message, Notice, count, listing, quoted
from judgecal.results.base import ResultFrame
from judgecal.results.calibration import Calibration, RoutedAgent, RouteSummary
from judgecal.results.loading import ResultSource, load, result_name
from judgecal.results.provenance import recorded
from judgecal.stats.arrays import Bools, Floats, sum_by

UNREAD_LABEL = "Label"
"""Where labels beside the verdicts are kept, since routing does not read them."""
SHIFT_COLUMN = "calibration_shift"
"""Marks a routed table whose verdicts have shifted beyond their pass rate, for `correct`."""
ID_COLUMNS = ("task", "agent", *PAIR_COLUMNS, "run")
CALL_COLUMNS = {
    *("judge", "order", "repeat", "verdict", "explanation", "unscored", "raw_reply", "scale"),
    *("verdict_categories", "fingerprint", "judge_family", "judge_cost", "judge_latency"),
    *(columns.VERDICT_SUBJECT, columns.USED_AS_EXAMPLE, columns.VERDICT_PROBABILITY),
    *(columns.EXPECTED_SCORE, *model.CONFIDENCE_COLUMNS, SHIFT_COLUMN),
}
"""These describe one judge's call, and so are not copied to the routed table."""
MAX_SHARE_RATIO, MAX_SHARE_Z = 1.1, 3
"""The agents' mix has changed if one's share has grown by more than this ratio and chance."""


@recorded("calibration", "verdicts")
def route(
    calibration: ResultSource,
    verdicts: VerdictSources,
    *,
    output: str | PathLike[str] | None = None,
    higher_is: str | Mapping[str, str] | None = None,
    value: Mapping[str, str | float] | None = None,
    force: bool = False,
    project: ProjectSource | None = None,
) -> ResultFrame[RouteSummary]:
    """Give each output the calibrated judge's verdict, and say whether it needs a person.

    The verdicts are read as those of the calibration were: on its criterion, with its pass mark,
    its categories and its direction.

    Args:
        calibration: The result of `calibrate`, or its JSON file.
        verdicts: New verdicts of the same judges: a path or a DataFrame, or several.
        output: Where to write the routed table too.
        higher_is: `"better"` or `"worse"`. It must agree with the calibration.
        value: The meaning of any words that the calibration did not meet.
        force: Replace `output` even if it is not an unedited table from `route`.

    Returns:
        A table of verdicts with a row for each output, in the order of `verdicts` and with its
        index. `probability` is the chance that people would give its `verdict`, `route` is `judge`
        or `person`, and `judge_cost` is that of the calls that it needed. The table's `summary` has
        the totals.

    Raises:
        InputError: If the calibration is damaged, a judge has changed since it was made, or the
            verdicts have another subject or scale.

    Example:
        >>> grades = ["pass", "fail"] * 50
        >>> table = pd.DataFrame({"task": range(100), "verdict": grades, "label": grades})
        >>> calibration = judgecal.calibrate(table, min_agreement="90%")
        >>> new = pd.DataFrame({"task": ["a", "b"], "verdict": ["pass", ""]})
        >>> list(judgecal.route(calibration, new)["route"])
        ['judge', 'person']
    """
    file = None
    if output is not None:
        check_table_suffix(Path(output))
        inputs = [calibration, *values_of(verdicts)]
        file = OutputFile(Path(output), "routed table", inputs=inputs, force=force)
    saved = read_calibration(calibration)
    table = _read_table(verdicts)
    routing = Routing.read(saved, table, {"higher_is": higher_is, "value": value})
    frame, notices = routing.table()
    if file and file.path.suffix.lower() == ".csv":
        with file.open() as stream:
            write_arrow_csv(stream, frame)
    elif file:
        file.write_frame(frame)
    frame = _in_input_order(frame, routing.data.items, table, values_of(verdicts))
    return ResultFrame.of(frame, routing.summary(file, notices))


def _in_input_order(
    frame: pd.DataFrame, items: Items, table: Table, given: Sequence[object]
) -> pd.DataFrame:
    """The routed table in the order, and with the index, of each output's first row of verdicts."""
    first_rows = np.flatnonzero(~pd.Index(items.item_of_row).duplicated())
    frame, labels = frame.take(items.item_of_row[first_rows]), items.table.frame.index[first_rows]
    frames = [each for each in map(unwrap_source, given) if isinstance(each, pd.DataFrame)]
    if frames and table.row_unit != "index":  # Stacked tables have rows such as '7 of a.csv'.
        own = {str(label): label for each in frames for label in each.index}
        if all(str(label).rpartition(" of ")[0] in own for label in labels):
            return frame.set_axis([own[label.rpartition(" of ")[0]] for label in labels])
    return with_input_index(frame, table, labels)


def read_calibration(source: ResultSource) -> Calibration:
    """Load a calibration, and check that it is as `calibrate` made it."""
    result = load(source)
    if not isinstance(result, Calibration):
        raise InputError(
            "{name} is not a calibration. Give the result of calibrate, or its JSON file.",
            name=result_name(source),
        )
    if result.fingerprint != result.expected_fingerprint():
        raise InputError(
            "{name} is damaged or was edited: its contents do not match its fingerprint. Restore "
            "it, or calibrate again.",
            name=result_name(source),
        )
    return result


def pending_calls(calibration: Calibration, verdicts: VerdictSources) -> pd.DataFrame:
    """The ids and the `judge` of each verdict that is needed next, and has no row yet."""
    routing = Routing.read(calibration, _read_table(verdicts), {})
    data, ids, parts = routing.data, pd.DataFrame(routing.ids).astype(str), []
    for judge, needed in routing.needed.items():
        pending = needed.copy()
        pending[data.verdicts.calls.item[model.calls_of(data, judge)]] = False
        parts.append(ids[pending].assign(judge=judge))
    return pd.concat(parts, ignore_index=True)


def routed_verdicts(
    calibration: Calibration, verdicts: VerdictSources, options: ValueOptions
) -> tuple[Table | pd.DataFrame, list[Notice]]:
    """The calibrated verdicts to correct, from those of its judges or from a table that it routed.

    Raises:
        InputError: If the verdicts show that the judges no longer err as they did.
    """
    table = _read_table(verdicts)
    routed: Table | pd.DataFrame
    notices = []
    if table.coded("fingerprint").names == [calibration.fingerprint]:
        routed = table.rename({"label": UNREAD_LABEL})
    else:
        routing = Routing.read(calibration, table, options)
        routed = routing.table()[0].drop(columns="label", errors="ignore")
        notices = routing.reading_notices
        if routing.has_shifted:
            message = Message(
                "These verdicts differ clearly from the calibration's. A change in the pass rate "
                "would explain that, and the figures assume so. To check, label some and audit."
            )
            notices.append(Notice("other_verdicts", message))
    if SHIFT_COLUMN in routed:
        raise InputError(
            "The verdicts of {table} differ from the calibration's in a way that no change in the "
            "pass rate explains, so its s and f do not hold for them. Label some, and audit them.",
            table=table.name,
        )
    return routed, notices


def _read_table(verdicts: VerdictSources) -> Table:
    return read_inputs(verdicts, labels_elsewhere=True).verdicts


@dataclass(frozen=True, eq=False)
class Routing:
    """A calibration, and verdicts that it applies to. Each array has an entry for each output."""

    calibration: Calibration
    data: Dataset

    @classmethod
    def read(cls, calibration: Calibration, table: Table, stated: ValueOptions) -> "Routing":
        """Read verdicts as the calibration's were read, and check that it holds for them."""
        model.require_whole_outputs(table)
        direction, scale = calibration.judge_direction, calibration.score_scale
        has_direction = direction.is_known and not calibration.categories
        has_fingerprints = "fingerprint" in table and all(j.fingerprint for j in calibration.judges)
        criterion = calibration.criterion if "criterion" in table or not has_fingerprints else None
        options: ValueOptions = {
            "criterion": criterion,
            "higher_is": stated.get("higher_is")
            or (direction.higher_is if has_direction else None),
            "value": {**calibration.value, **(stated.get("value") or {})},
            "categories": calibration.categories or None,
            "scale": (scale.low, scale.high) if scale else None,
            "pass_at": calibration.pass_at if scale else None,
        }
        table = table.rename({"label": UNREAD_LABEL}) if "label" in table else table
        present = table.coded("judge").names
        judges = [each.judge for each in calibration.judges if each.judge in present]
        data = only_criterion(build_datasets(table, table, options, judges))
        require_compatible(calibration, data, criterion, stated.get("scale"))
        return cls(calibration, data)

    # The decisions

    @cached_property
    def _features(self) -> model.Features:
        return {j.judge: model.judge_features(self.data, j) for j in self.calibration.judges}

    @cached_property
    def prediction(self) -> model.Prediction:
        """The calibrated verdicts."""
        return model.predict(self.calibration.stages, self._features, self.calibration.outcome)

    @cached_property
    def needed(self) -> dict[str, Bools]:
        """For each judge, the outputs that need its verdict."""
        return model.needed_judges(self.calibration.stages, self.prediction)

    @cached_property
    def by_judge(self) -> Bools:
        """Which outputs the judge decides alone."""
        threshold = self.calibration.threshold
        is_void = self.calibration.promise is not None and self.has_shifted
        if threshold is None or self._agent_mix_differs or is_void:
            return np.zeros(len(self.data.items), bool)
        covered = self._involves_only(self._routable_agents)
        return covered & (self.prediction.probability >= threshold)

    def _involves_only(self, agents: set[str]) -> Bools:
        is_among = np.array([name in agents for name in self.data.agents])
        return np.asarray(np.all([is_among[side.codes] for side in self.data.items.sides], axis=0))

    def _count_by_agent(self, outputs: Bools) -> dict[str, int]:
        sides, names = self.data.items.sides, self.data.agents
        counts = np.sum([sum_by(side.codes, outputs, len(names)) for side in sides], axis=0)
        return dict(zip(names, map(int, counts), strict=True))

    @cached_property
    def _agent_mix_differs(self) -> bool:
        """Whether the promise is for all agents together, and this batch has other proportions."""
        promise = self.calibration.promise
        shares = {a.agent: a.share for a in self.calibration.agents if a.n_labelled}
        outputs = self._involves_only(set(shares))
        if promise is None or promise.each_agent or not outputs.any():
            return False
        counts = self._count_by_agent(outputs)
        found = np.array([counts.get(agent, 0) for agent in shares])
        expected = outputs.sum() * np.array(list(shares.values()))
        excess = (found - MAX_SHARE_RATIO * expected) / np.sqrt(expected)
        return bool(found.min() == 0 or excess.max() > MAX_SHARE_Z)

    @cached_property
    def has_shifted(self) -> bool:
        """Whether the verdicts' distribution has shifted on the agents that the judge decides."""
        outputs = self._outputs_by_agent(self._routable_agents)
        return shift.has_shifted(self.calibration, self._features, outputs)

    @property
    def _errors_have_shifted(self) -> bool:
        """Whether a pass/fail calibration's s and f are shown not to hold for these verdicts."""
        calibration, features = self.calibration, self._features
        outputs = self._outputs_by_agent({a.agent for a in calibration.agents if a.n_labelled})
        return (
            calibration.outcome.binary
            and shift.has_shifted(calibration, features, outputs)
            and shift.has_shifted_beyond_pass_rate(calibration, features, outputs)
        )

    @property
    def _routable_agents(self) -> set[str]:
        return {agent.agent for agent in self.calibration.agents if agent.has_judge_route}

    def _outputs_by_agent(self, agents: set[str]) -> dict[str, Bools]:
        sides = np.array([side.codes for side in self.data.items.sides])
        return {
            name: (sides == code).any(axis=0)
            for code, name in enumerate(self.data.agents)
            if name in agents
        }

    @cached_property
    def cost(self) -> Floats:
        """The dollars for each output's needed calls: as recorded, or else as calibrated."""
        calls, n_items = self.data.verdicts.calls, len(self.data.items)
        total = np.zeros(n_items)
        for judge in self.calibration.judges:
            own = model.calls_of(self.data, judge.judge)
            usual = np.nan if judge.cost_per_1000 is None else judge.cost_per_1000 / 1000
            recorded_cost = model.call_numbers(self.data, "judge_cost", calls.row[own])
            of_call = np.where(np.isnan(recorded_cost), usual / judge.calls, recorded_cost)
            total += np.where(
                self.needed[judge.judge], sum_by(calls.item[own], of_call, n_items), 0
            )
        return total

    # The routed table

    @property
    def ids(self) -> dict[str, Any]:
        """The columns that identify each output. A pair is named as on one of its rows."""
        items, table = self.data.items, self.data.items.table
        return {
            name: _cells(items.task if name == "task" else table.coded(name).take(items.row))
            for name in ID_COLUMNS
            if name in table
        }

    def table(self) -> tuple[pd.DataFrame, list[Notice]]:
        """The routed table, and a warning on any column that could not be copied to it."""
        calibration, n_items = self.calibration, len(self.data.items)
        own: dict[str, Any] = {
            "judge": _cells(CodedColumn.constant(CALIBRATED_JUDGE, n_items)),
            "verdict": _cells(self._verdicts()),
            columns.PROBABILITY: self.prediction.probability,
            columns.ROUTE: _flag_cells(self.by_judge, columns.TO_PERSON, columns.TO_JUDGE),
            "unscored": _flag_cells(self.prediction.grade < 0, "", "a needed verdict is missing"),
        }
        if not np.isnan(self.cost).all():
            own["judge_cost"] = self.cost.round(9)
        constants = {"fingerprint": calibration.fingerprint} | calibration.outcome.table_columns
        if self._errors_have_shifted:
            constants[SHIFT_COLUMN] = "yes"
        if self._needs_subject_column:
            constants[columns.VERDICT_SUBJECT] = calibration.subject or "the grade"
        own |= {name: _cells(CodedColumn.constant(x, n_items)) for name, x in constants.items()}
        # An audit must not credit the judge with the labels that it has seen.
        seen = {
            columns.USED_IN_CALIBRATION: np.isin(
                model.item_checksums(self.data.items), calibration.fitted_on
            ),
            columns.USED_AS_EXAMPLE: np.isin(
                np.arange(n_items), np.concatenate(self.data.verdicts.examples)
            ),
        }
        own |= {name: _flag_cells(flag, "", "yes") for name, flag in seen.items() if flag.any()}
        copied, notices = self._copied_columns(set(own))
        return pd.DataFrame(self.ids | own | copied), notices

    @property
    def _needs_subject_column(self) -> bool:
        """Whether the direction is unknown or reversed, so that a column must name the subject."""
        direction = self.calibration.direction
        return not direction.is_known or (direction.is_reversed and self.data.items.pairwise)

    def _verdicts(self) -> CodedColumn:
        outcome, grade = self.calibration.outcome, self.prediction.grade
        if outcome.categories:
            names = list(outcome.categories)
        elif outcome.binary:
            names = [outcome.format_value(0.0), "split", outcome.format_value(1.0)]
        else:
            items, names = self.data.items, ["a", "tie", "b"]
            is_turned = items.swapped[items.row] != outcome.direction.is_reversed
            grade = np.where(is_turned & (grade >= 0), 2 - grade, grade)
        return CodedColumn(grade + 1, ["", *names]).compact()

    def _copied_columns(self, taken: set[str]) -> tuple[dict[str, Any], list[Notice]]:
        """The columns that describe an output, such as its date, its cluster or its text."""
        items, table = self.data.items, self.data.items.table
        skipped = {*ID_COLUMNS, *CALL_COLUMNS, *reply_field_columns(table.columns)}
        copied, lost = dict[str, Any](), []
        for name in table.columns:
            if name in skipped or name.startswith(WIDE_PREFIX):
                continue
            if name in taken:
                lost.append(name)
            elif name in UNTRIMMED_COLUMNS or is_text_name(name):
                copied[name] = table.texts(name, items.row)
            elif items.swapped.any() and (name.endswith(("_a", "_b")) or name == "text_hash"):
                copied[name] = _cells(table.coded(name).take(items.row))
            elif name == UNREAD_LABEL and items.swapped.any():
                lost.append(name)  # It may be written for the pair the other way round.
            else:
                try:
                    copied[name.lower()] = _cells(items.column(name))
                except InputError:
                    lost.append(name)
        message = Message(
            "Not copied to the routed table, which has one row for each output: {names}.",
            names=listing(map(quoted, table.original_names_of(lost))),
        )
        return copied, [Notice("not_copied", message)] if lost else []

    # The summary

    def summary(self, file: OutputFile | None, notices: list[Notice]) -> RouteSummary:
        """The totals, and the warnings."""
        calibration, promise = self.calibration, self.calibration.promise
        n_outputs = self._count_by_agent(np.ones(len(self.by_judge), bool))
        n_person = self._count_by_agent(~self.by_judge)
        return RouteSummary(
            output=str(file.path) if file else None,
            fingerprint=calibration.fingerprint,
            n_outputs=len(self.by_judge),
            n_person=int((~self.by_judge).sum()),
            n_unscored=int((self.prediction.grade < 0).sum()),
            min_agreement=promise.min_agreement if promise is not None else None,
            confidence=calibration.confidence,
            agents=tuple(RoutedAgent(name, n, n_person[name]) for name, n in n_outputs.items()),
            calls={judge: int(needed.sum()) for judge, needed in self.needed.items()},
            cost=None if np.isnan(self.cost).any() else float(self.cost.sum()),
            warnings=(*self._route_warnings(), *self.reading_notices, *notices),
        )

    @property
    def reading_notices(self) -> list[Notice]:
        """The warnings on the verdicts themselves."""
        data = self.data
        notices = [notice for notice in data.notices if notice.code != "unused_value"]
        for judge in self.calibration.judges:
            if judge.fingerprint and "fingerprint" not in data.items.table:
                message = Message(
                    "The verdicts have no fingerprint to show that {judge} is unchanged.",
                    judge=judge.judge,
                )
                notices.append(Notice("no_fingerprint", message))
            missing = self.needed[judge.judge] & np.isnan(self._features[judge.judge][:, 0])
            if missing.any():
                needs = [count(judge.calls, "verdict"), *(quoted(s.column) for s in judge.signals)]
                message = Message(
                    "Unscored: {outputs}, for lack of {needs} from {judge}.",
                    outputs=count(int(missing.sum()), "output"),
                    needs=listing(needs),
                    judge=judge.judge,
                )
                notices.append(Notice("unscored", message))
        return notices

    def _route_warnings(self) -> Iterator[Notice]:
        """Why some outputs go to a person, however sure the judge is."""
        calibration = self.calibration
        if calibration.threshold is None:
            yield Notice("no_threshold", Message("The calibration lets the judge decide nothing."))
        elif self._agent_mix_differs:
            message = Message(
                "The promise is for {agents} together, in the proportions that were calibrated. "
                "This batch has others, so every output goes to a person. Calibrate with "
                "`each_agent`, or with `agent` for these agents alone.",
                agents=listing(agent.agent for agent in calibration.agents if agent.n_labelled),
            )
            yield Notice("other_mix", message)
        elif self.has_shifted:
            message = Message(
                "These verdicts differ clearly from the calibration's, so {result}. Check that the "
                "judges answer the same question, then label some and calibrate again.",
                result="every output goes to a person"
                if calibration.promise is not None
                else "the probabilities may not hold",
            )
            yield Notice("other_verdicts", message)
        elif others := [name for name in self.data.agents if name not in self._routable_agents]:
            message = Message(
                "The calibration does not hold for {agents}, so all those outputs go to a person. "
                "Label some of them, and calibrate again.",
                agents=listing(others),
            )
            yield Notice("not_calibrated", message)


def _cells(column: CodedColumn) -> Any:
    """A column of text for a DataFrame, built without a Python string for each row."""
    return pd.array(column.names, "string[pyarrow]").take(np.ascontiguousarray(column.codes))


def _flag_cells(flag: Bools, if_false: str, if_true: str) -> Any:
    return _cells(CodedColumn(flag.astype(np.intp), [if_false, if_true]))
