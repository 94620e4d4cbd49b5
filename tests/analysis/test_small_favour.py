"""A favour that is shown to be within `max_favour` never makes a judge tilted."""

import judgecal
from tests.helpers import graded


def test_a_small_favour_leaves_an_unproven_judge_unproven():
    table = graded(
        a={"pp": 2700, "fp": 300, "pf": 300, "ff": 2700},
        b={"pp": 2790, "fp": 210, "pf": 390, "ff": 2610},
    )
    [judge] = judgecal.audit(table).judges
    assert (judge.status, judge.gaps[0].favours) == ("trusted", "b")
    assert judgecal.audit(table, min_s_minus_f=0.8).judges[0].status == "unproven"
    assert judgecal.audit(table, max_favour=0.01).judges[0].status == "tilted"


def test_a_small_favour_does_not_promise_that_a_few_labels_will_settle_the_status():
    """s − f is 0.80, so only very many labels could show that it is above 0.795."""
    a = {"pp": 2700, "fp": 300, "pf": 300, "ff": 2700}
    b = {"pp": 2790, "fp": 210, "pf": 390, "ff": 2610}
    [judge] = judgecal.audit(graded(a=a, b=b), min_s_minus_f=0.795).judges
    assert (judge.status, judge.gaps[0].favours) == ("unproven", "b")
    assert judge.more_outputs > 50_000
