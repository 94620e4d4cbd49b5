"""Retries, stops, keys and cost."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web

import judgecal
from benchmarks.mock_server import CUT, completion, refuses, says
from tests.helpers import checked, outputs, run, words

KEY = "dummy-key-0123456789"


def then_passes(*answers):
    waiting = list(answers)
    return lambda _: waiting.pop(0) if waiting else says("pass")


@pytest.mark.slow
def test_the_request_asks_for_structured_output_and_sets_no_temperature(server, protocol):
    run(outputs(1), server.judge(protocol))
    [request] = server.requests
    assert "temperature" not in request.body
    shape = request.body.get("response_format") or request.body["output_config"]["format"]
    assert shape.get("json_schema", shape)["schema"]["required"] == ["explanation", "verdict"]


def test_a_refused_setting_stops_the_run_and_is_named(server, protocol):
    server.answer = lambda _: refuses(400, "`temperature` is not supported")
    verdicts = run(outputs(50), server.judge(protocol), settings={"temperature": 0}, concurrency=2)
    assert "refuses the setting temperature" in verdicts.summary.stopped
    assert len(server.requests) <= 2


def test_retry_after_is_obeyed(server, protocol):
    server.answer = then_passes(refuses(429, headers={"retry-after": "0.3"}))
    assert run(outputs(1), server.judge(protocol))["verdict"].tolist() == ["pass"]
    assert server.requests[1].time - server.requests[0].time >= 0.3


def test_gateway_pages_and_cut_connections_are_retried(server, protocol):
    pages = [
        web.Response(text="<html>", status=code, content_type="text/html") for code in (200, 502)
    ]
    server.answer = then_passes(*pages, {}, {"error": {"code": 503}}, CUT, refuses(529))
    assert run(outputs(1), server.judge(protocol))["verdict"].tolist() == ["pass"]


def test_429s_lower_the_concurrency(server):
    async def four_at_once(_):
        return refuses(429) if server.in_flight > 4 else await asyncio.sleep(0.02, says("pass"))

    server.answer = four_at_once
    assert (run(outputs(200), server.judge(), concurrency=64)["verdict"] == "pass").all()
    assert len(server.requests) < 450


@pytest.mark.slow
@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 401},
        {"status": 429, "code": "insufficient_quota"},
        {"status": 429, "details": {"error_code": "enforced_spend_limit_reached"}},
    ],
)
def test_no_key_or_no_money_stops_keeps_the_work_and_resumes(server, protocol, refusal, cli):
    server.answer = lambda _: says("pass") if len(server.requests) <= 10 else refuses(**refusal)
    outputs(100).to_csv("o.csv", index=False)
    command = ["run", "o.csv", "--rubric", "helpfulness", "--judge", server.judge(protocol)]
    command += ["-o", "v.csv", "--concurrency", 4]
    assert "Run it again" in words(cli(*command, code=1).stdout)
    assert len(server.requests) <= 14
    server.answer = lambda _: says("pass")
    assert json.loads(cli(*command, "--json", "-").stdout)["calls"] == 90


def test_a_server_that_always_fails_gives_no_rate_and_is_left_alone(server, cli):
    server.answer = lambda _: refuses(500)
    outputs(200).to_csv("o.csv", index=False)
    command = ["run", "o.csv", "--rubric", "helpfulness", "--judge", server.judge(), "-o", "v.csv"]
    assert "%" not in cli(*command, "--retries", 1, code=1).stdout
    assert len(server.requests) < 100
    assert judgecal.audit("v.csv").judges[0].agents[0].n_unscored == 200


def test_a_stopped_run_with_no_verdict_keeps_an_earlier_table(server):
    Path("v.csv").write_text("earlier")
    server.answer = lambda _: refuses(401)
    run(outputs(), server.judge(), output="v.csv", force=True)
    assert Path("v.csv").read_text() == "earlier"


@pytest.fixture
def secrets(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "dummy-secret")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "Authorization: Bearer dummy-secret\nX-Team: dummy-secret")
    monkeypatch.setenv("MINE", KEY)


@pytest.mark.parametrize(("key_env", "sent"), [(None, None), ("MINE", f"Bearer {KEY}")])
def test_a_url_gets_nothing_from_the_environment_unless_named(
    server, protocol, secrets, key_env, sent
):
    run(outputs(1), server.judge(protocol), key_env=key_env)
    [request] = server.requests
    assert "dummy-secret" not in str(request.headers)
    assert request.headers.get("authorization") == sent


def test_a_hosted_judge_gets_its_key(server, protocol, monkeypatch):
    monkeypatch.setenv(f"{protocol.upper()}_API_KEY", KEY)
    run(outputs(1), f"{protocol}:mock")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_key_that_the_server_quotes_reaches_no_file(server, secrets):
    server.answer = then_passes(says("pass", KEY), refuses(400, KEY), refuses(401, KEY))
    verdicts = run(outputs(), server.judge(), key_env="MINE", output="v.csv", concurrency=1)
    assert KEY not in str(verdicts.summary.to_dict())
    assert not any(KEY.encode() in path.read_bytes() for path in Path().iterdir())


def test_a_redirect_is_not_followed(server):
    server.answer = lambda _: web.Response(
        status=307, headers={"location": server.url + "/v1/messages"}
    )
    assert "Redirects" in run(outputs(1), server.judge()).summary.stopped
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"judge": "openai:mock"}, "Set OPENAI_API_KEY"),
        ({"judge": "anthropic:mock"}, "Set ANTHROPIC_API_KEY"),
        ({"judge": "gpt-6"}, "Write openai:MODEL"),
        ({"judge": "openai:m@localhost:1/v1"}, "must start with http"),
        ({"judge": "openai:m@http://me:pw@127.0.0.1:1"}, "could leak a key"),
        ({"key_env": "UNSET"}, "UNSET is not set"),
        ({"key_env": KEY}, "name of an environment variable, not the key"),
        ({"rubric": "correctness"}, "no 'reference' column"),
        ({"rubric": "corectness"}, "one of checklist-item, correctness"),
        ({"rubric": {"name": "x", "question": "y"}}, "'checks' is a required"),
        ({"rubric": {"name": "x", "question": "y", "checks": ["z"]}}, "no 'pass_if'"),
        ({"max_cost": 1}, "`price=.IN, OUT.`"),
        ({"pairwise": True}, "no pair to grade"),
        ({"output": "v.txt"}, "End it in .csv"),
    ],
)
def test_bad_set_up_stops_before_any_call(server, options, message):
    with pytest.raises(judgecal.InputError, match=message):
        run(outputs(), **{"judge": server.judge(), **options})
    assert not server.requests


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nname: b\n", "'name' is given twice"),
        ("name: a\nquestion: b: c\n", "line 2"),
        ("name: a\nquestion: b\ncheks: [c]\n", "keys allowed here are"),
        ("a: &x [1]\nb: *x\n", "aliases"),
        ("", "is not a rubric, which is YAML"),
    ],
)
def test_a_bad_rubric_file_names_the_fix(text, message):
    Path("r.yaml").write_text(text)
    with pytest.raises(judgecal.InputError, match=message):
        run(outputs(), str.upper, rubric="r.yaml")


def test_a_dry_run_prices_the_calls_and_makes_none(server):
    plan, half = (
        checked(run(outputs(40), "anthropic:claude-haiku-5-5", dry_run=True, batch=batch))
        for batch in (False, True)
    )
    assert plan.calls == 40
    assert "Answer 0/0." in repr(plan)
    # Listed at $0.10 and $0.50 a million tokens.
    expected = 40 * (len(plan.prompt) / 4 * 0.1 + 300 * 0.5) / 1e6
    assert plan.judges[0].typical_cost == pytest.approx(expected, rel=0.01)
    assert half.judges[0].typical_cost == pytest.approx(expected / 2, rel=0.01)
    assert not server.requests
    assert not list(Path().iterdir())


@pytest.mark.parametrize("batch", [False, True])
def test_max_cost_stops_in_time(server, batch):
    server.answer = lambda _: completion("openai", says("pass"), tokens=(300, 1000))
    options = {"max_cost": 0.1, "price": (1, 10), "max_tokens": 1000, "concurrency": 64}
    summary = run(outputs(100), server.judge(), batch=batch, **options).summary.to_dict()
    assert "`max_cost`" in summary["stopped"]
    assert summary["cost"] == pytest.approx(len(server.requests) * 0.0103 / (1 + batch))
    assert 0.08 < summary["cost"] <= 0.1


def test_outputs_that_always_fail_do_not_block_a_resumed_run(server):
    server.answer = lambda r: refuses(400) if int(r.user.split()[2][:-1]) % 2 else says("pass")
    run(outputs(100)[:60], server.judge(), concurrency=1)
    assert (run(outputs(100), server.judge(), concurrency=1)["verdict"] == "pass").sum() == 50


def test_a_batch_reads_replies_as_a_live_run_does(server):
    server.answer = lambda _: f"Here it is.\n```json\n{says('pass')}\n```"
    assert run(outputs(1), server.judge(), batch=True)["verdict"][0] == "pass"


def test_labels_for_a_text_other_than_the_one_run_are_stale():
    verdicts = run(outputs(), lambda _: "pass")
    labels = outputs().assign(label="pass", output=["Answer 0/0.", "Edited.", "Answer 2/0."])
    assert judgecal.audit(verdicts, labels).n_labelled == 2
