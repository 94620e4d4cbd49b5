"""Tests for distribution shift between a calibration's verdicts and a new batch.

The test compares the means of the first stage's features, each scaled to a range of 1, for each
agent and for all together. Any shift voids the guarantee on agreement that `route` gives. `correct`
measures a change in the pass rate, so only a shift that such a change cannot explain stops it.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import scipy

from judgecal.analysis.calibrate import model
from judgecal.data.outcomes.base import Outcome
from judgecal.results.calibration import Calibration, VerdictProfile
from judgecal.stats.arrays import Bools, Floats, kish_size

MAX_SHIFT, MAX_SHIFT_Z = 0.1, 3
"""A mean has shifted if it has moved by this much, beyond so many standard errors."""
MAX_LOG_ODDS_RATIO = 8
"""The largest change in the log odds of a pass that is tried as the cause of a shift."""
PROFILE_DIGITS = 4


def verdict_profile(
    features: model.Features, judges: Sequence[str], outputs: Bools, outcome: Outcome
) -> VerdictProfile | None:
    """The judges' mean features on some outputs, if any of them was scored."""
    values = _scaled_features(features, judges, outcome)[outputs]
    values = values[~np.isnan(values).any(axis=1)]
    if not len(values):
        return None
    means = values.mean(axis=0).reshape(-1, model.n_grades(outcome))
    if outcome.n_outputs == 2:  # The model treats both sides of a pair alike.
        means = (means + means[:, ::-1]) / 2
    return VerdictProfile(len(values), tuple(means.ravel().round(PROFILE_DIGITS).tolist()))


def has_shifted(
    calibration: Calibration, features: model.Features, outputs: Mapping[str, Bools]
) -> bool:
    """Whether the verdicts have shifted on the agents whose `outputs` are given."""
    judges, outcome = calibration.stages[0].judges, calibration.outcome
    return _profiles_differ(
        calibration, outputs, lambda own, _: verdict_profile(features, judges, own, outcome)
    )


def has_shifted_beyond_pass_rate(
    calibration: Calibration, features: model.Features, outputs: Mapping[str, Bools]
) -> bool:
    """For pass/fail, whether they have shifted in a way that no change of pass rate explains.

    Under label shift, the odds of a pass change by a ratio r, and the verdicts on passes and on
    fails stay as they were. The density of verdicts whose probability of a pass was p is then
    multiplied by r·p + 1 − p (Saerens, Latinne and Decaestecker, 2002). Dividing by that, with the
    best r for each agent, must restore the calibration's means. One pass/fail verdict has a single
    mean, so for it this only tests that the judge's rate lies between f and s.
    """
    first_stage = calibration.stages[0]
    values = _scaled_features(features, first_stage.judges, calibration.outcome)
    pass_probability = model.stage_probabilities(first_stage, features) @ [0, 0.5, 1]

    def reweighted_profile(own: Bools, saved: VerdictProfile) -> VerdictProfile | None:
        scored = own & ~np.isnan(pass_probability)
        if not scored.any():
            return None
        return _closest_profile(values[scored], pass_probability[scored], saved)

    return _profiles_differ(calibration, outputs, reweighted_profile)


def _scaled_features(features: model.Features, judges: Sequence[str], outcome: Outcome) -> Floats:
    width, columns = model.n_grades(outcome), []
    for judge in judges:
        columns += [features[judge][:, :width], features[judge][:, width:] / model.SIGNAL_SPAN]
    return np.hstack(columns)


def _closest_profile(values: Floats, p: Floats, saved: VerdictProfile) -> VerdictProfile:
    """The means under the change of pass rate that brings them closest to the saved ones."""

    def weights(log_ratio: float) -> Floats:
        weight: Floats = 1 / (np.exp(log_ratio) * p + 1 - p)
        return weight / float(weight.sum())

    best = scipy.optimize.minimize_scalar(
        lambda log_ratio: np.linalg.norm(weights(log_ratio) @ values - saved.means),
        bounds=(-MAX_LOG_ODDS_RATIO, MAX_LOG_ODDS_RATIO),
    )
    weight = weights(best.x)
    return VerdictProfile(round(kish_size(weight)), tuple((weight @ values).tolist()))


def _profiles_differ(
    calibration: Calibration,
    outputs: Mapping[str, Bools],
    new_profile: Callable[[Bools, VerdictProfile], VerdictProfile | None],
) -> bool:
    """Whether a mean differs from the calibration's, on one agent or on all together."""
    profiles = []
    for agent in calibration.agents:
        if agent.profile and agent.agent in outputs:
            new = new_profile(outputs[agent.agent], agent.profile)
            profiles += [(agent.profile, new)] if new else []
    if not profiles:
        return False
    change: Floats = np.array([np.subtract(new.means, saved.means) for saved, new in profiles])
    # A quarter is the largest variance of a value that has a range of 1.
    variance = np.array([(1 / saved.n + 1 / new.n) / 4 for saved, new in profiles])
    weight = np.array([new.n for _, new in profiles]) / sum(new.n for _, new in profiles)
    largest = np.abs(np.vstack([change, weight @ change])).max(axis=1)
    error = np.sqrt(np.append(variance, weight**2 @ variance))
    return bool((largest > MAX_SHIFT + MAX_SHIFT_Z * error).any())
