"""The records of an audit on the people who labelled."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from judgecal.messages import Notice
from judgecal.results.base import LazyFrame, Result, frame
from judgecal.results.graded import GradedResult
from judgecal.results.judge import PairVoteCounts
from judgecal.stats.estimate import Estimate


@dataclass(frozen=True)
class AnnotatorSummary:
    """One person against the others, on the `n_outputs` that they share with any.

    Attributes:
        offset: Their pass rate or mean score less the others'. Pairs and categories have none.
    """

    annotator: str
    n_outputs: int
    agreement: Estimate
    offset: Estimate | None


@dataclass(frozen=True)
class ContestedItem:
    """An output whose label is in doubt, with each label by its annotator.

    Attributes:
        verdicts: What each judge said, if that is why it is listed.
    """

    task: str
    agent: str
    opponent: str | None
    run: str
    labels: dict[str, str]
    verdicts: dict[str, str]
    prompt: str
    output: str


@dataclass(frozen=True)
class HumanAgreement:
    """How well people agree with each other, on the `n_outputs` that several of them labelled.

    Attributes:
        alpha: Krippendorff's, at the `alpha_level`.
        annotators: Those who agree least with the others come first.
        split_on: Up to 200 of the `n_split` outputs on which they differ, the most divided first.
    """

    n_annotators: int
    n_outputs: int
    agreement: Estimate
    without_ties: Estimate | None
    votes: PairVoteCounts | None
    alpha: Estimate | None = None
    alpha_level: Literal["nominal", "interval"] | None = None
    annotators: tuple[AnnotatorSummary, ...] = ()
    n_split: int = 0
    split_on: tuple[ContestedItem, ...] = ()


@dataclass(frozen=True, kw_only=True, repr=False)
class LabelAudit(GradedResult):
    """The result of `judgecal.audit` on labels with no verdicts."""

    criterion: str | None
    confidence: float
    n_labelled: int
    people: HumanAgreement
    warnings: tuple[Notice, ...]
    _split_on: LazyFrame | None = field(default=None, compare=False)

    def annotators_frame(self) -> pd.DataFrame:
        """A row for each annotator."""
        return frame(self.people.annotators)

    def disagreements_frame(self) -> pd.DataFrame:
        """The outputs on which people differ. A result from JSON has only those that it lists."""
        return self._split_on() if self._split_on else frame(self.people.split_on)


@dataclass(frozen=True, kw_only=True, repr=False)
class CriteriaLabelAudit(Result):
    """The same on several criteria. `result["coherence"]` is one's audit."""

    label_audits: tuple[LabelAudit, ...]

    def __getitem__(self, criterion: str) -> LabelAudit:
        return {audit.criterion: audit for audit in self.label_audits}[criterion]

    @property
    def warnings(self) -> tuple[Notice, ...]:
        """Each criterion's notices, once."""
        return tuple(dict.fromkeys(n for audit in self.label_audits for n in audit.warnings))

    def disagreements_frame(self) -> pd.DataFrame:
        """Those of every criterion."""
        each = (a.disagreements_frame().assign(criterion=a.criterion) for a in self.label_audits)
        return pd.concat(each, ignore_index=True)
