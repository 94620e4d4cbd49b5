"""One draw from a table of verdicts, as the user asked for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from judgecal.analysis.comparing.compare import choose_pair
from judgecal.analysis.estimating.estimator import Pair
from judgecal.analysis.sampling.by_text import draw_by_text
from judgecal.analysis.sampling.rows import DrawnRow, RowBuilder
from judgecal.analysis.sampling.sampler import TaskSampler
from judgecal.checks import pick, pick_one
from judgecal.data.covariates import Covariates
from judgecal.data.dataset import Dataset
from judgecal.data.joining import read_datasets
from judgecal.data.options import ValueOptions
from judgecal.data.outcome_inference import JudgeSelection
from judgecal.data.outputs import Outputs, outputs_in_verdicts, read_outputs
from judgecal.data.tables import EarlierSources, earlier_sources
from judgecal.io.read import TableSource
from judgecal.messages import InputError, Notice, quoted

MIN_TASKS_PER_PAIR = 30


@dataclass(frozen=True, eq=False)
class SampleRequest:
    """The arguments of `sample` that every kind of draw takes."""

    budget: int
    agent: str | Sequence[str] | None
    judge: JudgeSelection
    by: str | None
    holdout: float
    double: float
    rng: np.random.Generator
    options: ValueOptions

    def sampler(
        self, criteria: list[Dataset], texts: Outputs | None, agents: Sequence[int], *, reuse: bool
    ) -> TaskSampler:
        """A sampler of these agents' outputs. Without `texts`, it shows any that the data has."""
        data = criteria[0]
        data.items.table.require_ids()
        if texts is None and not data.items.pairwise and "output" in data.items.table:
            texts = outputs_in_verdicts(data.items)
        chosen = np.isin(np.arange(len(data.agents)), agents)
        keep = np.all([chosen[side.codes] for side in data.items.sides], axis=0)
        most_pairs = max(self.budget // MIN_TASKS_PER_PAIR, 1)
        maker = RowBuilder(Covariates(data, texts, {}), criteria, keep, self.rng, most_pairs, reuse)
        return TaskSampler(maker, self.budget, self.by, self.holdout, self.double)


@dataclass
class SheetDraw:
    """The rows that were drawn, and what a summary says of them.

    Attributes:
        allowed: Words for the labels that people may give, for each kind of criterion.
        details: The summary's fields that only this kind of draw has.
    """

    notices: list[Notice]
    details: Mapping[str, Any] = field(default_factory=dict)
    rows: list[DrawnRow] = field(default_factory=list)
    n_criteria: int = 1
    has_texts: bool = False
    allowed: set[str] = field(default_factory=set)

    def add(self, rows: list[DrawnRow], maker: RowBuilder, *, texts_apart: bool) -> None:
        """Take in a maker's rows. Texts that came apart from the verdicts may have changed."""
        covariates, criteria = maker.covariates, maker.criteria
        self.rows += rows
        self.n_criteria = max(self.n_criteria, len(criteria))
        self.has_texts = covariates.outputs is not None
        if covariates.data.items.pairwise and self.has_texts:
            self.allowed.add("first, second or tie")
        else:
            self.allowed |= {data.labels.outcome.allowed_text for data in criteria}
        self.notices += [notice for data in criteria for notice in data.notices]
        if texts_apart:
            self.notices += _changed_since_judged(covariates)


def draw_once(
    request: SampleRequest,
    verdicts: TableSource,
    outputs: TableSource | None,
    earlier: EarlierSources,
    compared: tuple[str | None, str | None],
    done: set[str],
) -> SheetDraw:
    """Draw from all tasks but those that are `done`. `compared` is the baseline and candidate."""
    texts, notices = (None, []) if outputs is None else read_outputs(outputs)
    reuse = bool(earlier_sources(earlier))
    to_match = texts if reuse else None
    criteria = on_the_same_items(
        read_datasets(
            verdicts, None, request.options, request.judge, earlier=earlier, outputs=to_match
        )
    )
    pair = _two_agents(criteria[0], *compared, request.agent) if any(compared) else None
    agents = pair or pick(criteria[0].agents, request.agent, "agent")
    sampler = request.sampler(criteria, texts, agents, reuse=reuse)
    rows, details = draw_by_text(sampler, pair) if reuse or pair else (sampler.draw(done), {})
    draw = SheetDraw(notices, details)
    draw.add(rows, sampler.builder, texts_apart=texts is not None)
    return draw


def on_the_same_items(criteria: list[Dataset]) -> list[Dataset]:
    """Several criteria share a sheet if they were judged on the same outputs."""

    def ids(data: Dataset) -> list[list[str]]:
        return [each.texts() for each in (*data.items.sides, data.items.task, data.items.run)]

    if all(ids(data) == ids(criteria[0]) for data in criteria[1:]):
        return criteria
    return [criteria[pick_one([data.criterion or "" for data in criteria], None, "criterion")]]


def _two_agents(
    data: Dataset, baseline: str | None, candidate: str | None, agent: str | Sequence[str] | None
) -> Pair:
    first, second = choose_pair(data, baseline, candidate)
    if first == second:
        raise InputError(
            f"`baseline` and `candidate` are both {quoted(data.agents[first])}. Give the "
            "verdicts of two agents, or leave both out."
        )
    if agent:
        raise InputError("`baseline` and `candidate` choose the agents. Leave out `agent`.")
    return first, second


def _changed_since_judged(covariates: Covariates) -> list[Notice]:
    step = "Judge those again first, or their labels will match no verdict."
    found = [notice for notice in covariates.notices if notice.code == "changed_outputs"]
    return [replace(notice, message=f"{notice.message} {step}") for notice in found]
