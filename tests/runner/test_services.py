"""Servers as they behave, and costs that hold all the same."""

import json
import math

import genai_prices
import pandas as pd
import pytest
from aiohttp import web

import judgecal
from benchmarks.mock_server import completion, refuses, says
from judgecal.runner.providers.server import ServerJudge
from tests.helpers import codes, outputs, run

PASS = says("pass")


def using(**usage):
    return completion("openai", PASS) | {"usage": usage}


def test_a_server_that_refuses_a_schema_is_asked_without(server, protocol):
    def no_schemas(request):
        sent = request.body.keys() & {"response_format", "output_config"}
        return refuses(400, f"{sent.pop()} is unavailable") if sent else PASS

    server.answer = no_schemas
    verdicts = run(outputs(20), server.judge(protocol))
    assert set(verdicts["verdict"]) == {"pass"}
    assert "no_schema" in codes(verdicts.summary)
    batched = run(outputs(21), server.judge(protocol), no_schema=True, batch=True)
    assert set(batched["verdict"]) == {"pass"}


@pytest.mark.parametrize("refused", ["max_tokens", "max_completion_tokens"])
def test_the_limit_is_sent_under_the_name_that_the_server_takes(server, refused):
    def strict(request):
        detail = [{"type": "extra_forbidden", "loc": ["body", refused], "input": request.body}]
        return (
            web.json_response({"detail": detail}, status=422) if refused in request.body else PASS
        )

    server.answer = strict
    assert set(run(outputs(5), server.judge(), max_tokens=77)["verdict"]) == {"pass"}
    assert 77 in server.requests[-1].body.values()
    assert "response_format" in server.requests[-1].body


@pytest.mark.parametrize(
    "refusal",
    [
        {"status": 403, "code": 403, "metadata": {"reasons": ["x"], "flagged_input": "…"}},
        {"status": 400, "message": "Bad input: 'my quota is insufficient_quota'"},
        {"status": 400, "message": "Bad input: 'the temperature today'"},
    ],
)
def test_one_refused_input_does_not_stop_the_run(server, refusal):
    table = outputs(5).assign(output=["insufficient_quota, the temperature today", *"abcd"])
    server.answer = lambda request: refuses(**refusal) if "today" in request.user else PASS
    verdicts = run(table, server.judge(), concurrency=1, settings={"temperature": 0})
    assert verdicts["verdict"].fillna("").tolist() == ["", *["pass"] * 4]


@pytest.mark.parametrize(
    "first",
    [
        lambda: refuses(402, headers={"retry-after": "0"}),
        lambda: completion("openai", PASS, "error"),
    ],
)
def test_passing_failures_of_a_gateway_are_retried(server, first):
    server.answer = lambda _: first() if len(server.requests) == 1 else says("fail")
    assert run(outputs(1), server.judge())["verdict"][0] == "fail"


@pytest.mark.parametrize(
    ("text", "true_count", "verdict"),
    [
        (json.dumps([{"k": i} for i in range(900)], separators=",:"), 4600, ""),
        ("汉字" * 2100, 4300, ""),
        ("汉字" * 9000, 18000, ""),
        ("word " * 1700, 2051, "pass"),
        ("word " * 3600, 4090, "pass"),
    ],
    ids=["json", "chinese", "long chinese", "just that long", "just fits"],
)
def test_a_prompt_that_the_server_cut_is_unscored(server, text, true_count, verdict):
    def like_ollama(request):
        count = true_count + 3 * request.user.count("and so on")
        return completion("openai", PASS, tokens=(count if count <= 4096 else 2051, 20))

    server.answer = like_ollama
    [row] = (
        run(outputs(1).assign(output=text), server.judge())
        .fillna({"verdict": "", "unscored": ""})
        .to_dict("records")
    )
    assert (row["verdict"], row["unscored"][:8]) == (
        verdict,
        "" if verdict else "too_long",
    )


def test_a_batch_over_the_queues_limit_is_split(server):
    server.queue_limit = 6
    assert set(run(outputs(40), server.judge(), batch=True)["verdict"]) == {"pass"}
    assert len(server.requests) == 40
    server.queue_limit = 0
    assert "token limit" in run(outputs(45), server.judge(), batch=True).summary.stopped


def test_results_that_are_gone_are_asked_for_again(server, protocol):
    server.keeps_results = False
    assert "no longer has" in run(outputs(), server.judge(protocol), batch=True)["unscored"][0]
    assert set(run(outputs(), server.judge(protocol))["verdict"]) == {"pass"}


def test_a_batch_that_cannot_be_reached_is_given_up_only_when_asked(server):
    def lose_it(tally):
        server.batches.clear()

    server.hold_batches = True
    run(outputs(), server.judge(), batch=True, on_progress=lose_it)
    assert "`ask_again`" in run(outputs(), server.judge()).summary.stopped
    assert set(run(outputs(), server.judge(), ask_again=True)["verdict"]) == {"pass"}


def test_a_price_is_of_the_judge_that_it_names(server, cli, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    outputs(1).assign(cost=7).to_csv("o.csv", index=False)
    command = ["run", "o.csv", "--rubric", "helpfulness", "--judge", "openai:gpt-6-luna"]
    command += ["--judge", server.judge()]
    for number, price in enumerate([["mock=10", 50], [10, 50]]):
        cli(*command, "--price", *price, "-o", f"{number}.csv", "--store", f"{number}.db")
        table = pd.read_csv(f"{number}.csv")
        assert table["judge_cost"].tolist() == pytest.approx([2e-5, 2e-3])
        assert (table["judge_latency"] > 0).all()
        assert set(table["cost"]) == {7}
    with pytest.raises(judgecal.InputError, match="Name its judge"):
        run(outputs(), [server.judge(), server.judge(model="other")], price=(1, 1))


@pytest.mark.parametrize(
    "reply",
    [
        using(prompt_tokens=100, completion_tokens=10, total_tokens=5100),
        using(prompt_tokens=100, completion_tokens=10, reasoning_tokens=4990),
        using(prompt_tokens=100, completion_tokens=5000) | {"choices": []},
    ],
)
def test_the_cap_counts_all_that_is_billed(server, reply):
    server.answer = lambda _: reply
    options = {"price": (0, 10), "max_cost": 0.32, "max_tokens": 100}
    summary = run(outputs(50), server.judge(), **options).summary
    assert len(server.requests) == 6
    assert summary.cost == pytest.approx(0.3)


@pytest.mark.parametrize("settings", [{}, {"service_tier": "priority"}])
def test_the_service_tier_sets_the_price(server, monkeypatch, settings):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    stated = {} if settings else {"service_tier": "priority"}
    server.answer = lambda _: completion("openai", PASS) | stated
    usage = genai_prices.Usage(input_tokens=100, output_tokens=20)
    usual, priority = (
        float(genai_prices.calc_price(usage, "gpt-5.4", price_context=context).total_price)
        for context in ({}, {"service_tier": "priority"})
    )
    cost = run(outputs(1), "openai:gpt-5.4", settings=settings).summary.cost
    assert cost == pytest.approx(priority)
    assert cost > usual


@pytest.mark.parametrize("count", [-5, 10**400, math.inf, math.nan, "many", [1], None])
def test_absurd_usage_counts_as_the_worst(server, count):
    server.answer = lambda _: using(prompt_tokens=count, completion_tokens=count)
    verdicts = run(outputs(1), server.judge(), price=(0, 10), max_cost=1, max_tokens=1000)
    assert (verdicts["verdict"][0], verdicts["judge_cost"][0]) == ("pass", None)
    assert verdicts.summary.cost == pytest.approx(0.01)


@pytest.mark.parametrize("form", ["page", "object", "reply"])
def test_a_token_that_the_sdk_found_is_kept_out_of_a_200(server, monkeypatch, form):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "dummy-token-1234")

    def quoting(request):
        sent = request.headers["authorization"]
        return {"page": web.Response(text=sent), "object": {"sent": sent}, "reply": sent}[form]

    server.answer = quoting
    written = run(outputs(1), "anthropic:mock", retries=0).to_csv()
    assert "[key]" in written
    assert "dummy-token" not in written


def test_digits_count_towards_the_length_of_a_prompt_that_was_cut(server):
    server.answer = lambda _: completion("openai", PASS, tokens=(1500, 20))
    table = outputs(1).assign(output=" ".join(map(str, range(3000))))
    assert run(table, server.judge()).summary.unscored == {"too_long": 1}


def test_a_call_has_the_headers_and_the_body_that_the_sdk_would_send(server, protocol, monkeypatch):
    prefix = protocol.upper()
    monkeypatch.setenv(f"{prefix}_API_KEY", "dummy-key")
    monkeypatch.setenv(f"{prefix}_CUSTOM_HEADERS", "X-Team: evals")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-dummy")
    run(outputs(1), f"{protocol}:mock", store="direct.sqlite")
    monkeypatch.setattr(ServerJudge, "_fixed_headers", lambda *_: None)
    run(outputs(1), f"{protocol}:mock", store="sdk.sqlite")
    direct, by_sdk = server.requests
    assert (direct.path, direct.body) == (by_sdk.path, by_sdk.body)
    assert direct.headers["x-team"] == "evals"
    differing = {name for name, _ in direct.headers.items() ^ by_sdk.headers.items()}
    assert {name for name in differing if not name.startswith("x-stainless-")} == set()
