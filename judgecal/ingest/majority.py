"""The judge `majority`: the vote of all judges in a table, added to it as rows of one more judge.

For each output, those rows are copies of the rows of a member whose verdict is the vote. So they
are read, cut at a pass mark and explained as any judge's are.
"""

import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset
from judgecal.data.options import ValueOptions
from judgecal.data.outcomes.base import Outcome
from judgecal.io.column_names import has_word
from judgecal.io.table import Table
from judgecal.io.verdict_columns import EXPECTED_SCORE, USED_AS_EXAMPLE, VERDICT_PROBABILITY
from judgecal.messages import InputError, Message, listing, quoted
from judgecal.stats.arrays import Floats, Ints, sum_by, unique_inverse

MAJORITY_JUDGE = "majority"
MIN_JUDGES_FOR_MAJORITY = 3
"""Two judges have no majority where they differ."""
POSITION = "Position"
"""Each row's position in the whole table. Users' columns are in lower case, so none can clash."""
PER_CALL_COLUMNS = (VERDICT_PROBABILITY, EXPECTED_SCORE, "judge_latency", "raw_reply")


def majority_vote(outcome: Outcome, scores: Floats) -> Floats:
    """Each item's commonest category, or else its median verdict, from scores by judge and item.

    An even split gives the worse grade, or for a pair a tie. The vote is NaN if categories tie,
    or if the judges that gave no verdict could have changed it.
    """
    is_missing = np.isnan(scores)
    if outcome.no_mean_reason:
        votes = np.array([(scores == code).sum(axis=0) for code in range(len(outcome.categories))])
        second, first = np.sort(votes, axis=0)[-2:]
        return np.where(first - second > is_missing.sum(axis=0), votes.argmax(axis=0), np.nan)

    def median(if_missing: float) -> Floats:
        ordered = np.sort(np.where(is_missing, if_missing, scores), axis=0)
        lower, upper = ordered[(len(scores) - 1) // 2], ordered[len(scores) // 2]
        if outcome.n_outputs == 2:  # The side that the mean of the two is on.
            lower = np.select([lower + upper < 1, lower + upper > 1], [lower, upper], 0.5)
        return np.asarray(lower)

    lowest, highest = median(0), median(1)
    is_settled = lowest == highest if outcome.scale else outcome.equal(lowest, highest)
    return np.where(is_settled, np.clip(0.5, lowest, highest), np.nan)


def lacks_majority(verdicts: Table, wanted: str | Sequence[str] | None) -> bool:
    """Whether the vote is asked for, and the table has no judge of that name."""
    names = [wanted] if isinstance(wanted, str) else wanted or ()
    return MAJORITY_JUDGE in names and MAJORITY_JUDGE not in verdicts.coded("judge").names


def with_majority(
    verdicts: Table, options: ValueOptions, read: Callable[[Table, ValueOptions], list[Dataset]]
) -> Table:
    """The table with the vote's rows. `read` gives a table's data set for each criterion."""
    numbered = verdicts.with_columns({POSITION: np.arange(len(verdicts))})
    frames = [verdicts.frame]
    # The vote is on each part that has a row, before any are added or rolled up.
    for data in read(numbered, options | {"rollup": None, "parts_of": "output"}):
        if len(data.judges) < MIN_JUDGES_FOR_MAJORITY:
            raise InputError(
                "A majority takes {minimum} judges or more, and {table} has only {judges}{on}. "
                "Choose one with `judge`, or add others.",
                minimum=MIN_JUDGES_FOR_MAJORITY,
                table=verdicts.name,
                judges=listing(map(quoted, data.judges)),
                on=f" on {quoted(data.criterion)}" if data.criterion else "",
            )
        frames.append(_vote_rows(verdicts, data))
    members = listing(filter(None, verdicts.coded("judge").names), 30)
    message = Message("{name} is the vote of {members}.", name=MAJORITY_JUDGE, members=members)
    return verdicts.replace(frame=pd.concat(frames)).with_notice("majority", message)


def _vote_rows(whole: Table, data: Dataset) -> pd.DataFrame:
    verdicts, calls, table = data.verdicts, data.verdicts.calls, data.items.table
    vote = majority_vote(verdicts.outcome, verdicts.score)
    any_row = np.full(verdicts.score.shape, -1)
    any_row[calls.judge, calls.item] = calls.row
    agrees = verdicts.score == vote
    member = (agrees * 2 + (any_row >= 0)).argmax(axis=0)
    is_copied = calls.judge == member[calls.item]
    item, rows = calls.item[is_copied], calls.row[is_copied]

    frame = whole.frame.iloc[table.frame[POSITION].to_numpy(np.intp)[rows]]
    is_unscored = np.isnan(vote)[item]
    verdict = frame["verdict"].mask(is_unscored)
    if (is_even_split := ~is_unscored & ~agrees[member[item], item]).any():
        verdict = verdict.astype(object).mask(is_even_split, "tie")
    families = Covariates(data, None, {}).families
    family = {part for judge in data.judges for part in families[judge].split("+") if part}
    cells: dict[str, Any] = {
        "judge": MAJORITY_JUDGE,
        "verdict": verdict.array,
        "judge_family": "+".join(sorted(family)),
        "fingerprint": _fingerprints(data, any_row)[item],
    }
    if "unscored" in table:
        cells["unscored"] = np.where(is_unscored, "no majority", "")
    if "judge_cost" in table:
        total = sum_by(calls.item, table.coded("judge_cost").numbers("$")[calls.row], len(vote))
        cells["judge_cost"] = total[item] / np.bincount(item)[item]
    if USED_AS_EXAMPLE in table:
        is_example = np.isin(item, np.concatenate(verdicts.examples))
        cells[USED_AS_EXAMPLE] = np.where(is_example, "yes", "")
    copies: pd.DataFrame = frame.drop(columns=_per_call_columns(data)).assign(**cells)
    return copies


def _per_call_columns(data: Dataset) -> list[str]:
    """The columns whose cells hold for a member's call, and not for the vote."""
    table, item = data.items.table, data.items.item_of_row
    return [
        name
        for name in table.columns
        if name in PER_CALL_COLUMNS
        or (has_word(name, {"cost", "latency"}) and not table.coded(name).is_constant_within(item))
    ]


def _fingerprints(data: Dataset, any_row: Ints) -> NDArray[np.str_]:
    """For each item, a hash of its members' fingerprints, or of their names if they have none."""
    column = data.items.table.coded("fingerprint")
    known = (any_row >= 0) & ~column.blank[any_row]
    by_item = pd.DataFrame(np.where(known, column.codes[any_row], np.nan).T)
    codes = by_item.ffill().bfill().fillna(-1).to_numpy(np.intp)  # A missing call changes no judge.
    setup = np.zeros(len(codes), np.intp)
    for judge_codes in codes.T:
        setup = unique_inverse(setup * (len(column.names) + 1) + judge_codes + 1)[1]
    hashes = []
    for example in codes[np.unique(setup, return_index=True)[1]]:
        pairs = zip(data.judges, example, strict=True)
        members = sorted(column.names[code] if code >= 0 else judge for judge, code in pairs)
        hashes.append("m1-" + hashlib.sha256("\0".join(members).encode()).hexdigest()[:16])
    return np.array(hashes)[setup]
