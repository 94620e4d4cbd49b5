"""Diagnose how labels were drawn when no sheet records it and the user has not said.

`diagnose_draw` takes the draw as random if labelled and unlabelled items pass one balance test
(`balance`), on the verdicts and on everything else that the file shows (`auxiliary`). Otherwise the
draw is unclear, and `plausible_designs` gives the designs that its intervals must span:

- If the verdicts are unbalanced: by verdict, and for pass/fail labels also by label.
- If anything else is: stratified by its categories, or by bins of its labelled range. Outputs in a
  stratum with no label had no chance of one, and if they are over 10% the rate is withheld.

The test cannot see a choice that left no trace in the verdicts' file, and has little power with
under about 15 labels.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from judgecal.data.dataset import Dataset
from judgecal.io.table import CodedColumn
from judgecal.messages import Message, Notice, listing
from judgecal.sampling.auxiliary import AuxiliaryVariable, auxiliary_variables, judges_disagree
from judgecal.sampling.balance import CENSUS_SHARE, BalanceTest, Values, bonferroni
from judgecal.sampling.design import SampleDesign, SamplingMethod
from judgecal.stats.arrays import (
    ROUNDING_ERROR,
    Bools,
    Floats,
    Ints,
    cross_groups,
    divide,
    mean_by,
    sum_by,
    unique_inverse,
)

FALSE_ALARM_RATE = 0.03
"""The most often that a random draw is called unclear."""
ALPHA = FALSE_ALARM_RATE / 3
"""Equal shares go to the verdicts, to the verdicts given an even split of the labels, and to all
the auxiliary variables together."""
MAX_P_VALUE_GIVEN_EVEN_LABELS = 0.5
"""However unlikely an even split is, the verdicts must be less balanced than is usual by chance."""
SHARED_TASKS_SHARE = 0.9
"""Agents count as labelled on the same tasks if this share of them are, for this share of the
labels. With many agents, chance alone often puts two of them on one task."""
NEAR_HALF_TOLERANCE = 0.05
"""A pass rate this near to a half may be a quota from which a few labels were lost."""
MIN_LABELS_FOR_EVEN_NOTICE = 40
"""With fewer labels, exactly half pass too often by chance to deserve a warning."""
N_STRATIFYING_AGENTS = 2
"""Whole tasks are stratified by this many agents' verdicts. More would leave strata empty."""
MAX_STRATIFYING_VARIABLES = 4
"""Only this many of the least balanced variables each get a design."""
MAX_BINS, MIN_LABELS_PER_BIN = 5, 15

JUDGES_DIFFER = "whether the judges differ"
DISAGREEMENT_NOTICE = Notice(
    "labels_where_judges_differ",
    Message(
        "The labels lie where the judges differ more often than chance would put them. Outputs on "
        "which they agree are unknown unless some of those have labels."
    ),
)
EVEN_LABELS_NOTICE = Notice(
    "even_labels",
    Message(
        "Exactly half of the labels pass. If they were collected so, the judge's error rates hold, "
        "but the pass rate and the agreement are not those of your outputs at large."
    ),
)


@dataclass(frozen=True, eq=False)
class DrawDescription:
    """How a set of labels was drawn, as declared or diagnosed.

    Attributes:
        judge: For a draw that was or may have been by verdict, whose verdicts it followed.
        unbalanced: The auxiliary variables that fail the balance test, the clearest first.
    """

    method: SamplingMethod
    judge: int | None = None
    unbalanced: tuple[AuxiliaryVariable, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def differences(self) -> Message:
        """What the labelled items differ in, for a warning."""
        names = [variable.name for variable in self.unbalanced]
        verdicts = [] if self.judge is None else ["their verdicts"]
        return listing([*verdicts, *names], MAX_STRATIFYING_VARIABLES + 1)


def diagnose_draw(data: Dataset, eligible: Bools, drawn: Bools) -> DrawDescription:
    """Whether the `drawn` items are a random sample of the `eligible` ones, or that is unclear."""
    test = BalanceTest(data.items, drawn, eligible, data.items.series)
    if not len(test.items) or drawn[eligible].mean() >= CENSUS_SHARE:
        return DrawDescription("random", notices=_even_labels_notices(data))

    judge = _unbalanced_judge(data, test)
    if judge is not None:  # Whatever goes with the verdict is unbalanced too, and says no more.
        test = BalanceTest(data.items, drawn, eligible, verdict_strata(data, judge))
    unbalanced = _unbalanced_variables(data, test)
    if judge is None and not unbalanced:
        return DrawDescription("random", notices=_even_labels_notices(data))
    draw = DrawDescription("unclear", judge, unbalanced)
    return replace(draw, notices=_unclear_notices(data, draw))


def _unbalanced_judge(data: Dataset, test: BalanceTest) -> int | None:
    """The judge whose verdicts the draw most likely followed, or `None` if all are balanced.

    An even split of the labels is no evidence alone. It raises the test's level by as much as it
    is rare, which leaves the rate of false alarms within `ALPHA`.
    """
    p_values = [
        bonferroni([_p_value(test, each.verdicts.score[judge]) for each in data.per_class])
        for judge in range(len(data.judges))
    ]
    level = ALPHA
    if _has_even_labels(data) and not labelled_on_same_tasks(data):
        level = min(ALPHA / _chance_of_even_split(data), MAX_P_VALUE_GIVEN_EVEN_LABELS)
    if bonferroni(p_values) > level:
        return None
    with_quota = _judges_with_even_verdicts(data)
    return min(with_quota or range(len(data.judges)), key=p_values.__getitem__)


def _p_value(test: BalanceTest, values: Floats) -> float:
    p_value = test.p_value(values[test.items])
    return 1.0 if p_value is None else p_value


def _unbalanced_variables(data: Dataset, test: BalanceTest) -> tuple[AuxiliaryVariable, ...]:
    """The auxiliary variables that fail the test, with Bonferroni's correction."""
    if not len(test.items):
        return ()
    variables = list(auxiliary_variables(data, test.items))
    if len(data.judges) > 1:
        disagree = _disagreements(data).astype(float)
        variables.append(AuxiliaryVariable(JUDGES_DIFFER, disagree.take))
    tested = ((variable, test.p_value(variable.read(test.items))) for variable in variables)
    p_values = {variable: p_value for variable, p_value in tested if p_value is not None}
    p_values |= {variable: 0.0 for variable in p_values if variable.decided_labels}
    failed = (each for each, p_value in p_values.items() if p_value * len(p_values) <= ALPHA)
    return tuple(sorted(failed, key=p_values.__getitem__))


def _disagreements(data: Dataset) -> Bools:
    """The items on which judges differ or, if whole tasks were labelled, all of those tasks'."""
    disagree, task = judges_disagree(data), data.items.task.codes
    if not data.items.pairwise and labelled_on_same_tasks(data):
        disagree = (sum_by(task, disagree) > 0)[task]
    return disagree


def _unclear_notices(data: Dataset, draw: DrawDescription) -> tuple[Notice, ...]:
    if draw.unbalanced:
        template = (
            "The labelled outputs differ from the rest in {differences}, so they are not taken as "
            "a random sample. Figures for the labelled outputs stand. Those for all outputs allow "
            "for the difference or are withheld, no judge can be trusted and no gate can pass. If "
            "chance alone chose them, say so with `labels_drawn='random'`."
        )
    else:
        template = (
            "The labelled outputs differ from the rest in {differences}, so it is unclear how they "
            "were drawn. The intervals span every way, no judge can be trusted and no gate can "
            "pass. Settle it with `labels_drawn`: random, by-verdict or by-label."
        )
    notice = Notice("labels_drawn_unclear", Message(template, differences=draw.differences))
    if any(variable.name == JUDGES_DIFFER for variable in draw.unbalanced):
        disagree = _disagreements(data)
        if disagree[data.labelled].mean() > disagree.mean():
            return notice, DISAGREEMENT_NOTICE
    return (notice,)


def _even_labels_notices(data: Dataset) -> tuple[Notice, ...]:
    """Labels of which exactly half pass may have been collected so, whatever the test shows."""
    is_suspect = (
        len(data.agents) == 1
        and np.count_nonzero(data.labelled) >= MIN_LABELS_FOR_EVEN_NOTICE
        and _has_even_labels(data)
    )
    return (EVEN_LABELS_NOTICE,) if is_suspect else ()


# The designs that an unclear draw may have had


def plausible_designs(data: Dataset, draw: DrawDescription) -> tuple[SampleDesign, ...]:
    """A stratified design for each thing that the draw may have followed.

    The first gives the point estimates. It is the one that covers the fewest items, which may
    withhold them, unless a quota on the labels explains why the labelled items lie together.
    """
    within, quotas = data.items.series, []
    if draw.judge is not None:
        within = verdict_strata(data, draw.judge)
        quotas = _quota_designs(data, SampleDesign.stratified(data, within), draw.judge)
    designs = []
    for variable in draw.unbalanced[:MAX_STRATIFYING_VARIABLES]:
        values = variable.read(np.arange(len(data.items)))
        designs.append(SampleDesign.stratified(data, _split_strata(within, values, data.labelled)))
    if quotas and quotas[0].depends_on_label:
        return (*quotas, *designs)
    designs.sort(key=lambda design: np.count_nonzero(design.inclusion_probability))
    return (*(replace(design, withholds=True) for design in designs), *quotas)


def _quota_designs(data: Dataset, by_verdict: SampleDesign, judge: int) -> list[SampleDesign]:
    """A draw by verdict and a draw by label, the likelier first. Both unbalance the verdicts."""
    if not data.labels.outcome.binary:
        return [by_verdict]
    has_even_labels = _has_even_labels(data)
    has_even_verdicts = judge in _judges_with_even_verdicts(data)
    if has_even_verdicts and not has_even_labels:
        return [by_verdict]
    is_verdict_exhausted = by_verdict.inclusion_probability.max() >= CENSUS_SHARE
    if has_even_labels and not (has_even_verdicts or is_verdict_exhausted):
        return [SampleDesign.by_label(data), by_verdict]
    return [by_verdict, SampleDesign.by_label(data)]


def _split_strata(stratum: Ints, values: Values, labelled: Bools) -> Ints:
    """Split each stratum by a variable's categories, or by bins of its values."""
    if isinstance(values, CodedColumn):
        bins = values.codes
    else:
        bins, order = np.zeros(len(stratum), np.intp), np.argsort(stratum, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
            bins[own] = _bins(values[own], labelled[own])
    return cross_groups(stratum, bins)


def _bins(values: Floats, labelled: Bools) -> Ints:
    """Bins of equal size over the labelled range, one for outside it, and one for unknown."""
    seen = values[labelled & ~np.isnan(values)]
    in_range = (values >= seen.min(initial=np.inf)) & (values <= seen.max(initial=-np.inf))
    edges = np.unique(values[in_range])
    if len(edges) > MAX_BINS:
        n_bins = min(max(len(seen) // MIN_LABELS_PER_BIN, 2), MAX_BINS)
        edges = np.quantile(values[in_range], np.arange(n_bins) / n_bins)
    return np.where(in_range, 1 + edges.searchsorted(values, "right"), np.isnan(values))


# Details of a draw by verdict, which a user's declaration leaves open


def stratifying_judge(data: Dataset) -> int | None:
    """The judge whose verdicts a draw by verdict followed, or `None` if the data do not show it."""
    if len(data.judges) == 1:
        return 0
    even_judges = _judges_with_even_verdicts(data, NEAR_HALF_TOLERANCE)
    return even_judges[0] if len(even_judges) == 1 else None


def verdict_strata(data: Dataset, judge: int) -> Ints:
    """Each item's stratum in a draw by one judge's verdicts, within each agent or pair."""
    stratum = data.verdicts.outcome.sampling_strata(data.verdicts.score[judge])
    if not data.items.pairwise and labelled_on_same_tasks(data):
        stratum = _task_verdict_patterns(data, judge, stratum)
    return cross_groups(data.items.series, stratum)


def _task_verdict_patterns(data: Dataset, judge: int, stratum: Ints) -> Ints:
    """Where whole tasks were drawn, stratify them by the least balanced agents' verdicts."""
    items, task = data.items, data.items.task.codes
    imbalance = np.zeros(len(data.agents))
    for each in data.per_class:
        imbalance = np.fmax(imbalance, _standardised_differences(data, each.verdicts.score[judge]))
    pattern = np.zeros(len(items.task.names), np.intp)
    for agent in np.argsort(-imbalance, kind="stable")[:N_STRATIFYING_AGENTS].tolist():
        own = items.for_agent(agent)
        typical = mean_by(task[own], stratum[own].astype(float), len(pattern))
        pattern = pattern * (stratum.max() + 1) + np.nan_to_num(typical).round().astype(np.intp)
    by_item: Ints = pattern[task]
    return by_item


def _standardised_differences(data: Dataset, values: Floats) -> Floats:
    """By agent, how many standard deviations the labelled items' mean lies from that of all."""
    agent, n_agents = data.items.agent.codes, len(data.agents)
    deviation = values - mean_by(agent, values)[agent]
    difference = mean_by(agent[data.labelled], deviation[data.labelled], n_agents)
    return divide(np.abs(difference), np.sqrt(mean_by(agent, deviation**2, n_agents)), 0)


# Patterns in the labels


def labelled_on_same_tasks(data: Dataset) -> bool:
    """Whether two or more agents are labelled, and on the same tasks."""
    labelled = data.labelled
    if not labelled.any():
        return False
    agent, task = data.items.agent.codes, data.items.task.codes
    n_tasks = len(data.items.task.names)

    def agents_per_task(among: Bools) -> Ints:
        agent_tasks = unique_inverse(agent[among] * n_tasks + task[among])[0]
        return np.bincount(agent_tasks % n_tasks, minlength=n_tasks)

    n_labelled = agents_per_task(labelled)
    agent_has_labels = np.bincount(agent[labelled], minlength=len(data.agents)) > 0
    n_eligible = agents_per_task((n_labelled > 0)[task] & agent_has_labels[agent])
    is_shared = (n_labelled > 1) & (n_labelled >= SHARED_TASKS_SHARE * n_eligible)
    return bool(is_shared[task[labelled]].mean() >= SHARED_TASKS_SHARE)


def _has_even_labels(data: Dataset) -> bool:
    return data.labels.outcome.binary and _is_even(data, data.labels.merged)


def _judges_with_even_verdicts(data: Dataset, tolerance: float = 0.0) -> list[int]:
    """The judges that pass half of every agent's labelled items."""
    if len(data.per_class) > 2:
        return []
    scores = data.per_class[0].verdicts.score
    return [judge for judge, score in enumerate(scores) if _is_even(data, score, tolerance)]


def _is_even(data: Dataset, values: Floats, tolerance: float = 0.0) -> bool:
    """Whether `values` on each agent's labelled items are half passes, to within a share."""
    known = data.labelled & ~np.isnan(values)
    agent = data.items.agent.codes[known]
    n = np.bincount(agent)
    allowed = np.maximum(0.5 * (n % 2), tolerance * n)  # An odd n cannot be halved.
    distance_from_half = np.abs(sum_by(agent, values[known] - 0.5))
    return bool(known.any() and (distance_from_half <= allowed + ROUNDING_ERROR).all())


def _chance_of_even_split(data: Dataset) -> float:
    """The chance that every agent's random labels split evenly. It is highest at a rate of 50%."""
    n = np.bincount(data.items.agent.codes[data.labelled])
    n = n[n > 0]
    at_most_half = scipy.special.bdtr((n + 1) // 2, n, 0.5)
    return max(float(np.prod(2 * at_most_half - 1)), ALPHA)
