"""The test that every interval must pass in simulation: it covers, and it is not too wide."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

GOOD_COVERAGE, BAD_COVERAGE = 0.93, 0.90
ACCEPT, REJECT = math.log(20), -math.log(200)
"""Coverage of 90% passes at most once in 20 times, and 93% fails at most once in 200."""
LOG_LIKELIHOOD_RATIO = {
    True: math.log(GOOD_COVERAGE / BAD_COVERAGE),
    False: math.log((1 - GOOD_COVERAGE) / (1 - BAD_COVERAGE)),
}
MAX_DRAWS = 20_000


@dataclass(frozen=True)
class IntervalCheck:
    """One simulated interval. It is true if it held the truth."""

    covered: bool
    width: float | None
    """`None` if there was no interval. For a one-sided limit, its distance from the truth."""

    def __bool__(self):
        return bool(self.covered)


def holds(estimate, truth):
    """Whether an `Estimate` has an interval that contains the truth."""
    return estimate.low is not None and estimate.low <= truth <= estimate.high


def check_interval(estimate, truth):
    """What `assert_covers` needs to know of an `Estimate`."""
    return IntervalCheck(holds(estimate, truth), None if estimate.low is None else estimate.width)


def assert_covers(trial, seed=0, *, max_width=None):
    """Test each interval of a trial for coverage, and for its mean width.

    Coverage is judged by Wald's sequential test of 93% against 90%. Draws go on until every
    interval is settled, which takes a few hundred for one that covers 95%.

    Args:
        trial: Takes a random generator, and returns an `IntervalCheck` by name. A claim that
            has no width may be a plain truth value.
        seed: Of the generator.
        max_width: The ceiling on mean width: one number, or one for each name. Set it about a
            tenth above the width that the method gives, which a failure prints.
    """
    rng = np.random.default_rng(seed)
    evidence, draws, misses, widths = Counter(), Counter(), Counter(), defaultdict(list)
    for _ in range(MAX_DRAWS):
        for name, check in trial(rng).items():
            if isinstance(check, IntervalCheck) and check.width is not None:
                widths[name].append(check.width)
            if evidence[name] < ACCEPT:
                evidence[name] += LOG_LIKELIHOOD_RATIO[bool(check)]
                draws[name] += 1
                misses[name] += not check
                assert evidence[name] > REJECT, f"{name} missed {misses[name]} of {draws[name]}"
        if evidence and min(evidence.values()) >= ACCEPT:
            break
    else:
        raise AssertionError(f"not settled after {MAX_DRAWS} draws: {evidence}")
    if max_width is not None:
        _assert_narrow(widths, max_width)


def _assert_narrow(widths, max_width):
    assert widths, "max_width needs a trial that returns IntervalChecks"
    means = {name: round(float(np.mean(each)), 4) for name, each in widths.items()}
    ceilings = max_width if isinstance(max_width, Mapping) else dict.fromkeys(means, max_width)
    too_wide = [name for name, mean in means.items() if mean > ceilings[name]]
    assert not too_wide, f"{too_wide} too wide; the mean widths are {means}"
