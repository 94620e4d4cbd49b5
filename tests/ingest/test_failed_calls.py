"""A stated verdict stands unless a call clearly failed, and logs are read as they mean."""

import json
from pathlib import Path

import pandas as pd
import pytest

import judgecal
from tests.helpers import outputs, run_own

CRITICISMS = [
    "Error: the total is off by ten.",
    "Timeout: the solution loops for ever",
    "JSON error: a closing brace is missing.",
    "Exception: the code divides by zero.",
    "Error handling is poor",
]
FAILURES = [
    "judge_error: 429",
    "ERROR",
    "API error: 500",
    "Error code: 429 - {'error': {'message': 'Slow down.'}}",
    "Error: Connection error.",
    "openai.RateLimitError: slow down",
]
DOUBTFUL = {
    "Timeout": "Timeout",
    "Error: list index out of range": "Error",
    "Error: The server had a problem with the request.": "Error",
    "KeyError: 'choices'": "KeyError",
    "TypeError: a string is required": "TypeError",
    "Error: Evaluation failed.": "Error",
    "Request timed out.": "Request timed out",
    "Rate limit exceeded": "Rate limit exceeded",
    "Error: The response was filtered under the content management policy.": "Error",
    "Failed to parse": "Failed to parse",
}
LAYOUTS = {
    "explanation": lambda verdict, reason: {"verdict": verdict, "explanation": reason},
    "reasoning": lambda verdict, reason: {"judge": verdict, "judge_reasoning": reason},
    "text": lambda verdict, reason: {"judge": f"Verdict: {verdict}\nReason: {reason}"},
    "json": lambda verdict, reason: {"judge": json.dumps({"verdict": verdict, "reason": reason})},
}
each_layout = pytest.mark.parametrize("layout", LAYOUTS)


def table(layout, reason):
    """Fifteen passes and five fails, all as people graded them. One fail has this reason."""
    rows = [("fail", reason)] + [("fail", "It is wrong.")] * 4 + [("pass", "It is right.")] * 15
    return pd.DataFrame(
        {"id": i, **LAYOUTS[layout](*row), "label": row[0]} for i, row in enumerate(rows)
    )


def n_scored(verdicts, **options):
    [agent] = judgecal.audit(verdicts, **options).judges[0].agents
    return agent.n_judged


def test_fails_whose_reasons_start_with_error_are_verdicts():
    graded = table("explanation", "")
    graded.loc[:4, "explanation"] = CRITICISMS
    [judge] = judgecal.audit(graded).judges
    assert (judge.counts.agree, judge.counts.n, judge.agents[0].measured.value) == (20, 20, 0.75)


@each_layout
def test_a_criticism_stands_and_a_clear_failure_is_unscored(layout):
    assert [n_scored(table(layout, reason)) for reason in CRITICISMS] == [20] * len(CRITICISMS)
    assert [n_scored(table(layout, reason)) for reason in FAILURES] == [19] * len(FAILURES)


@each_layout
def test_a_doubtful_reason_is_asked_about(layout):
    for reason, heading in DOUBTFUL.items():
        with pytest.raises(judgecal.AmbiguousError) as asked:
            n_scored(table(layout, reason))
        assert asked.value.choices[0] == {"value": {f"reason:{heading}": "verdict"}}
    assert [n_scored(table(layout, reason), **each) for each in asked.value.choices] == [20, 19]


def test_the_answer_is_a_flag_and_is_checked(cli):
    table("explanation", "Timeout").to_csv("v.csv", index=False)
    assert "--value reason:Timeout=none" in cli("audit", "v.csv", code=2).output
    assert (
        "no verdict or label says"
        not in cli("audit", "v.csv", "--value", "reason:Timeout=none").output
    )
    assert "verdict or none" in cli("audit", "v.csv", "--value", "reason:Timeout=x", code=2).output


def test_an_error_field_may_be_about_the_output():
    def reply(error):
        return json.dumps({"verdict": "fail", "error": error})

    graded = table("json", "")
    graded.loc[:2, "judge"] = list(map(reply, ["none", "The total is off.", "timed out"]))
    assert n_scored(graded) == 19


def test_a_run_keeps_a_criticism_and_its_audit_asks_about_a_doubt():
    reasons = [CRITICISMS[0], FAILURES[0], "Timeout"]

    def judge(prompt):
        return {"verdict": "fail", "reason": reasons[int(prompt["task"][1:])]}

    verdicts = run_own(outputs(3), judge)
    assert verdicts["verdict"].fillna("none").tolist() == ["fail", "none", "fail"]
    with pytest.raises(judgecal.AmbiguousError, match="Timeout"):
        judgecal.audit(verdicts)


def test_a_grade_in_the_reasoning_is_not_the_verdict():
    graded = table("text", "")
    graded.loc[0, "judge"] = "Verdict: pass\n</think>\nIt is wrong."
    graded.loc[1, "judge"] = "<think>Verdict: pass\n</think>\nVerdict: fail"
    counts = judgecal.audit(graded).judges[0].counts
    assert (counts.agree, counts.n) == (19, 19)


def promptfoo_verdicts(parts, **assertion):
    assertion = {"type": "llm-rubric", "weight": 0, **assertion}
    results = [
        {
            "provider": {"id": "bot"},
            "vars": {"id": i},
            "testCase": {"assert": [assertion]},
            "gradingResult": {"componentResults": [{"pass": True, "assertion": assertion, **part}]},
        }
        for i, part in enumerate(parts)
    ]
    Path("log.json").write_text(json.dumps({"results": {"results": results}}))
    return judgecal.import_logs("log.json")["verdict"].fillna("").tolist()


@pytest.mark.parametrize(
    ("scores", "assertion", "expected"),
    [
        ([1, 0, 1], {}, ["pass", "fail", "pass"]),
        ([0.9, 0.7, 0.6], {"threshold": 0.7}, ["pass", "pass", "fail"]),
        ([5, 1], {"threshold": 3}, ["pass", "fail"]),
        ([1, 0.4, 0], {}, [1, 0.4, 0]),
        ([1, 0], {"type": "latency", "threshold": 500}, ["pass", "fail"]),
        ([1, None], {}, ["pass", ""]),
        ([1, 0], {"weight": 2}, ["pass", "pass"]),
    ],
)
def test_promptfoo_at_weight_0_is_read_by_its_score(scores, assertion, expected):
    assert promptfoo_verdicts([{"score": score} for score in scores], **assertion) == expected


def test_a_promptfoo_grader_can_fail_at_weight_0():
    parts = [
        {"score": 0, "reason": "API error: the call has no path.", "tokensUsed": {"total": 9}},
        {"score": 0, "reason": "Request timed out after 300 ms"},
        {"score": 0, "reason": "Oops", "assertion": None},
    ]
    assert promptfoo_verdicts(parts) == ["fail", "", ""]


@pytest.mark.parametrize(
    ("metas", "missing"),
    [
        ([{"limit": 1, "cursor": "abc"}], "cursor"),
        ([{"cursor": "abc"}, {"cursor": "def"}], "cursor"),
        ([{"cursor": "abc"}, {"limit": 1}], None),
        ([{"cursor": None}], None),
        ([{"page": 1, "totalPages": 3}, {"page": 3, "totalPages": 3}], "page 2 of 3"),
        ([{"page": 2, "total_pages": 2}], "page 1 of 2"),
        ([{"page": 1, "totalPages": 2}, {"page": 2, "totalPages": 2}], None),
    ],
)
def test_langfuse_pages_must_be_complete(metas, missing):
    Path("pages").mkdir()
    for i, meta in enumerate(metas):
        score = {"id": i, "name": "good", "source": "EVAL", "dataType": "BOOLEAN", "value": True}
        page = {"data": [score | {"subject": {"kind": "trace", "id": f"t{i}"}}], "meta": meta}
        Path(f"pages/{i}.json").write_text(json.dumps(page))
    if missing:
        with pytest.raises(judgecal.InputError, match=missing):
            judgecal.audit("pages")
    else:
        assert judgecal.audit("pages").n_tasks == len(metas)
