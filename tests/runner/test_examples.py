"""Labelled examples in a rubric's prompt."""

import re

import numpy as np
import pandas as pd
import pytest

import judgecal
from benchmarks.mock_server import says
from tests.helpers import codes, outputs, run, words

N = 40
SORTING = {
    "name": "x",
    "question": "y",
    "checks": ["z"],
    "categories": ["wrong", "right", "partly"],
}
TABLE = outputs(N).assign(cluster=np.arange(N) // 2)
LABELS = TABLE[["task"]].assign(
    label=["fail" if i % 4 == 0 else "pass" for i in range(N)],
    note=[f"Note {i}." for i in range(N)],
)


def graded_and_taught(request):
    *taught, graded = map(int, re.findall(r"Answer (\d+)/", request.user))
    return graded, taught


def test_mostly_past_mistakes_with_their_notes_and_never_from_the_same_cluster(server):
    before = run(TABLE, server.judge())
    server.requests.clear()
    after = run(TABLE, server.judge(), examples=LABELS)
    assert "8 examples, 6 of which a judge got wrong before" in words(after.summary)
    every = set()
    for request in server.requests:
        graded, taught = graded_and_taught(request)
        assert graded // 2 not in [i // 2 for i in taught]
        assert all(f"Note {i}." in request.user for i in taught)
        assert request.user.count("\nfail\n") == sum(i % 4 == 0 for i in taught)
        every |= set(taught)
    assert set(after.query("used_as_example == 'yes'")["task"]) == {f"t{i}" for i in every}
    assert (len(every), after["fingerprint"].nunique()) == (8, 1)

    audit = judgecal.audit({"before": before, "after": after}, LABELS)
    assert (audit.judge("before").counts.n, audit.judge("after").counts.n) == (N, N - 8)
    assert (audit.side_by_side.n_labelled, "examples" in codes(audit)) == (N - 8, True)
    run(TABLE, server.judge(), examples=LABELS)
    assert len(server.requests) == N


def test_mistakes_may_come_from_verdicts_beside_the_labels(server):
    labels = LABELS.assign(judge_verdict="pass", reason="The judge's own.")
    plan = run(TABLE, server.judge(), examples=labels, n_examples=4, dry_run=True)
    assert "4 examples, 3 of which" in words(plan)
    assert "The judge's own." not in plan.prompt


@pytest.mark.slow
@pytest.mark.parametrize("how", ["column", "share", "sheet"])
def test_no_held_out_text_reaches_a_prompt(server, how):
    labels, options = LABELS, {"holdout": "50%"} if how == "share" else {}
    plain = run(TABLE, server.judge())
    if how == "column":
        labels = LABELS.assign(split=["holdout", "tune", "tune", "tune"] * (N // 4))
    if how == "sheet":
        labels = judgecal.sample(plain, outputs=TABLE, budget=N, holdout="50%").assign(label="fail")
    wrong = plain.assign(verdict="fail" if how == "column" else "pass")
    labels = labels.assign(label="pass" if how == "column" else "fail")
    held_out = judgecal.audit(wrong, labels, split="holdout", **options).disagreements_frame()
    server.requests.clear()
    run(TABLE, server.judge(), examples=labels, n_examples=100, **options)
    taught = {i // 2 for request in server.requests for i in graded_and_taught(request)[1]}
    assert taught
    assert taught.isdisjoint(int(task[1:]) // 2 for task in held_out["task"])
    assert len(held_out) > 5


def test_examples_do_not_lean_to_the_tasks_that_a_holdout_takes(server):
    table = outputs(200)
    labels = table[["task"]].assign(label="pass")
    verdicts = run(table, server.judge(), examples=labels, n_examples=40)
    audit = judgecal.audit(verdicts, labels, holdout="30%", split="holdout")
    assert 3 < audit.n_labelled - audit.judges[0].counts.n < 22
    assert "held-out labels were among its examples" in audit.judges[0].held_back


def test_a_judge_is_not_trusted_on_the_labels_that_its_examples_came_from():
    table = pd.DataFrame({"task": range(400), "verdict": ["pass", "fail"] * 200})
    table = table.assign(label=table["verdict"], used_as_example=["yes"] * 4 + [""] * 396)
    assert judgecal.audit(table).judges[0].status == "unproven"
    split = table.assign(split=["tune"] * 100 + ["holdout"] * 300)
    assert judgecal.audit(split, split="holdout").judges[0].status == "trusted"


def test_a_pairs_example_names_the_slot_that_won(server):
    server.answer = lambda _: says("tie")
    labels = pd.DataFrame({"task": [f"t{i}" for i in range(9)], "agent_a": "y", "agent_b": "x"})
    run(outputs(9, "xy"), server.judge(), pairwise=True, examples=labels.assign(label="a"))
    shown = re.findall(
        r"(?s)_first-\w+>\nAnswer \d/(\d).*?_right_verdict-\w+>\n(\w+)", server.requests[0].user
    )
    assert set(shown) == {("1", "first"), ("0", "second")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rubric": None, "prompt": "{output}"}, "go into a rubric"),
        ({"scale": "1-5"}, "of the judge's kind"),
        ({"examples": LABELS.assign(split="holdout")}, "can be an example"),
        ({"examples": None, "holdout": 0.3}, "goes with `examples`"),
    ],
)
def test_what_cannot_give_examples(server, options, message):
    with pytest.raises(judgecal.InputError, match=message):
        run(TABLE, server.judge(), **{"examples": LABELS, **options})
    assert not server.requests


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"scale": "1-5"}, ["2", "3", "4"]),
        ({"rubric": SORTING}, ["partly", "right"]),
    ],
)
def test_scores_and_categories(server, options, labels):
    table = LABELS.assign(label=np.resize(labels, N))
    plan = run(TABLE, server.judge(), examples=table, dry_run=True, **options)
    assert set(re.findall(r"<\w+_right_verdict-\w+>\n(\w+)", plan.prompt)) == set(labels)
