"""A judge that was asked only about some outputs, as the last judge of a cascade is."""

import numpy as np
import pandas as pd
import pytest

import judgecal

N_TASKS = 600


def cascade_table(last_error_rate: float) -> pd.DataFrame:
    """`first` grades everything, and `arbiter` only the fifth of the outputs that are hard."""
    rng = np.random.default_rng(0)
    truth, is_hard = rng.random(N_TASKS) < 0.6, np.arange(N_TASKS) % 5 == 0

    def rows(judge: str, error_rate: float | np.ndarray) -> pd.DataFrame:
        verdict = truth ^ (rng.random(N_TASKS) < error_rate)
        grades = {"verdict": verdict, "label": truth}
        words = {name: np.where(each, "pass", "fail") for name, each in grades.items()}
        return pd.DataFrame({"task": range(N_TASKS), "judge": judge, **words})

    first = rows("first", np.where(is_hard, 0.45, 0.01))
    return pd.concat([first, rows("arbiter", last_error_rate)[is_hard]], ignore_index=True)


def by_name(audit):
    return {judge.judge: judge for judge in audit.judges}


def test_skipped_calls_are_not_misses():
    audit = judgecal.audit(cascade_table(0.05))
    comparison = audit.side_by_side
    [arbiter] = comparison.others
    assert (comparison.recommended, arbiter.shown_worse) == ("first", None)
    assert arbiter.agreement.value is None
    assert comparison.changes is None
    text = " ".join(audit.to_text(details=True).split())
    assert "It has no row for 80% of the labelled outputs" in text
    assert "Not compared, for lack of verdicts: arbiter." in text
    assert "worse" not in text


@pytest.mark.parametrize("judge", [None, "arbiter"])
def test_a_judge_is_not_weak_for_its_errors_on_the_hard_outputs_alone(judge):
    arbiter = by_name(judgecal.audit(cascade_table(0.4), judge=judge))["arbiter"]
    assert arbiter.agents[0].s_minus_f.below(0.5)
    assert [reason.code for reason in arbiter.reasons] == ["graded_subset"]
    assert (arbiter.status, arbiter.next_step) == ("unproven", "remove_barrier")


def test_failed_calls_are_still_misses():
    table = cascade_table(0.05)
    failed = table[(table["judge"] == "first") & (table["task"] % 5 > 0)]
    audit = judgecal.audit(pd.concat([table, failed.assign(judge="arbiter", verdict="")]))
    assert audit.side_by_side.others[0].shown_worse
    assert by_name(audit)["arbiter"].barrier.code == "too_many_unscored"


def test_a_judge_that_graded_only_the_labelled_outputs_is_compared():
    table = cascade_table(0.05)
    table["label"] = table["label"].where(table["task"] % 5 == 0, "")
    comparison = judgecal.audit(table, labels_drawn="random").side_by_side
    assert (comparison.recommended, comparison.others[0].shown_worse) == ("arbiter", True)


def test_a_gate_does_not_fail_a_judge_on_the_hard_outputs_alone():
    rules = {"judge": {"min_agreement": "85%"}}
    policy = {"version": 1, "event": "A wrong answer.", "judge": "arbiter", "rules": rules}
    assert judgecal.gate(policy, cascade_table(0.4)).decision == "undecided"
