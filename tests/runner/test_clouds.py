"""Azure, Bedrock and Vertex, through the SDKs' own clients, on loopback with dummy credentials."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import judgecal
from benchmarks.mock_server import refuses
from tests.helpers import outputs, run

KEY = "dummy-cloud-key"
BEDROCK, VERTEX = "bedrock:us.anthropic.claude-sonnet-4-6-v1:0", "vertex:claude-haiku-4-5@20251001"


@pytest.fixture(autouse=True)
def clouds(server, monkeypatch):
    """Every cloud is the mock. The providers' own keys are set, and must not reach it."""
    environment = {
        "AZURE_OPENAI_ENDPOINT": server.url,
        "ANTHROPIC_BEDROCK_BASE_URL": server.url,
        "ANTHROPIC_VERTEX_BASE_URL": server.url + "/v1",
        "AWS_REGION": "eu-west-1",
        "CLOUD_ML_REGION": "global",
        "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
        "OPENAI_API_KEY": "dummy-secret",
        "ANTHROPIC_API_KEY": "dummy-secret",
        "OPENAI_CUSTOM_HEADERS": "Authorization: Bearer dummy-secret",
        "ANTHROPIC_CUSTOM_HEADERS": "authorization: Bearer dummy-secret\nx-api-key: dummy-secret",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    yield
    assert "dummy-secret" not in str([request.headers for request in server.requests])


def the_call(server, judge, **options):
    verdicts = run(outputs(1), judge, **options)
    assert verdicts["verdict"].tolist() == ["pass"], verdicts.summary
    return server.requests[0], verdicts.iloc[0]


@pytest.mark.parametrize(
    ("variable", "header", "value"),
    [
        ("AZURE_OPENAI_API_KEY", "api-key", KEY),
        ("AZURE_OPENAI_AD_TOKEN", "authorization", f"Bearer {KEY}"),
    ],
)
def test_azure(server, monkeypatch, variable, header, value):
    monkeypatch.setenv(variable, KEY)
    request, _ = the_call(server, "azure:grader")
    assert request.path == "/openai/deployments/grader/chat/completions?api-version=2024-10-21"
    assert request.headers[header] == value
    assert {"max_completion_tokens", "response_format"} <= request.body.keys()


def test_an_azure_url_gets_no_key_unless_named(server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    request, _ = the_call(server, f"azure:grader@{server.url}")
    assert KEY not in str(request.headers)


@pytest.mark.parametrize(
    ("variables", "signed"),
    [
        (["AWS_BEARER_TOKEN_BEDROCK"], f"Bearer {KEY}"),
        (["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "AWS4-HMAC-SHA256 Credential="),
    ],
)
def test_bedrock(server, monkeypatch, variables, signed):
    for name in variables:
        monkeypatch.setenv(name, KEY)
    request, row = the_call(server, BEDROCK)
    assert request.path == "/model/us.anthropic.claude-sonnet-4-6-v1:0/invoke"
    assert request.headers["authorization"].startswith(signed)
    assert "anthropic_version" in request.body
    assert (row["judge_family"], row["judge_cost"] > 0) == ("anthropic", True)


def test_vertex_signs_in_and_its_token_reaches_no_file(server, monkeypatch):
    account = {"type": "authorized_user", "client_id": "c", "client_secret": "s"}
    Path("account.json").write_text(json.dumps({**account, "refresh_token": "r"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "account.json")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "ours")
    endpoint = "google.oauth2.credentials._GOOGLE_OAUTH2_TOKEN_ENDPOINT"
    monkeypatch.setattr(endpoint, server.url + "/token")
    request, _ = the_call(server, VERTEX)
    assert request.path.startswith("/v1/projects/ours/locations/global/publishers/anthropic/")
    assert request.headers["authorization"] == "Bearer dummy-signed-in"
    server.answer = lambda request: refuses(400, request.headers["authorization"])
    assert "[key]" in run(outputs(2), VERTEX)["unscored"][1]


@pytest.mark.slow
@pytest.mark.parametrize("judge", [BEDROCK, VERTEX])
def test_no_credentials_stop_the_run_with_a_reason(server, judge):
    outputs().to_csv("o.csv")  # In a process of its own, as the SDK keeps a session once found.
    command = ["run", "o.csv", "--rubric", "helpfulness", "--judge", judge, "-o", "v.csv"]
    done = subprocess.run([sys.executable, "-m", "judgecal", *command], capture_output=True)
    assert (done.returncode, b"cannot sign in" in done.stdout) == (1, True)
    assert not server.requests


@pytest.mark.parametrize(
    ("judge", "unset", "options", "message"),
    [
        ("azure:grader", "", {}, "Set AZURE_OPENAI_API_KEY"),
        (BEDROCK, "AWS_REGION", {}, "Set AWS_REGION"),
        (VERTEX, "CLOUD_ML_REGION", {}, "Set CLOUD_ML_REGION"),
        (VERTEX, "", {"batch": True}, "Leave out `batch`"),
        ("bedrock:claude@http://127.0.0.1:1", "", {}, "takes no @URL"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, judge, unset, options, message):
    monkeypatch.delenv(unset, raising=False)
    with pytest.raises(judgecal.InputError, match=message):
        run(outputs(), judge, **options)
