"""For verdicts on pairs: wins, losses, ties and agreement, for each pair of agents."""

from collections.abc import Callable
from functools import partial

import numpy as np

from judgecal.analysis.auditing.agreement import verdicts_and_votes
from judgecal.analysis.estimating.domains import Domain
from judgecal.analysis.estimating.estimator import Estimator, GapQuantity
from judgecal.analysis.estimating.gaps import Gaps
from judgecal.analysis.estimating.study import Study
from judgecal.data.outcomes.pair import WinLossTie
from judgecal.results.judge import HeadToHead, PairVoteCounts, WinsAndLosses
from judgecal.stats.contrasts import Contrasts
from judgecal.stats.means import PSEUDO_SD
from judgecal.stats.statistic import Statistic

WINS, LOSSES, TIES = range(3)


def _measured(domain: Domain, result: int) -> Statistic:
    if not domain.measured.defined:
        return domain.measured
    return domain.scored.rows.mean(WinLossTie.from_verdicts(domain.scored.score)[result])


def _corrected(domain: Domain, result: int) -> Statistic:
    if not domain.corrected.defined:
        return domain.corrected
    share = domain.sample.mean(WinLossTie.from_votes(domain)[result])
    # The pseudo-rows are a win and a loss, so ties need half a row of their own.
    return share + Statistic.noise(PSEUDO_SD / domain.n_labelled) if result == TIES else share


def _without_ties(domain: Domain) -> Statistic:
    return domain.errors.further("without_ties") or domain.errors.agreement


def _of_each_pair(statistic: Callable[[Domain], Statistic], gaps: Gaps) -> Contrasts:
    return gaps.compared.mean(statistic)


STATISTICS: list[Callable[[Domain], Statistic]] = [
    *(partial(_measured, result=result) for result in (WINS, LOSSES, TIES)),
    *(partial(_corrected, result=result) for result in (WINS, LOSSES, TIES)),
    lambda domain: domain.errors.agreement,
    _without_ties,
    lambda domain: domain.errors.s,
    lambda domain: domain.errors.f,
]
QUANTITIES: list[GapQuantity] = [partial(_of_each_pair, statistic) for statistic in STATISTICS]


def head_to_head_records(study: Study, estimator: Estimator) -> list[HeadToHead]:
    """A record for each of the study's pairs."""
    columns = [each.rates(study.confidence) for each in estimator.gap_summaries(study.pairs, *QUANTITIES)]
    records = []
    for pair, rates in zip(study.pairs, zip(*columns, strict=True), strict=True):
        [domain] = estimator.pair(*pair).domains
        measured, corrected = WinsAndLosses(*rates[:3]), WinsAndLosses(*rates[3:6])
        records.append(
            HeadToHead(len(domain.items), domain.n_labelled, measured, corrected, *rates[6:])
        )
    return records


def pair_vote_counts(study: Study, judge: int) -> PairVoteCounts:
    """A judge's plain agreement, vote by vote, as papers count it."""
    judged, voted = map(WinLossTie.from_verdicts, verdicts_and_votes(study, judge))
    same_winner = float(judged.wins @ voted.wins + judged.losses @ voted.losses)
    return PairVoteCounts(
        n=float(len(voted.ties)),
        agree=same_winner + float(judged.ties @ voted.ties),
        n_without_ties=float(np.dot(1 - judged.ties, 1 - voted.ties)),
        agree_without_ties=same_winner,
    )
