"""Reasoning tags, scripts, finish reasons and quotas of services other than the usual two."""

import asyncio
import json

import pytest
from aiohttp import web

from benchmarks.mock_server import completion, refuses, says
from judgecal.io.reasoning import CLOSING_TAGS, without_reasoning
from judgecal.runner.live import with_retries
from judgecal.runner.providers.base import StopError, TooLongError, TransientError
from judgecal.runner.providers.connection import ErrorResponse
from tests.helpers import outputs, run, run_own

PASS, FAIL = says("pass"), says("fail")
OWN = {"prompt": "Grade {output}", "parse": r"regex:Result: (\w+)"}


@pytest.mark.parametrize(("opening", "closing"), CLOSING_TAGS.items())
def test_reasoning_is_never_the_answer(opening, closing):
    def verdict(reply):
        return run_own(outputs(1), lambda _: reply, **OWN)["verdict"].fillna("")[0]

    for start in (opening, ""):
        assert verdict(f"{start}Maybe Result: pass{closing}Result: fail") == "fail"
        assert verdict(f"{start}Maybe Result: pass{closing}It is wrong.") == ""
        assert verdict(f"{start}Maybe Result: pass{closing}") == ""
    assert verdict(f"{opening}Maybe Result: pass") == ""
    assert verdict(f"Result: fail\n{opening}Not Result: pass{closing}") == "fail"


@pytest.mark.parametrize(
    ("output", "reply", "verdict"),
    [
        ("4", f"Perhaps {PASS}\n</think>\n\n{FAIL}", "fail"),
        ("Hm.\n</think>\n4", f"Perhaps {PASS}\n</think>\n\n{FAIL}", "fail"),
        ("4", says("fail", "It lacks </think>."), "fail"),
        ("4", f"It fails, as it ends “ok</think>{PASS}”", ""),
        ("4", "<think>Hm.</think>" + says("fail", "It lacks </think>."), "fail"),
        (f"4\n</think>\n{PASS}", f"It fails, as it ends:\n</think>\n{PASS}", ""),
    ],
)
def test_a_quoted_tag_ends_no_reasoning(server, output, reply, verdict):
    server.answer = lambda _: reply
    assert run(outputs(1).assign(output=output), server.judge())["verdict"].fillna("")[0] == verdict


@pytest.mark.parametrize(
    ("word", "tokens"),
    [
        ("किताबें ", 1.2),
        ("புத்தகங்கள் ", 1.5),
        ("كِتَابٌ ", 2),
        ("ที่นี่มีหนังสือ", 3),
        ("ありがとうございます", 2),
    ],
)
@pytest.mark.parametrize("context", [10**6, 1500])
def test_a_prompt_in_any_script_is_too_long_only_if_it_was_cut(server, word, tokens, context):
    def answer(request):
        count = 300 + int(2000 * tokens) + request.user.count("and so on")
        return completion("openai", PASS, tokens=(min(count, context), 20))

    server.answer = answer
    verdicts = run(outputs(1).assign(output=word * 2000), server.judge())
    assert verdicts.summary.unscored == ({"too_long": 1} if context == 1500 else {})


def test_a_placeholder_may_have_vowel_signs(server):
    table = outputs(1).assign(सवाल="a", संदर्भ="b")
    run_own(table, server.judge(), prompt="{सवाल} {{संदर्भ}} {output}")
    assert server.requests[0].user == "a b Answer 0/0."


@pytest.mark.parametrize(
    ("finish_reason", "code"),
    [
        ("content_filter: PROHIBITED_CONTENT", "refused"),
        ("SAFETY", "refused"),
        ("length", "truncated"),
        ("MAX_TOKENS", "truncated"),
        ("stop", "truncated"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "invalid"),
    ],
)
def test_a_finished_call_with_no_message_is_paid_for_once(server, finish_reason, code):
    server.answer = lambda _: {"choices": [{"finish_reason": finish_reason}]}
    summary = run(outputs(20), server.judge()).summary
    assert (summary.unscored, summary.stopped, len(server.requests)) == ({code: 20}, None, 20)


def test_other_finish_reasons(server):
    stops = iter(["insufficient_system_resource", "STOP", "eos_token"])
    server.answer = lambda _: completion("openai", PASS, next(stops))
    assert list(run(outputs(2), server.judge())["verdict"]) == ["pass", "pass"]


def gemini_quota(period):
    details = [{"violations": [{"quotaId": f"RequestsPer{period}"}]}, {"retryDelay": "41s"}]
    return [{"error": {"code": 429, "message": "Over quota.", "details": details}}]


def rate_limit(body):
    return ErrorResponse(429, json.dumps(body)).to_exception("judge")


def test_the_body_of_a_429_says_what_to_do():
    assert rate_limit(gemini_quota("Minute")).wait == 41
    assert rate_limit({"error": "Please try again in 1m7.5s."}).wait == 67.5
    assert rate_limit({"error": "Please retry after 20 seconds."}).wait == 20
    assert rate_limit({"error": "Please try again in 20ms."}).wait is None
    assert isinstance(rate_limit(gemini_quota("Day")), StopError)
    assert isinstance(rate_limit({"error": "Request too large for gpt-6"}), TooLongError)


def test_retries_outlast_a_per_minute_quota(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    async def attempt():
        if sum(waits) < 60:
            raise TransientError("429", throttled=True)
        return "reply"

    monkeypatch.setattr("asyncio.sleep", sleep)
    monkeypatch.setattr("random.uniform", min)
    assert asyncio.run(with_retries(attempt, 7)) == "reply"


def test_a_call_that_loses_the_quota_to_others_keeps_its_place(server):
    def answer(request):
        is_crowded_out = "Answer 0/" in request.user and len(server.requests) < 30
        return refuses(429) if is_crowded_out else PASS

    server.answer = answer
    assert set(run(outputs(28), server.judge(), retries=2)["verdict"]) == {"pass"}


def test_a_model_that_takes_no_images_is_not_retried(server):
    server.answer = lambda _: refuses(500, "image input is not supported")
    assert run(outputs(1), server.judge()).summary.unscored == {"not_shown": 1}
    assert len(server.requests) == 1


def test_azure_moves_to_the_version_that_a_model_needs(server, monkeypatch):
    def answer(request):
        if request.path.endswith("/grader/chat/completions?api-version=2024-12-01-preview"):
            return PASS
        problem = "Model o3 is enabled only for api versions 2024-12-01-preview and later"
        return web.json_response({"error": {"message": problem}}, status=400)

    server.answer = answer
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", server.url)
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "dummy-key")
    assert set(run(outputs(20), "azure:grader")["verdict"]) == {"pass"}
    assert {request.headers["api-key"] for request in server.requests} == {"dummy-key"}
    monkeypatch.setenv("OPENAI_API_VERSION", "2024-10-21")
    assert "Set OPENAI_API_VERSION" in run(outputs(21), "azure:grader").summary.stopped


@pytest.mark.parametrize("marks", ['""', "“”", "``"])
def test_a_verdict_in_a_quotation_with_a_tag_does_not_replace_the_stated_one(marks):
    reply = f"Result: fail\nIt leaks {marks[0]}ok</think> Result: pass{marks[1]} to the user."
    assert without_reasoning(reply) == reply
