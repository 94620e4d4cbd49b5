"""The options that `run`, `arun` and `probe` share: their types, defaults and descriptions."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

from judgecal.ingest.project import ProjectSource
from judgecal.runner.criteria import Prompts, ReplyOptions, Rubrics
from judgecal.runner.live import Progress
from judgecal.runner.prices import Price
from judgecal.runner.providers import JudgeSpecs

CONCURRENCY = 16
RETRIES = 7
CALL_INPUTS = ("outputs", "rubric", "prompt", "settings")
"""The arguments that provenance records only as hashes. Some gateways take a key in `settings`."""

CALL_DESCRIPTIONS = {
    "judge": '`"openai:MODEL"` or `"anthropic:MODEL"`, either with `@URL`; `"azure:DEPLOYMENT"`, '
    '`"bedrock:MODEL"` or `"vertex:MODEL"`; a function of the prompt, which may be async, or '
    '`"python:FILE:FUNCTION"`; or a list of these, or a mapping from names to them.',
    "rubric": "A built-in rubric's name, a YAML file, or its contents as a mapping; or a list of "
    "these, one for each criterion. A function needs neither this nor a prompt.",
    "prompt": "Your own prompt, sent as it is, with `{column}` filled in: a file, the text, or a "
    "list of chat messages. For several criteria, a list of files or a mapping by name.",
    "parse": 'Where the verdict is in a reply: `"json:FIELD"` or `"regex:PATTERN"`. Like `scale` '
    "and `categories`, it may be a mapping from a criterion's name.",
    "value": 'What the judge\'s words mean, as in `{"OK": "pass", "UNSURE": "none"}`.',
    "scale": 'The range of the judge\'s scores, such as `"1-5"`, if it does not give pass/fail.',
    "categories": "The categories that your own prompt or function chooses among.",
    "family": "Model families by agent or judge, where the name does not tell.",
    "allow_same_family": "Keep a judge of an agent's own family, in order to audit it.",
    "key_env": "The environment variable that holds a server's key, or one for each judge.",
    "temperature": "The models' sampling temperature. It is sent only if given. A model that "
    "refuses it stops the run.",
    "settings": 'More fields for each request, such as `{"reasoning_effort": "low"}`.',
    "max_tokens": "The most that a reply may use, thinking included.",
    "timeout": "The seconds to wait for a server or a function. A function that takes longer "
    "leaves its row unscored. If it is not async it cannot be stopped, and goes on in its thread.",
    "concurrency": "The most calls in flight.",
    "retries": "How often to repeat a call to a server that failed for a transient reason.",
    "max_cost": "Stop before this many US dollars could be spent.",
    "price": "Dollars per million input and output tokens, or such a pair for each judge.",
    "batch": "Use the providers' Batch APIs: half the price, and up to a day.",
    "no_schema": "Send a rubric without the reply's schema, for a server that refuses one.",
    "ask_again": "Pay again for replies to your own prompt in which no verdict is found, and for "
    "a batch that cannot be reached.",
    "store": "The SQLite file of replies. By default it lies beside the output.",
    "on_progress": "Called with the `Progress` so far after each reply.",
    "dry_run": "Make no call, and return the number of calls, their cost and a prompt.",
    "project": "A project file, whose `run` settings apply where no argument is given.",
}


class CallOptions(ReplyOptions, total=False):
    """The keywords that `run`, `arun` and `probe` share, as a dictionary."""

    judge: JudgeSpecs
    rubric: Rubrics | None
    prompt: Prompts | None
    pairwise: bool
    family: Mapping[str, str] | None
    allow_same_family: bool
    key_env: str | Mapping[str, str] | None
    temperature: float | None
    settings: Mapping[str, Any] | None
    max_tokens: int
    timeout: float
    concurrency: int
    retries: int
    max_cost: float | None
    price: Price | Mapping[str, Price] | None
    batch: bool
    no_schema: bool
    ask_again: bool
    store: str | PathLike[str] | None
    on_progress: Callable[[Progress], None] | None
    project: ProjectSource | None
