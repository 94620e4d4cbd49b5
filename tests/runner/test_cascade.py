"""`run` with a calibration makes the calls that `route` counts, and no others."""

import json
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from benchmarks.mock_server import refuses, says
from tests.helpers import outputs, run, words

ERRS_ON = {"a": 0, "b": 1, "best": None}
"""The last digit of the tasks in base 7 that each judge gets wrong."""
FAMILY = {"a": "meta", "b": "mistral", "best": "google", "x": "ours", "y": "ours"}


def answer(request):
    task, side = map(int, re.search(r"Answer (\d+)/(\d)", request.user).groups())
    model = request.body["model"]
    is_good = (task % 2 == side) == (task % 7 != ERRS_ON[model])
    choices = ("second", "first") if request.user.count("Answer ") > 1 else ("fail", "pass")
    return says(choices[is_good])


def calls(server):
    made = Counter(request.body["model"] for request in server.requests)
    server.requests.clear()
    return made


@pytest.fixture
def pairwise():
    return False


@pytest.fixture
def grade(server, pairwise):
    """Calibrate on some outputs, and return a function that grades 60 others."""
    server.answer = answer
    agents, n = "xy" if pairwise else "x", 84
    table = outputs(n + 60, agents)
    old, new = table[: n * len(agents)], table[n * len(agents) :]
    judges = {name: server.judge(model=name) for name in ERRS_ON}
    family = {name: word for name, word in FAMILY.items() if name in (*judges, *agents)}
    options = {"pairwise": pairwise, "family": family}
    ids = {"agent_a": "x", "agent_b": "y"} if pairwise else {"agent": "x"}
    truth = (["a", "b"] if pairwise else ["pass", "fail"]) * (n // 2)
    labels = pd.DataFrame({"task": old["task"].unique(), **ids, "label": truth})
    cost = {"a": 1, "b": 1, "best": 10}
    calibration = judgecal.calibrate(run(old, judges, **options), labels, max_cost=6, cost=cost)
    assert [len(stage.judges) for stage in calibration.stages] == [2, 3]
    Path("c.json").write_text(json.dumps(calibration.to_dict()))
    calls(server)
    return lambda judge=judges, **more: run(
        new, judge, **options | {"calibration": "c.json"} | more
    )


@pytest.mark.slow
@pytest.mark.parametrize(("pairwise", "batch"), [(False, False), (True, False), (False, True)])
def test_a_cascade_makes_the_calls_that_route_counts(server, grade, pairwise, batch):
    table = grade(output="v.csv", batch=batch)
    made, routed = calls(server), judgecal.route("c.json", "v.csv")
    assert made == {judge: n * (1 + pairwise) for judge, n in routed.summary.calls.items()}
    assert routed.summary.calls["best"] == 18 and routed.summary.n_unscored == 0
    assert table.summary.exit_code == 0 and table.summary.calls == len(table) == made.total()

    assert "judgecal.route(" in words(table.summary) and "sample" not in words(table.summary)
    assert grade(dry_run=True).calls == 0
    assert grade(output="v.csv").equals(table) and not calls(server)
    in_full = judgecal.route("c.json", grade(calibration=None))
    by_task = [each.set_index("task").sort_index() for each in (in_full, routed)]
    assert by_task[0][["verdict", "probability"]].equals(by_task[1][["verdict", "probability"]])


@pytest.mark.slow
def test_a_cascade_resumes_and_keeps_to_one_budget(server, grade):
    price = dict.fromkeys(ERRS_ON, (0, 500))  # A cent for each call.
    plan = grade(dry_run=True, price=price)
    share = judgecal.load("c.json").stages[1].share
    first, *_, last = plan.judges
    assert (first.calls, last.calls) == (60, round(60 * share))
    assert last.typical_cost == pytest.approx(share * first.typical_cost)
    assert last.worst_cost == first.worst_cost and "If all do, there are 180 calls" in words(plan)

    server.answer = lambda r: refuses(401) if r.body["model"] == "best" else answer(r)
    stopped = grade(output="v.csv", price=price)
    n_needed = (stopped["judge"] == "best").sum()
    assert stopped.summary.stopped and stopped.summary.unscored == {"not_asked": n_needed}
    assert grade(dry_run=True).calls == n_needed
    calls(server)
    server.answer = answer
    assert grade(output="v.csv").summary.exit_code == 0
    assert calls(server) == {"best": n_needed}

    worst = last.worst_cost / 60
    capped = grade(store="other.sqlite", price=price, max_cost=1.225 + worst).summary
    assert "max_cost" in capped.stopped and calls(server)["best"] == 3


@pytest.mark.slow
def test_other_judges_are_refused_before_any_call(server, grade):
    for changes, error in [
        ({"judge": (), "family": None}, "Give at least one"),
        (
            {"judge": [server.judge(model="a"), server.judge(model="b")], "family": None},
            "needs the judge 'best'",
        ),
        ({"rubric": "task-success"}, "has changed since the calibration"),
        ({"settings": {"temperature": 1}}, "has changed since the calibration"),
        ({"rubric": ["helpfulness", "task-success"]}, "for one criterion"),
        ({"family": {"a": "meta", "b": "mistral", "best": "google", "x": "google"}}, "own family"),
    ]:
        with pytest.raises(judgecal.InputError, match=error):
            grade(**changes)
    assert not calls(server)
    allowed = grade(family={"best": "google", "x": "google"}, allow_same_family=True)
    assert "best is of the same family as x" in words(allowed.summary)


@pytest.mark.slow
def test_functions_that_give_scores_are_asked_afresh_only_where_needed():
    asked = Counter()

    def cheap(prompt):
        asked["cheap"] += 1
        task = int(prompt["task"][1:])
        return 3 if task % 5 == 0 else 1 + 4 * (task % 2)

    def best(prompt):
        asked["best"] += 1
        return 1 + 4 * (int(prompt["task"][1:]) % 2)

    table, options = outputs(100), {"judge": [cheap, best], "scale": "1-5"}
    labels = table[["task", "agent"]].assign(label=["fail", "pass"] * 50)
    calibration = judgecal.calibrate(
        run(table, **options), labels, pass_at=4, max_cost=5, cost={"cheap": 1, "best": 10}
    )
    for _ in range(2):
        asked.clear()
        verdicts = run(table, **options, calibration=calibration, output="v.csv")
        assert asked == judgecal.route(calibration, verdicts).summary.calls
        assert asked == {"cheap": 100, "best": 20}
