"""Judges. `judges_from` builds them from the user's specifications.

With `@URL`, a judge calls a compatible server, which gets no key and no header from the environment
unless `key_env` names a variable. Redirects are never followed. For llama.cpp, prefer `openai:`: it
enforces the reply's schema there, and ignores it under `anthropic:`, whose URL has no `/v1`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit

from judgecal.messages import InputError, listing, quoted
from judgecal.runner.providers.anthropic import AnthropicJudge
from judgecal.runner.providers.base import Judge, RequestSettings
from judgecal.runner.providers.clouds import AzureJudge, BedrockJudge, VertexJudge
from judgecal.runner.providers.function import FunctionJudge, load_function
from judgecal.runner.providers.openai import OpenAIJudge
from judgecal.runner.providers.server import ServerJudge

JudgeSpec = str | Callable[..., Any]
JudgeSpecs = JudgeSpec | Sequence[JudgeSpec] | Mapping[str, JudgeSpec]
PROVIDERS: dict[str, type[ServerJudge]] = {
    judge_class.provider: judge_class
    for judge_class in (OpenAIJudge, AnthropicJudge, AzureJudge, BedrockJudge, VertexJudge)
}
PYTHON_SPEC = re.compile(r"(?:(?P<name>[^=:]+)=)?python:(?P<place>.*)")
SPEC = re.compile(
    r"(?:(?P<name>[^=:]+)=)?(?P<provider>\w+):(?P<model>[^\s]+?)(?:@(?P<url>\w+://.*))?"
)


def judges_from(
    specs: JudgeSpecs, settings: RequestSettings, key_env: str | Mapping[str, str] | None
) -> list[Judge]:
    """Build the judges. Nothing is called, and no key is read, until one is opened."""
    if isinstance(specs, str) or callable(specs):
        specs = [specs]
    named = specs.items() if isinstance(specs, Mapping) else [(None, spec) for spec in specs]
    judges = [_build_judge(name, spec, settings) for name, spec in named]
    names = [judge.name for judge in judges]
    if not judges:
        raise InputError("Give at least one `judge`, such as openai:MODEL.")
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                "Two judges are named {name}. Name each, as in `judge={{'NAME': 'openai:MODEL'}}`.",
                name=quoted(name),
            )
    _assign_keys({j.name: j for j in judges if isinstance(j, ServerJudge)}, key_env or {})
    return judges


def _build_judge(name: str | None, spec: JudgeSpec, settings: RequestSettings) -> Judge:
    if callable(spec):
        return FunctionJudge(name, spec, settings.timeout)
    if code := PYTHON_SPEC.fullmatch(spec.strip()):
        function = load_function(code["place"])
        name = name or code["name"] or code["place"].rpartition(":")[2]
        return FunctionJudge(name, function, settings.timeout)
    match = SPEC.fullmatch(spec.strip())
    if not match or match["provider"] not in PROVIDERS:
        raise InputError(
            "`judge` is {spec}. Write openai:MODEL or anthropic:MODEL, with @URL for a "
            "compatible server; azure:DEPLOYMENT, bedrock:MODEL or vertex:MODEL; or "
            "python:FILE:FUNCTION.",
            spec=quoted(spec.partition("@")[0]),
        )
    # A model's own name may start with @, as Cloudflare's do, also after a gateway's prefix.
    if re.search(r"[^/:]@(localhost|[\w.-]+:\d|[\w.-]+/)", match["model"]):
        raise InputError("The URL after @ in `judge` must start with http:// or https://.")
    judge_class = PROVIDERS[match["provider"]]
    if match["url"] and not judge_class.takes_url:
        raise InputError(
            "A {provider} judge takes no @URL. Set {url_variable}.",
            provider=judge_class.provider,
            url_variable=judge_class.url_variable,
        )
    if judge_class is AzureJudge and re.search(r"/deployments/|api-version", match["url"] or ""):
        raise InputError(
            "An azure judge's URL ends with its host. Put the deployment after azure:, and the "
            "version in OPENAI_API_VERSION."
        )
    if match["url"]:
        _check_url(match["url"])
    name = name or match["name"] or match["model"]
    return judge_class(name, match["model"], match["url"], settings)


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("The URL after @ in `judge` must look like http://HOST:PORT/PATH.")
    if parts.username or parts.password or parts.query:
        raise InputError(
            "The URL after @ in `judge` holds a login or a query, which could leak a key. Put the "
            "key in an environment variable, and name that with `key_env`."
        )


def _assign_keys(servers: dict[str, ServerJudge], key_env: str | Mapping[str, str]) -> None:
    if isinstance(key_env, str):
        custom = {name: judge for name, judge in servers.items() if judge.url} or servers
        if len({judge.url or judge.provider for judge in custom.values()}) != 1:
            raise InputError(
                "Say which judge the key is for, as in `key_env={'JUDGE': 'VARIABLE'}`."
            )
        key_env = dict.fromkeys(custom, key_env)
    for name, variable in key_env.items():
        if not re.fullmatch(r"[A-Za-z_]\w*", variable, re.ASCII):
            raise InputError("`key_env` takes the name of an environment variable, not the key.")
        if name not in servers:
            raise InputError(
                "`key_env` names no judge. The judges are {servers}.", servers=listing(servers)
            )
        servers[name].key_variable = variable
